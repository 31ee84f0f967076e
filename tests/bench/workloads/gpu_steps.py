"""Trains on the simulated GPU, from a line on stdin until a deadline. Prints CPU time a step."""

import sys
import time

import torch
from torch import nn

SECONDS = 6

model = nn.Sequential(*(nn.Linear(512, 512) for _ in range(24))).cuda()
optimizer = torch.optim.Adam(model.parameters())
inputs = torch.randn(64, 512)


def step():
    optimizer.zero_grad()
    model(inputs.cuda()).sum().backward()
    optimizer.step()


for _ in range(20):
    step()
print("ready", flush=True)
while sys.stdin.readline():
    steps, began, deadline = 0, time.process_time(), time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        step()
        steps += 1
    print((time.process_time() - began) / steps, flush=True)
