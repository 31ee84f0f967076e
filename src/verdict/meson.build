verdict_sources = files(
  'cause.c', 'estimates.c', 'facts.c', 'host.c', 'trend.c',
  'causes/amount.c', 'causes/elsewhere.c', 'causes/kept.c', 'causes/model.c', 'causes/others.c',
)
