"""Trains a conv + GRU model with Adam on the device named, and prints what happened as JSON."""

import json
import sys

import torch
from torch import nn

WARM_UP_STEPS = 3
STEPS = 5


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 8, 3, padding=1),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(8, 16, 3, padding=1),
            nn.ReLU(),
        )
        self.sequence = nn.GRU(16 * 8, 32, batch_first=True, bidirectional=True)
        self.classify = nn.Linear(64, 10)

    def forward(self, images):
        columns = self.features(images).flatten(1, 2).transpose(1, 2)
        return self.classify(self.sequence(columns)[0][:, -1])


device = sys.argv[1]
torch.manual_seed(1)
torch.set_num_threads(2)
torch.backends.cudnn.enabled = False
model = Reader().to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
images, labels = torch.randn(8, 1, 16, 24), torch.randint(10, (8,))


def step():
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
    loss.backward()
    optimizer.step()
    return loss.item()


if device == "cpu":
    print(json.dumps({"losses": [step() for _ in range(WARM_UP_STEPS + STEPS)]}))
else:
    from simgpu import calls

    for _ in range(WARM_UP_STEPS):
        step()
    before = {name: calls(name) for name in ("cuMemAlloc", "cuMemFree", "cuLaunchKernel")}
    for _ in range(STEPS):
        step()
    after = {name: calls(name) - count for name, count in before.items()}
    steps = {int(state["step"]) for state in optimizer.state.values()}
    print(json.dumps({"warm_up": before, "after_warm_up": after, "adam_steps": sorted(steps)}))
