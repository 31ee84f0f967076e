record_sources = files(
  'codec.c', 'record.c',
)
