"""Copies tensors to the GPU and back while others come and go, and counts the equal ones."""

import json
import random

import torch

random.seed(1)
torch.manual_seed(1)
side_stream = torch.cuda.Stream()
live = []
checked = equal = 0

for turn in range(120):
    host = torch.randint(1 << 30, (random.choice([1, 100, 4097, 300_000, 700_001]),))
    if turn % 3:
        # The clone is still pending when its source is freed.
        live.append((host, host.cuda().clone()))
    else:
        with torch.cuda.stream(side_stream):
            live.append((host, host.pin_memory().cuda(non_blocking=True)))
        side_stream.synchronize()
    if len(live) > 8:
        host, device = live.pop(random.randrange(len(live)))
        checked += 1
        equal += torch.equal(host, device.cpu())

print(json.dumps({"checked": checked, "equal": equal}))
