"""Whether PyTorch's cache is on, and whether the site probe says so."""

import ctypes
import json
import sys

import torch

torch.empty(1 << 20, device="cuda")
judged = ctypes.CDLL(sys.argv[1]).probe_loaded_framework()
print(json.dumps({"is_on": torch.cuda.memory_reserved() > 0, "judged_on": judged == 1}))
