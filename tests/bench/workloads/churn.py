"""A job that mostly allocates, from a line on stdin until a deadline. Prints CPU time a step."""

import json
import sys
import time

SECONDS = 3


def objects():
    rows = [{"id": n, "text": "word " * (n % 300), "tags": list(range(n % 90))} for n in range(500)]
    return lambda: json.loads(json.dumps(rows))


def arrays():
    import numpy as np

    image = np.ones((3, 256, 256), dtype=np.float32)
    return lambda: [((image[:, n:, n:] - 0.5) * 2).mean(axis=0) for n in range(0, 200, 20)]


def tensors():
    import torch

    model = torch.nn.Sequential(*(torch.nn.Linear(128, 128) for _ in range(8)))
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        optimizer.zero_grad()
        model(torch.ones(64, 128)).mean().backward()
        optimizer.step()

    return step


step = globals()[sys.argv[1]]()
for _ in range(20):
    step()
print("ready", flush=True)
sys.stdin.readline()
steps, began, deadline = 0, time.process_time(), time.monotonic() + SECONDS
while time.monotonic() < deadline:
    step()
    steps += 1
print((time.process_time() - began) / steps)
