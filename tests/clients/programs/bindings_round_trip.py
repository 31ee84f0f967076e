"""Sends arrays through the GPU with NVIDIA's cuda-bindings."""

import json

import numpy as np
from cuda.bindings import driver
from simgpu import calls

ROUNDS = 200


def check(result):
    error, *values = result
    if error != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(error)
    return values[0] if values else None


check(driver.cuInit(0))
check(driver.cuCtxSetCurrent(check(driver.cuDevicePrimaryCtxRetain(check(driver.cuDeviceGet(0))))))
random = np.random.default_rng(1)
equal = 0

for _ in range(ROUNDS):
    host = random.random(50_000)
    back = np.zeros_like(host)
    source = check(driver.cuMemAlloc(host.nbytes))
    copy = check(driver.cuMemAlloc(host.nbytes))
    check(driver.cuMemcpyHtoD(source, host, host.nbytes))
    check(driver.cuMemcpyDtoDAsync(copy, source, host.nbytes, 0))
    check(driver.cuMemFree(source))
    check(driver.cuMemcpyDtoH(back, copy, host.nbytes))
    check(driver.cuMemFree(copy))
    equal += np.array_equal(back, host)

result = {"rounds": ROUNDS, "equal": equal, "driver_allocations": calls("cuMemAlloc")}
result["double_free"] = driver.cuMemFree(copy)[0].name
result["empty_allocation"] = driver.cuMemAlloc(0)[0].name
print(json.dumps(result))
