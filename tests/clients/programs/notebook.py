"""Runs cells in a real Jupyter kernel, started by the command in the arguments."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from jupyter_client.manager import start_new_kernel

CELLS = [
    "import torch\nweights = torch.empty(900 << 20, dtype=torch.uint8, device='cuda')",
    "\nbatch = torch.empty(200 << 20, dtype=torch.uint8, device='cuda')",
]


def run(client, code, output):
    def keep(message):
        output.append(message["content"].get("text", ""))

    return client.execute_interactive(code, output_hook=keep, timeout=120)["content"]["status"]


with tempfile.TemporaryDirectory() as home:
    kernel = Path(home, "kernels/memweir")
    kernel.mkdir(parents=True)
    argv = [*sys.argv[1:], sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "Python (memweir)", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec))
    os.environ.update(JUPYTER_DATA_DIR=home, JUPYTER_RUNTIME_DIR=home, IPYTHONDIR=home)
    # Under pytest, ipykernel would not show what C code writes to stderr.
    os.environ.pop("PYTEST_CURRENT_TEST", None)
    manager, client = start_new_kernel(kernel_name="memweir", startup_timeout=120)
    output = []
    try:
        statuses = [run(client, cell, output) for cell in CELLS]
        deadline = time.monotonic() + 20
        while "next step" not in "".join(output) and time.monotonic() < deadline:
            if client.iopub_channel.msg_ready():
                output.append(client.get_iopub_msg()["content"].get("text", ""))
            time.sleep(0.01)
        print(
            json.dumps({"cells": statuses, "alive": manager.is_alive(), "shown": "".join(output)})
        )
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
