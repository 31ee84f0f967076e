verdict_sources = files(
  'cause.c', 'estimates.c', 'facts.c', 'host.c', 'rows.c', 'trend.c',
  'causes/amount.c', 'causes/causes.c', 'causes/elsewhere.c', 'causes/kept.c', 'causes/model.c',
  'causes/others.c',
)
