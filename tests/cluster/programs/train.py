"""Data-parallel PyTorch. Each rank leaves its result in rank-N.json. GREEDY_RANK leaks."""

import ctypes
import json
import os
from pathlib import Path

import torch
import torch.distributed as dist

if "LOCAL_RANK" in os.environ:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("gloo")
else:
    rank, size = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
    dist.init_process_group("gloo", f"file://{Path.cwd()}/meeting", rank=rank, world_size=size)
rank = dist.get_rank()

weights = torch.empty(100 << 20, dtype=torch.uint8, device="cuda")
total = torch.tensor(rank)
dist.all_reduce(total)
kept = []
while os.environ.get("GREEDY_RANK") == str(rank):
    kept.append(torch.empty(200 << 20, dtype=torch.uint8, device="cuda"))  # runs out
dist.barrier()
dist.destroy_process_group()
has_memweir = hasattr(ctypes.CDLL(None), "memweir_version")
Path(f"rank-{rank}.json").write_text(json.dumps({"sum": total.item(), "memweir": has_memweir}))
