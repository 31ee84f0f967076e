"""Shared by the programs about call sites, which run on every Python from 3.8."""

import ctypes
import os
import shutil
import sys
import tempfile

PROGRAMS = os.environ["SITE_PROGRAMS"]
PACKAGES = "/venv/lib/python3.12/site-packages/"


class Call(ctypes.Structure):
    """See site_caller.c."""

    _fields_ = [
        (name, ctypes.c_void_p)
        for name in ("function", "first", "second", "prepare", "prepared", "result")
    ]


def address(function):
    return ctypes.cast(function, ctypes.c_void_p)


def library_named(name):
    with tempfile.TemporaryDirectory() as folder:
        return ctypes.CDLL(shutil.copy(f"{PROGRAMS}/libsite_caller.so", f"{folder}/{name}"))


def through(file, name="helper"):
    """A function of that file and name, whose second line calls its first argument."""
    scope = {}
    exec(compile(f"def {name}(then, *rest):\n    return then(*rest)", file, "exec"), scope)
    return scope[name]


def recursive(file):
    """A function of that file that calls `then` from `n` frames down."""
    scope = {}
    code = "def down(n, then, *rest):\n return down(n - 1, then, *rest) if n else then(*rest)"
    exec(compile(code, file, "exec"), scope)
    sys.setrecursionlimit(10000)
    return scope["down"]


def here(lines_on=0):
    frame = sys._getframe(1)
    return frame.f_code.co_filename, frame.f_lineno + lines_on, frame.f_code.co_name
