"""A PyTorch DataLoader whose four workers are forked after the parent has prepared the data."""

import multiprocessing
import os
import re
import warnings
from pathlib import Path

import numpy as np
import torch
from report import report

SIDE = 224
SAMPLES = 64


class Photographs(torch.utils.data.Dataset):
    def __init__(self):
        random = np.random.default_rng(0)
        shapes = [(random.integers(400, 900), random.integers(500, 1200), 3) for _ in range(24)]
        # Decoded as floats for the statistics, and kept as bytes. The floats are freed before the
        # fork, so whatever the allocator still holds of them is inherited by every worker.
        decoded = [random.random(shape, dtype=np.float32) for shape in shapes]
        self.mean = np.mean([image[::4, ::4].mean(axis=(0, 1)) for image in decoded], axis=0)
        self.deviation = np.mean([image.std() for image in decoded])
        self.images = [(image * 255).astype(np.uint8) for image in decoded]

    def __len__(self):
        return SAMPLES

    def __getitem__(self, index):
        random = np.random.default_rng(index)
        image = self.images[index % len(self.images)]
        top, left = (random.integers(size // 3) for size in image.shape[:2])
        image = image[top:, left:].astype(np.float32) / 255
        image = np.clip(image * np.float32(random.uniform(0.8, 1.2)), 0, 1)
        image = (image[:-1] + image[1:]) / 2
        rows, columns = (np.linspace(0, size - 1, SIDE).astype(int) for size in image.shape[:2])
        image = (image[rows][:, columns] - self.mean) / self.deviation
        return np.ascontiguousarray(image.transpose(2, 0, 1)), index % 10


def summed_pss_kib():
    total = 0
    for pid in [os.getpid(), *(child.pid for child in multiprocessing.active_children())]:
        try:
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        except (FileNotFoundError, ProcessLookupError):
            continue
        total += sum(map(int, re.findall(r"^Pss:\s*(\d+)", rollup, re.MULTILINE)))
    return total


def epoch():
    for images, _ in loader:
        images.mean()


def sampled_epoch():
    """Not timed, because reading PSS walks every page table."""
    peak = summed_pss_kib()
    for images, _ in loader:
        images.mean()
        peak = max(peak, summed_pss_kib())
    return peak


warnings.filterwarnings("ignore", "This DataLoader will create")
torch.set_num_threads(1)
loader = torch.utils.data.DataLoader(
    Photographs(), batch_size=8, num_workers=4, multiprocessing_context="fork"
)
first = sampled_epoch()
report(epoch, warm_up=0, steps=2, peak_kib=lambda: max(first, sampled_epoch()))
