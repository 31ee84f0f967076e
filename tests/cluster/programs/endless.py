"""Runs until it is stopped. Rank 0 saves a checkpoint at SIGTERM, and rank 1 has no handler."""

import os
import signal
import sys
from pathlib import Path

import gpu


def save(number, _frame):
    signal.signal(number, signal.SIG_IGN)  # Slurm sends it twice
    Path("checkpoint").write_text(signal.Signals(number).name)
    sys.exit(0)


if os.environ["SLURM_PROCID"] == "0":
    signal.signal(signal.SIGTERM, save)
gpu.use(0)
while True:
    signal.pause()
