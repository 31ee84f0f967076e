"""The simulated driver's counters, for programs that run on it."""

import ctypes

_driver = ctypes.CDLL("libcuda.so.1")
_driver.sim_calls.argtypes = [ctypes.c_char_p]
_driver.sim_calls.restype = ctypes.c_uint64


def calls(name):
    return _driver.sim_calls(name.encode())
