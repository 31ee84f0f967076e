"""A DataLoader whose Dataset keeps what it has decoded, or whose batches do not fit /dev/shm."""

import os
import sys

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset


class Images(Dataset):
    def __init__(self):
        self.cache = {}

    def __len__(self):
        return 100000

    def __getitem__(self, index):
        self.cache[index] = np.full((512, 512), index, dtype=np.float32)  # line: leak
        return torch.from_numpy(self.cache[index][:8].copy())


def load(batch):
    for _ in DataLoader(Images(), batch_size=batch, num_workers=2, timeout=8):
        pass


if sys.argv[1] == "leak":
    load(4)
else:
    try:
        next(iter(DataLoader([torch.zeros(8 << 20)], num_workers=1, timeout=8)))
    finally:
        os._exit(1)
