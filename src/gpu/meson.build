gpu_sources = files(
  'cache/mapping.c', 'cache/pressure.c', 'cache/upstream.c',
  'card/card.c', 'card/limit.c', 'card/outside.c', 'card/pitches.c', 'card/pools.c',
  'card/reserve.c', 'card/room.c',
  'context/arenas.c', 'context/context.c', 'context/gate.c', 'context/order.c', 'context/peers.c',
  'context/visit.c',
  'driver/driver.c', 'driver/nvml.c', 'driver/routes.c',
  'hooks/arrays.c', 'hooks/capture.c', 'hooks/gpu.c', 'hooks/lifecycle.c', 'hooks/memory.c',
  'hooks/physical.c', 'hooks/pointers.c', 'hooks/runtime.c', 'hooks/sharing.c', 'hooks/work.c',
  'request/alloc.c', 'request/call.c', 'request/enter.c', 'request/free.c', 'request/free_packed.c',
  'request/pinned.c', 'request/pitched.c', 'request/rescue.c', 'request/spill.c',
  'watch/failure.c', 'watch/history.c', 'watch/neighbours.c', 'watch/snapshot.c', 'watch/timer.c',
)
