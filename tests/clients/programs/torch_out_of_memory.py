"""On a 1 GiB card: runs out of memory, gives everything back, then takes nearly all of it."""

import json

import torch


def allocate(mebibytes):
    return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")


held = []
try:
    for _ in range(100):
        held.append(allocate(100))
except RuntimeError as error:
    result = {"error": type(error).__name__, "message": str(error), "held": len(held)}

held.clear()
torch.cuda.empty_cache()
result["recovered_mib"] = allocate(1000).numel() >> 20
print(json.dumps(result))
