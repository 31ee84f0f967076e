"""Jobs that need help on a tight or shared card. They know nothing of memweir."""

import ctypes
import os
import signal
import subprocess
import sys
import threading

import torch

MIB = 1 << 20


def tensor(mebibytes):
    return torch.empty(int(mebibytes * MIB), dtype=torch.uint8, device="cuda")


def stranded():
    """On 23.65 GiB. Each segment of 20 MiB keeps one small tensor, so none can be released."""
    kept, temporary = [], []
    for _ in range(51):
        kept.append(tensor(2))
        temporary += [tensor(9), tensor(9)]
    del temporary
    kept += [tensor(256) for _ in range(88)]
    kept.append(tensor(26))
    print("fitted")
    kept.append(tensor(256))
    kept[-1][-4:] = torch.tensor([1, 2, 3, 4], dtype=torch.uint8)
    print(kept[-1][-4:].tolist())


def own_cache_first():
    """PyTorch can make room itself, if it is refused once."""
    for mebibytes in (600, 700, 800):
        tensor(mebibytes)
    print(torch.cuda.memory_stats()["num_alloc_retries"])


def beside(*command):
    """The neighbour leaves after 3 s."""
    tensor(1)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        threading.Timer(3, other.stdin.close).start()
        print(tensor(500).numel() // MIB)


def interrupted(*command):
    # A shell ignores SIGINT in what it runs in the background, as the tests may be.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tensor(1)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        subprocess.Popen(["sh", "-c", f"sleep 2; kill -INT {os.getpid()}"])
        tensor(500)


def describe():
    tensor(100)
    calls = ctypes.CDLL("libcuda.so.1").sim_calls
    total = torch.cuda.get_device_properties(0).total_memory
    print(total // MIB, torch.cuda.memory_reserved() // MIB, calls(b"cuMemCreate") > 0)


globals()[sys.argv[1]](*sys.argv[2:])
