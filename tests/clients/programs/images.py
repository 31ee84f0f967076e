"""Imports OpenCV before PyTorch, an order known for allocator trouble, and uses both."""

import hashlib

import cv2
import numpy as np
import torch
import torchvision

image = np.random.default_rng(1).integers(256, size=(240, 320, 3), dtype=np.uint8)
encoded = cv2.imencode(".png", cv2.GaussianBlur(image, (5, 5), 1))[1]
decoded = torchvision.io.decode_png(torch.from_numpy(encoded).flatten())
print(tuple(decoded.shape), hashlib.sha256(decoded.numpy().tobytes()).hexdigest())
