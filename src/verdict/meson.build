verdict_sources = files(
  'advice.c', 'cause.c', 'facts.c', 'trend.c',
)
