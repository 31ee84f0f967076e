journal_sources = files(
  'live.c', 'own.c', 'recorder.c', 'site_table.c', 'sites.c', 'store.c', 'symbols.c',
)
