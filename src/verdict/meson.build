verdict_sources = files(
  'advice.c',
  'cause.c',
  'trend.c',
  'verdict.c',
)
