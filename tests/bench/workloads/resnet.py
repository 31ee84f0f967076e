"""A ResNet-18 training step on the CPU: four 224 x 224 images, SGD with momentum."""

import torch
import torchvision
from report import report

torch.manual_seed(0)
model = torchvision.models.resnet18()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)


def step():
    images, labels = torch.randn(4, 3, 224, 224), torch.randint(1000, (4,))
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()


report(step, warm_up=2, steps=6)
