"""The suite's cases on the simulated GPU: they pass with memweir, and catch a careless cache."""

import re
from pathlib import Path

import pytest

SWITCHES = [
    "FREE_WAITS",
    "FREE_WAITS_PEERS",
    "FREE_NEEDS_CONTEXT",
    "REUSE_CONTEXTS",
    "RESET_KEEPS_ID",
    "RESOLVER_EXPORTS",
]


@pytest.fixture
def real_driver(paths):
    folder = paths.root / ".deps/cuda-compat/cuda-compat"
    if not (folder / "libcuda.so.1").exists():
        pytest.skip("scripts/test --clients installs NVIDIA's driver library")
    return {"LD_LIBRARY_PATH": folder, "CUDA_VISIBLE_DEVICES": ""}


def not_passed(result):
    return {name.split()[0]: v for name, v in result.verdicts.items() if v != "passed"}


@pytest.mark.parametrize("value", [0, 1])
def test_the_data_is_right_under_either_setting_of_the_switches(bundle, value):
    result = bundle.run("data", SIMGPU_DEVICES=2, **{f"SIMGPU_{s}": value for s in SWITCHES})

    for name, verdict in result.verdicts.items():
        is_ruled_out = re.match(r"thrust|ipc \[(packed|reserve\])|(ipc|out_|starv).*spill", name)
        assert verdict.startswith("skipped" if is_ruled_out else "passed"), name
    assert "GPU suite, simulated" in result.stdout


@pytest.mark.parametrize("switch", SWITCHES)
@pytest.mark.parametrize("value", [0, 1])
def test_a_finding_recovers_the_switch_that_it_settles(bundle, switch, value):
    result = bundle.run(switch.lower(), SIMGPU_DEVICES=2, **{f"SIMGPU_{switch}": value})

    assert f"{switch.lower()}: settles SIMGPU_{switch}={value}\n" in result.stdout


def test_every_question_is_answered(bundle):
    result = bundle.run("question")

    assert not_passed(result) == {"free_waits_peers": "skipped: needs two GPUs with peer access"}
    assert "on a full card returns CUDA_ERROR_OUT_OF_MEMORY" in result.stdout
    assert "with memory free again, it returns CUDA_SUCCESS" in result.stdout
    assert (
        "1048577 bytes: aligned to 2097152, range of 1048577, 8 of them take 16384" in result.stdout
    )
    assert re.search(r"cuCtxRecordEvent, 64 streams: \d+ ns", result.stdout)


def test_an_old_driver_runs_the_cases_that_it_can(bundle, paths):
    old = {"LD_LIBRARY_PATH": paths.sim / "11.0", "SIMGPU_DRIVER_VERSION": 11000}
    result = bundle.run("data", "question", **old)

    assert result.verdicts["ipc [default]"] == "passed"
    assert not_passed(result)["graph_replay"] == "skipped: needs a driver for CUDA 11.4"


def test_a_careless_cache_is_caught(bundle, run, paths, tmp_path):
    headers = run("sh", paths.root / "scripts/lib/bench-deps.sh", "cuda-headers").stdout.strip()
    library = tmp_path / "hasty.so"
    flags = ["-D_GNU_SOURCE", "-shared", "-fPIC", "-I", headers, "-I", paths.root / "include"]
    run("cc", *flags, Path(__file__).with_name("hasty_cache.c"), "-o", library, "-ldl")
    bundle.replace("memweir", f'shift; LD_PRELOAD={library} exec "$@"')
    bundle.edit_table("OPTION_SETS = [OptionSet('hasty', (), caches=False)]")
    reasons = {
        "late_write": "is 0xaa, not 0x55",
        "late_read": "is 0x22, not 0x11",
        "graph_replay": "not 0x55",
        "capture_modes": "failed  data/capture_modes [hasty]",
        "pointers": "without memweir",
        "ipc": "expected i == 0",
        "reset": "a kernel completed on",
        "destroy": "a kernel completed on",
        "out_of_memory": "expected available",
        "starved_calls": "CUDA_ERROR_OUT_OF_MEMORY",
    }

    for case, reason in reasons.items():
        result = bundle.run(case, status=1)
        assert result.verdicts[f"{case} [plain]"] == "passed"
        assert reason in result.stdout


def test_timings_are_ratios_to_each_peer(bundle):
    bundle.edit_table("CASES = [Case('timing', 'pairs', 'timings')]")
    output = bundle.run().stdout

    assert "Time of an allocation and free (simulated)" in output
    assert re.findall(r"\d\.\d+x (\w+)", output) == ["cudaMalloc", "cudaMallocAsync", "CUB"] * 4 * 3


def test_pytorch_copies(bundle, paths):
    python = paths.root / ".deps/clients/bin/python"
    if not python.exists():
        pytest.skip("scripts/test --clients installs PyTorch")
    stand_ins = "libcudart.so.12:libcublas.so.12:libcublasLt.so.12"

    result = bundle.run("--python", python, "torch_copies", LD_PRELOAD=stand_ins)
    assert set(result.verdicts.values()) == {"passed"}


@pytest.mark.parametrize("program", ["thrust", "timings"])
def test_nvidias_runtime_starts_and_finds_no_device(bundle, run, real_driver, program):
    folder = bundle.folder / "bin"
    result = run(folder / "memweir", folder / program, env=real_driver, status=77)

    assert "cudaErrorNoDevice" in result.stdout


def test_nvidias_driver_has_every_call_that_the_cases_make(bundle, run, real_driver):
    env = {**real_driver, "LD_BIND_NOW": 1}
    result = run(bundle.folder / "bin/driver_cases", "late_write", env=env, status=1)

    assert "cuInit(0) returned CUDA_ERROR_NO_DEVICE" in result.stdout
    verdicts = bundle.run(**real_driver).verdicts
    assert set(verdicts.values()) == {"skipped: NVIDIA's driver sees no GPU"}


def test_the_table_has_every_case(bundle, run):
    built = run(bundle.folder / "bin/driver_cases", env=bundle.env, status=2).stdout.split()
    listed = run(bundle.folder / "run", "--list").stdout.split()

    assert set(built) - set(listed) == {"ipc_importer"}


def test_the_programs_need_only_the_driver_and_the_base_system(bundle, run):
    def glibc(file):
        versions = re.findall(r"GLIBC_2\.(\d+)", run("objdump", "-T", file).stdout)
        return max(map(int, versions))

    folder = bundle.folder / "bin"
    base = r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|cuda)\.so.*|ld-linux.*"
    for file in folder.iterdir():
        for needed in re.findall(r"NEEDED +(\S+)", run("objdump", "-p", file).stdout):
            assert re.fullmatch(base, needed) or (folder / needed).exists()
        assert glibc(file) <= glibc(folder / "libmemweir.so")
