"""Jobs that run out of 256 MiB, and some that do not. They know nothing of memweir."""

import contextlib
import ctypes
import mmap
import os
import random
import resource
import signal
import subprocess
import sys
import time

MIB = 1 << 20
libc = ctypes.CDLL(None)
libc.calloc.restype = ctypes.c_void_p


def filled(size):
    return b"x" * size  # line: filled


def growth(count=1000):
    kept = []
    for _ in range(count):
        scratch = filled(8 * MIB)
        kept.append(scratch[:MIB] + b"y")  # line: growth
        time.sleep(0.002)
    return kept


def objects():
    kept = []
    while True:
        kept.extend(str(n) * 20 for n in range(10000))  # line: objects


def spike():
    kept = growth(40)
    return kept, b"z" * (600 * MIB)  # line: spike


def beside_a_sparse_table():
    libc.calloc(900, MIB)
    growth()


def in_children(count, work):
    children = []
    for _ in range(count):
        children.append(os.fork())
        if not children[-1]:
            work()
            os._exit(0)
    for pid in children:
        if os.waitpid(pid, 0)[1]:
            print(pid)


def worker():
    in_children(1, growth)


def copies():
    names = [f"{n:0100}" for n in range(550000)]  # line: copies

    def read():
        for start in range(0, len(names), 5000):
            sum(map(len, names[start : start + 5000]))
            time.sleep(0.01)
        time.sleep(0.5)

    in_children(3, read)


def addresses():
    resource.setrlimit(resource.RLIMIT_AS, (400 * MIB, 400 * MIB))
    growth()


def addresses_and_recovery():
    with contextlib.suppress(MemoryError):
        addresses()


def mappings():
    kept = []
    while True:
        kept.append(mmap.mmap(-1, 1))  # line: mappings


def shared_folder(way):
    kept = []
    while True:
        file = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR)
        os.posix_fallocate(file, 0, MIB) if way == "fallocate" else os.ftruncate(file, MIB)
        kept.append(mmap.mmap(file, MIB))  # line: shared
        kept[-1].write(bytes(MIB))


def handlers_survive_a_vfork():
    signal.signal(signal.SIGBUS, lambda *_: print("handled"))
    with open(os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR), "wb") as file:
        file.truncate(1)
        mmap.mmap(file.fileno(), 1)
    subprocess.run(["true"], check=True)
    signal.raise_signal(signal.SIGBUS)


def healthy():
    signal.signal(signal.SIGCHLD, lambda *_: print("a signal"))
    kept = growth(180)
    with contextlib.suppress(ChildProcessError):
        print(os.wait(), len(kept))


def killed_by_a_user():
    kept = growth(180)
    os.kill(os.getpid(), signal.SIGKILL)
    return kept


def leaves_its_pipe():
    kept = growth(100)
    for number in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), number)
    sys.stdin.read()
    return kept


def mixture():
    """Three holders of 60 MiB each, among temporaries of the same sizes."""
    random.seed(1)
    kept = []
    for step in range(20480):
        for _ in range(3):
            bytes(random.randrange(2000, 4000))
        kept.append(b"a" * (3038 + step % 2))  # line: small
        if step % 100 == 0:
            filled(300 << 10)
            kept.append(b"b" * (314570 + step % 2))  # line: large
        kept.append([float(n) for n in range(78)])  # line: tiny
    print(flush=True)
    sys.stdin.read()


globals()[sys.argv[1]](*sys.argv[2:])
