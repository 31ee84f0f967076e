"""A rank of Open MPI, whose own hooks on memory calls must get along with memweir's."""

import ctypes

import gpu

mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
world, integer, add = (
    ctypes.byref(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{name}"))
    for name in ("comm_world", "int", "op_sum")
)
rank, count = ctypes.c_int(), 1 << 20

assert mpi.MPI_Init(None, None) == 0
assert mpi.MPI_Comm_rank(world, ctypes.byref(rank)) == 0
gpu.use(rank.value)
mine, total = (ctypes.c_int * count)(), (ctypes.c_int * count)()
mine[-1] = rank.value
assert mpi.MPI_Allreduce(mine, total, count, integer, add, world) == 0
assert mpi.MPI_Finalize() == 0
gpu.finish(rank.value, total[-1])
