"""A rank of srun that takes some GPU memory."""

import os

import gpu

gpu.use(0)
gpu.finish(os.environ["SLURM_PROCID"], None)
