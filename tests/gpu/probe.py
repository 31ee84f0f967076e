"""Prints device 0 as JSON, or ends with status 77 and the reason that there is no GPU."""

import ctypes
import json
import os
import sys

INTEGRATED = 18
NO_GPU = {
    34: "libcuda.so.1 is the toolkit's stub, not a driver",
    100: "NVIDIA's driver sees no GPU",
}


def skip(reason):
    print("skip", reason)
    sys.exit(77)


def main():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        skip(f"NVIDIA's driver is not installed ({error})")

    def call(name, *arguments):
        status = getattr(driver, name)(*arguments)
        if status in NO_GPU:
            skip(NO_GPU[status])
        # A broken driver or a card that is taken must not look like a pass.
        if status:
            sys.exit(f"{name} failed with CUDA error {status}")

    version, integrated = ctypes.c_int(), ctypes.c_int()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    context, name = ctypes.c_void_p(), ctypes.create_string_buffer(256)
    call("cuInit", 0)
    call("cuDriverGetVersion", ctypes.byref(version))
    call("cuDeviceGetName", name, len(name), 0)
    call("cuDeviceGetAttribute", ctypes.byref(integrated), INTEGRATED, 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    gpu = {
        "name": name.value.decode(errors="replace"),
        "driver": f"{version.value // 1000}.{version.value % 1000 // 10}",
        "free": free.value,
        "total": total.value,
        # WSL's driver moves what does not fit into the host's memory.
        "shares_host_memory": bool(integrated.value) or os.path.exists("/dev/dxg"),
        "simulated": hasattr(driver, "sim_calls"),
    }
    print("gpu", json.dumps(gpu))


if __name__ == "__main__":
    main()
