arena_sources = files(
  'arena.c',
  'budget.c',
  'evict.c',
  'idle.c',
  'ledger.c',
  'packed.c',
  'packed_pages.c',
  'packed_trim.c',
  'packed_verify.c',
  'ranges.c',
  'verify.c',
)
