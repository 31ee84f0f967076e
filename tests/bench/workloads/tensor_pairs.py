"""Times memweir's hooks inside modules that are nested 1, 5 and 12 deep, for each line on stdin."""

import ctypes
import sys

import torch
from torch import nn

library = ctypes.CDLL(sys.argv[1])
library.time_pairs.restype = ctypes.c_double


class Timer(nn.Module):
    def forward(self, _):
        return library.time_pairs()


def nested(depth):
    return nn.Sequential(nested(depth - 1)) if depth > 1 else Timer()


torch.zeros(1, device="cuda")
print("ready", flush=True)
while sys.stdin.readline():
    print(*(nested(depth)(None) for depth in (1, 5, 12)), flush=True)
