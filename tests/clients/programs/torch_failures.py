"""Ways for a training script to run out of a card of 1 GiB. It knows nothing of memweir."""

import sys

import torch
from torch import nn

MIB = 1 << 20


def tower(layers, width):
    return nn.Sequential(*(nn.Linear(width, width) for _ in range(layers))).cuda()


def train(model, inputs, steps):
    for _ in range(steps):
        model.zero_grad()
        model(inputs).sum().backward()  # line: train


def adam():
    model = tower(20, 2048)
    optimizer = torch.optim.Adam(model.parameters())
    train(model, torch.randn(8, 2048, device="cuda"), 1)
    print("the forward pass fitted")
    optimizer.step()  # line: adam


def spike(batch):
    model = tower(16, 2048)
    inputs = torch.randn(int(batch), 16, 2048, device="cuda")
    # What a library does that tries out its algorithms before the first step.
    trials = [inputs.new_empty(len(inputs), 4 * MIB) for _ in range(4)]  # line: spike
    del trials
    torch.cuda.empty_cache()
    train(model, inputs, 20)
    free, total = torch.cuda.mem_get_info()
    print(round(1 - free / total, 1))


def running_total():
    model, total = tower(4, 1024), 0
    inputs = torch.randn(1024, 1024, device="cuda")
    for _ in range(1000):
        outputs = model(inputs)  # line: running_total
        total += outputs.mean()


def deep_forward_pass():
    model = tower(200, 128)
    model(torch.randn(16384, 128, device="cuda"))  # line: deep_forward_pass


def retry():
    """With its cache on, PyTorch fails, empties the cache and tries again."""
    for mebibytes in (600, 700, 800):
        torch.empty(mebibytes * MIB, dtype=torch.uint8, device="cuda")
    print(torch.cuda.memory_stats().get("num_alloc_retries", 0))


def probe():
    for mebibytes in (4096, 2048, 1024, 64):
        try:
            torch.empty(mebibytes * MIB, dtype=torch.uint8, device="cuda")
        except RuntimeError:
            continue
        print(mebibytes)


globals()[sys.argv[1]](*sys.argv[2:])
