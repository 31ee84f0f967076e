board_sources = files('digest.c', 'names.c')
