"""The CUDA driver through ctypes, for ranks that need not wait for PyTorch to load."""

import ctypes
import json
from pathlib import Path

driver = ctypes.CDLL("libcuda.so.1")


def use(device):
    context = ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    pointer = ctypes.c_uint64()
    assert driver.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(100 << 20)) == 0


def finish(rank, total):
    has_memweir = hasattr(ctypes.CDLL(None), "memweir_version")
    Path(f"rank-{rank}.json").write_text(json.dumps({"sum": total, "memweir": has_memweir}))
