# These need neither PyTorch nor Python.
book_sources = files('book.c', 'census.c', 'forecast.c', 'steps.c')
tensors_sources = book_sources + files('empty_cache.S', 'empty_cache.c', 'libtorch.c', 'origin.c')
