"""A NumPy input pipeline: photographs of many sizes become normalised 224 x 224 batches."""

import numpy as np
from report import report

SIDE = 224
MEAN = np.float32([0.485, 0.456, 0.406])
DEVIATION = np.float32([0.229, 0.224, 0.225])

random = np.random.default_rng(0)
source = random.integers(256, size=(1200, 1600, 3), dtype=np.uint8)


def load():
    height, width = random.integers(300, 1200), random.integers(400, 1600)
    image = source[:height, :width].copy().astype(np.float32) / 255
    image = np.clip(image * np.float32(random.uniform(0.8, 1.2)), 0, 1)
    image = (image[:-1] + image[1:]) / 2
    rows, columns = (np.linspace(0, size - 1, SIDE).astype(int) for size in image.shape[:2])
    image = image[rows][:, columns]
    if random.random() < 0.5:
        image = image[:, ::-1]
    return np.ascontiguousarray(((image - MEAN) / DEVIATION).transpose(2, 0, 1))


def step():
    return np.stack([load() for _ in range(32)])


report(step, warm_up=2, steps=8)
