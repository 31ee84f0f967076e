"""PyTorch's tensors, verdicts and --reclaim. Each case runs a job in a child, with --record and
--stats if memweir is there. But for `torch_reclaim`, PyTorch's own cap stands in for a full
card."""

import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from frameworks import load_torch, report_hits

MIB = 1 << 20
HAS_MEMWEIR = hasattr(ctypes.CDLL(None), "memweir_version")


def train(torch, batches):
    nn = torch.nn
    model = nn.Sequential(*(m for _ in range(8) for m in (nn.Linear(1024, 1024), nn.GELU()))).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for batch in batches:
        optimizer.zero_grad()
        model(torch.randn(batch, 1024, device="cuda")).mean().backward()
        optimizer.step()
    return model


def cap(torch, mebibytes):
    torch.cuda.set_per_process_memory_fraction(mebibytes * MIB / torch.cuda.mem_get_info()[1])


def job_peak(torch):
    job_peak.model = model = train(torch, [4096] * 3)  # it must be there at the end
    print(torch.cuda.max_memory_allocated(), sum(4 * p.numel() for p in model.parameters()))


def job_batches(torch, *batches):
    cap(torch, 2048)
    train(torch, map(int, batches))


def job_leak(torch):
    cap(torch, 1024)
    model, total = train(torch, [64]), 0
    for _ in range(100):
        total += model(torch.randn(1024, 1024, device="cuda")).mean()


def job_starve(torch):
    size = torch.cuda.mem_get_info()[0] // 3 * 2
    torch.empty(size, dtype=torch.uint8, device="cuda")
    allocate = ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2
    print(allocate(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size)))


def run(*job):
    """The job's result, with the `gpu` of its report if memweir is there."""
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "MEMWEIR_RECORD": folder}
        command = [sys.executable, "-B", __file__, *map(str, job)]
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        print(*re.findall(r"^memweir:.*", result.stderr, re.MULTILINE), sep="\n")
        if result.returncode == 77:
            print(result.stdout)
            sys.exit(77)
        if HAS_MEMWEIR:
            launcher = Path(os.environ["LD_PRELOAD"].split(":")[0]).resolve().with_name("memweir")
            report = json.loads(subprocess.check_output([launcher, "report", "--json", folder]))
            result.gpu = next(gpu for each in report["processes"] for gpu in each["gpus"])
    return result


def require(condition, what):
    if not condition:
        sys.exit(f"not so: {what}")


def torch_tensors():
    result = run("job_peak")
    peak, weights = map(int, result.stdout.split())
    print("result", peak)
    if HAS_MEMWEIR:
        tensors = result.gpu["tensors"]
        require(tensors["peak"] == peak, "the peak is PyTorch's")
        require(tensors["held"]["parameters"] == weights, "the parameters are the model's")
        require(tensors["held"]["gradients"] == weights, "so are the gradients")


def torch_verdicts():
    leak, large = run("job_leak"), run("job_batches", 4096, 4096, 65536)
    print("result", leak.returncode, large.returncode)
    if HAS_MEMWEIR:
        require("steady growth" in leak.stderr, "a leak is growth")
        offer = int(655.36 * float(re.search(r"at most ([\d.]+)%", large.stderr)[1]))
        require(run("job_batches", offer, offer).returncode == 0, "the offered batch runs")
        require(run("job_batches", *[offer * 115 // 100] * 2).returncode, "a larger one does not")


def torch_reclaim():
    require((run("job_starve").stdout.strip() == "0") == HAS_MEMWEIR, "only memweir rescues it")


if __name__ == "__main__":
    if sys.argv[1].startswith("job_"):
        globals()[sys.argv[1]](load_torch(), *sys.argv[2:])
    else:
        globals()[sys.argv[1]]()
        report_hits()
