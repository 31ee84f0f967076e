"""Sends arrays through the GPU with Numba."""

import json

import numpy as np
from numba import cuda
from simgpu import calls

ROUNDS = 200
random = np.random.default_rng(1)
equal = 0

for _ in range(ROUNDS):
    host = random.random(50_000)
    device = cuda.to_device(host)
    equal += np.array_equal(device.copy_to_host(), host)

print(json.dumps({"rounds": ROUNDS, "equal": equal, "driver_allocations": calls("cuMemAlloc")}))
