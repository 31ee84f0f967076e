"""Runs out of memory in the way that is named, and prints what "asked by:" should say."""

import ctypes
import sys
import threading

from site_support import PACKAGES, PROGRAMS, Call, address, here, library_named, recursive, through

cuda = ctypes.CDLL("libcuda.so.1")
context, block = ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
ask = cuda.cuMemAlloc_v2, ctypes.byref(block), ctypes.c_size_t(1 << 40)
call = ctypes.byref(
    Call(address(ask[0]), ctypes.addressof(block), 1 << 40, address(cuda.cuCtxSetCurrent), context)
)
BORROWED = "a native thread; last Python line seen"


def expect(place, label="Python line"):
    sys.stdout.buffer.write("{} {}:{} in {}".format(label, *place).encode())
    sys.stdout.flush()


def under_libraries():
    expect(here(1))
    through(PACKAGES + "timm/a.py")(through(PACKAGES + "torch/b.py"), *ask)


def deep_recursion():
    expect(here(1))
    recursive(PACKAGES + "timm/a.py")(3000, *ask)


def odd_names():
    expect(("/données/模型\\x1b[2J🙂\ufffd.py", 2, "größe"))
    through("/données/模型\x1b[2J🙂\udcff.py", "größe")(*ask)


def gil_never_given_up():
    def hog():
        while True:
            ctypes.PyDLL(f"{PROGRAMS}/libsite_caller.so").keep_gil()

    threading.Thread(target=hog, daemon=True).start()
    expect(here(1))
    ctypes.CDLL(f"{PROGRAMS}/libsite_caller.so").call_once_gil_is_kept(call)


def native_thread():
    expect(here(1), BORROWED)
    cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(1 << 20))
    library_named("libworker.so").call_on_thread(call)


def backward_thread():
    cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(1 << 20))
    backward = through(PACKAGES + "torch/autograd/graph.py", "_engine_run_backward")
    expect(here(1), BORROWED)
    backward(library_named("libtorch_cpu.so").call_on_thread, call)


globals()[sys.argv[1]]()
sys.exit(1)
