"""A DataLoader whose forked workers use OpenCV. Prints a digest of the batches of two epochs."""

import hashlib

import cv2
import numpy as np
import torch


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        shape = (100 + 7 * index, 500 - 5 * index, 3)
        image = np.random.default_rng(index).integers(256, size=shape, dtype=np.uint8)
        image = cv2.imdecode(cv2.imencode(".png", image)[1], cv2.IMREAD_COLOR)
        image = cv2.resize(cv2.GaussianBlur(image, (5, 5), 1), (96, 96))
        return torch.from_numpy(image).permute(2, 0, 1), index


torch.manual_seed(0)
loader = torch.utils.data.DataLoader(
    Images(), batch_size=8, shuffle=True, num_workers=3, multiprocessing_context="fork", timeout=120
)
convolution = torch.nn.Conv2d(3, 8, 3)
digest, batches = hashlib.sha256(), 0
# The second epoch forks a process whose thread pools have started.
for _ in range(2):
    for images, labels in loader:
        convolution(images.float()).mean().backward()
        digest.update(images.numpy().tobytes() + labels.numpy().tobytes())
        batches += 1
print(batches, digest.hexdigest())
