"""Runs out of memory in the installed Jupyter kernel "memweir", and prints what the cell shows."""

from jupyter_client.manager import start_new_kernel

CELL = "import torch\ntorch.empty(2 << 30, dtype=torch.uint8, device='cuda')"

manager, client = start_new_kernel(kernel_name="memweir", startup_timeout=120)
try:
    client.execute(CELL)
    shown = ""
    while "next step" not in shown:
        shown += client.get_iopub_msg(timeout=120)["content"].get("text", "")
    print(shown)
    assert client.execute_interactive("print('alive')", timeout=120)["content"]["status"] == "ok"
finally:
    client.stop_channels()
    manager.shutdown_kernel(now=True)
