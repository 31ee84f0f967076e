host_sources = files(
  'check/bad_free.c', 'check/corruption.c', 'check/foreign.c', 'check/guard.c', 'check/once.c',
  'check/owner.c',
  'heap/addresses.c', 'heap/jemalloc_math.c', 'heap/locked.c',
  'heap/bins.c', 'heap/budget.c', 'heap/depot.c', 'heap/jemalloc.c', 'heap/jemalloc_system.c',
  'heap/large.c', 'heap/large_heap.c', 'heap/marks.c', 'heap/page_map.c', 'heap/purger.c',
  'heap/thread_cache.c', 'heap/tuning.c', 'heap/upkeep.c', 'heap/usage.c',
  'malloc/choice.c', 'malloc/extended.c', 'malloc/host.c',
  'watch/holders.c', 'watch/lookout.c', 'watch/profile.c', 'watch/python_arenas.c',
  'watch/refusal.c', 'watch/sample.c', 'watch/sampler.c', 'watch/shared.c', 'watch/spawn.c',
  'watch/start.c',
)
