"""A model in eval mode runs out, on any Python from 3.8. PyTorch is small_torch.c and this text."""

import ctypes

from site_support import PACKAGES, PROGRAMS, here

MODULE = """
class Module:
    def __init__(self):
        self.training = True
        self.__dict__["_modules"] = {}

    def _call_impl(self, *arguments):
        def inner():  # makes a cell of self
            return self.forward(*arguments)

        return inner()

    def __call__(self, *arguments):
        return self._call_impl(*arguments)
"""
scope = {}
exec(compile(MODULE, PACKAGES + "torch/nn/modules/module.py", "exec"), scope)
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
torch = ctypes.CDLL(f"{PROGRAMS}/libc10_cuda.so")
torch.torch_alloc.restype = ctypes.c_uint64
torch.torch_alloc.argtypes = [ctypes.c_size_t]
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)


class Mixin:
    pass


class Layer(Mixin, scope["Module"]):
    def __init__(self):
        super().__init__()
        torch.torch_alloc(100 << 20)

    def forward(self):
        while torch.torch_alloc(50 << 20):
            pass


class Model(scope["Module"]):
    def forward(self, layer):
        layer()


model, layer = Model(), Layer()
model.training = False
print("Python line {}:{} in {}".format(*here(1)))
model(layer)
raise SystemExit(1)
