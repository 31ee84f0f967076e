"""Keeps each step's result on the GPU."""

import ctypes
import sys

cuda = ctypes.CDLL("libcudart.so.13")
history = []
for step in range(1000):
    scratch, result = ctypes.c_void_p(), ctypes.c_void_p()
    error = cuda.cudaMalloc(ctypes.byref(scratch), 32 << 20)
    error = error or cuda.cudaMalloc(ctypes.byref(result), 64 << 20)
    if error:
        sys.exit(f"CUDA error {error} in step {step}: out of memory")
    cuda.cudaFree(scratch)
    history.append(result)
