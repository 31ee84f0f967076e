"""An nvcc-built program on NVIDIA's own runtime and driver library, with no device."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def no_device(clients):
    folder = clients.deps / "cuda-compat/cuda-compat"
    if not (folder / "libcuda.so.1").exists():
        pytest.skip("NVIDIA's driver library comes from conda-forge: install micromamba")
    return {"LD_LIBRARY_PATH": str(folder), "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module", params=["static", "shared"])
def built(request, clients, no_device, tmp_path_factory):
    """A folder with the program as it is, `plain`, and with its look-ups printed, `logged`."""
    folder = tmp_path_factory.mktemp(request.param)
    nvcc = Path(shutil.which("nvcc") or clients.deps / "nvcc/nvidia/cu13/bin/nvcc").resolve()
    runtime = ["-cudart", request.param]
    for libraries in (nvcc.parents[1] / "lib64", nvcc.parents[1] / "lib"):
        runtime += ["-L", libraries, "-Xlinker", f"-rpath={libraries}"]
        # NVIDIA's wheels lack the name that the linker looks for.
        for library in libraries.glob("libcudart.so.??"):
            if not (folder / "libcudart.so").exists():
                (folder / "libcudart.so").symlink_to(library)

    for command in (
        ["cc", "-O2", "-D_GNU_SOURCE", "-c", clients.programs / "log_lookups.c"],
        [nvcc, "-c", clients.programs / "allocate.cu"],
        [nvcc, *runtime, "-L.", "-o", "plain", "allocate.o"],
        [nvcc, *runtime, "-L.", "-o", "logged", "allocate.o", "log_lookups.o", "-ldl"],
    ):
        clients.run(command, memweir=False, cwd=folder)
    return folder


def owners(output):
    """Maps each function that the runtime looked up to the files that the answers lie in."""
    found = {}
    for line in output.splitlines():
        if line.startswith("lookup "):
            _, name, path = line.split(" ", 2)
            found.setdefault(name, set()).add(Path(path).name)
    return found


def test_the_runtime_resolves_allocation_and_free_to_memweir(clients, built, no_device):
    plain, tuned = (
        owners(clients.run([built / "logged"], memweir=memweir, env=no_device, check=False).stdout)
        for memweir in (False, True)
    )

    assert plain["cuMemAlloc"] == plain["cuMemFree"] == {"libcuda.so.1"}
    assert tuned["cuMemAlloc"] == tuned["cuMemFree"] == {"libmemweir.so"}
    assert tuned["cuDeviceGetCount"] == {"libcuda.so.1"}
    assert tuned.keys() == plain.keys()


def test_the_program_ends_with_the_same_error(clients, built, no_device):
    plain, tuned = (
        clients.run([built / "plain"], memweir=memweir, env=no_device, check=False)
        for memweir in (False, True)
    )

    assert "cudaMalloc: cudaErrorNoDevice" in plain.stdout
    assert (tuned.stdout, tuned.stderr) == (plain.stdout, plain.stderr)
    assert tuned.returncode == plain.returncode
