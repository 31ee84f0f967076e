"""Accumulates gradients for Adam, partly under torch.profiler, and prints PyTorch's own figures."""

import json

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile

layers = [nn.Linear(1024, 1024), *(nn.Softplus() for _ in range(6)), nn.Linear(1024, 1024)]
model = nn.Sequential(*layers).cuda()
optimizer = torch.optim.Adam(model.parameters())


def step():
    optimizer.zero_grad()
    for _ in range(2):
        outputs = model(torch.randn(8192, 1024, device="cuda"))  # line: forward
        outputs.mean().backward()
    optimizer.step()


def size(tensors):
    return sum(t.numel() * t.element_size() for t in tensors if torch.is_tensor(t) and t.is_cuda)


step()
with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
    step()
step()
usage = "self_device_memory_usage", "self_cuda_memory_usage"
truth = {
    "peak": torch.cuda.max_memory_allocated(),
    "profiled": any(getattr(e, next(u for u in usage if hasattr(e, u))) for e in profiler.events()),
    "parameters": size(model.parameters()),
    "gradients": size(p.grad for p in model.parameters()),
    "optimizer": size(t for state in optimizer.state.values() for t in state.values()),
}
print(json.dumps(truth))
