"""--reserve, --limit, --oom-wait, --spill and --torch, with jobs that share a simulated card."""

import os
import signal
import subprocess
import sys

import pytest
from support import memory_cgroup

OUT_OF_MEMORY = 2
KINDS = ["alloc", "pitched", "managed", "pooled", "physical", "array"]
either_arena = pytest.mark.parametrize("arena", ["--arena=blocks", "--arena=packed"])

# A worker that multiprocessing or torchrun starts.
SPAWN = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"


class Job:
    """A running programs/gpu_puppet.c."""

    def __init__(self, command, env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, env=env, text=True, bufsize=1, **pipes)

    def send(self, line):
        self.process.stdin.write(line + "\n")

    def answer(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return int(line)

    def __call__(self, *lines):
        """The answer to the last line. Those before it must succeed."""
        for line in lines[:-1]:
            assert self(line) == 0, line
        self.send(lines[-1])
        return self.answer()

    def message(self):
        return self.process.stderr.readline()

    def end(self):
        """What it has said."""
        return self.process.communicate(timeout=60)[1]


@pytest.fixture
def card(paths, tmp_path):
    """The settings of a card of 1 GiB that all of a test's jobs share."""
    return {
        "LD_LIBRARY_PATH": f"{paths.sim}:{paths.sim / 'nvml'}",
        "SIMGPU_CARD": str(tmp_path / "card"),
        "SIMGPU_MEMORY": "1G",
    }


@pytest.fixture
def start(paths, card):
    """Starts a job under memweir with these options, or with none at all without it."""
    jobs = []

    def start(*options, device=0, before=()):
        launcher = [paths.launcher, *options] if options else []
        jobs.append(Job([*before, *launcher, paths.programs / "gpu_puppet"], os.environ | card))
        assert device is None or jobs[-1](f"device {device}") == 0
        return jobs[-1]

    yield start
    for job in jobs:
        job.process.kill()
        job.process.wait()


@pytest.mark.parametrize(
    ("options", "survives"), [(["--reserve=20.1G"], True), (["--"], False), ([], False)], ids=str
)
def test_a_job_that_swings_survives_a_greedy_neighbour_only_with_a_reserve(
    start, card, options, survives
):
    card["SIMGPU_MEMORY"] = "24G"
    job, neighbour = start(*options), start()
    assert job("alloc 1024", "swing 1") == 1
    assert neighbour("grab") == 0

    assert (job("swing 2000") == 2000) == survives


@either_arena
@pytest.mark.parametrize("kind", KINDS)
def test_the_reserve_is_handed_to_every_kind_of_allocation_and_taken_back(start, arena, kind):
    job, neighbour = start("--reserve=600M", arena), start()
    assert job("used 0") == 0, "a context alone claims nothing"
    assert job(f"{kind} 2", "used 0") == 600
    assert neighbour("alloc 424") == 0

    assert job("available") == 598
    assert job(f"{kind} 500", "used 0") == 600
    assert job(f"{kind} 200") == OUT_OF_MEMORY
    assert job("free", "alloc 2", "used 0") == 600


@either_arena
def test_the_reserve_is_a_floor_and_outlasts_a_reset(start, arena):
    job = start("--reserve=25%", arena)

    assert job("alloc 700", "used 0") == 700
    assert job("reset", "used 0") == 256


def test_a_reserve_that_cannot_be_had_is_told_at_the_start_and_claimed_later(start):
    job, neighbour = start("--reserve=600M"), start()
    assert neighbour("alloc 800") == job("alloc 2") == 0

    assert "asks for 600.0 MiB on GPU 0, but only 224.0 MiB could be had" in job.message()
    assert neighbour("free") == 0
    assert job("alloc 2", "used 0") == 600


def test_a_reserve_above_the_limit_is_refused(memweir, start):
    result = memweir("--reserve=2G", "--limit=1G", "true", status=2)
    assert "--reserve=2G is above --limit=1G" in result.stderr

    job = start("--reserve=600M", "--limit=25%")
    assert job("alloc 2", "used 0") == 2
    assert "the reserve is above the limit of 256.0 MiB" in job.message()


@pytest.mark.parametrize("in_container", [False, True])
@pytest.mark.parametrize("options", [[], ["--arena=packed"], ["--reserve=25%"], ["--arena=off"]])
def test_four_jobs_share_a_card_and_the_greedy_one_fails_alone(start, card, options, in_container):
    card |= {"SIMGPU_MEMORY": "8G", "SIMGPU_CONTEXT_COST": "400M"}
    card["SIMGPU_NVML_PID_OFFSET"] = str(5_000_000 * in_container)
    greedy = start("--limit=25%", *options)
    while greedy("alloc 16") == 0:
        pass
    modest = [start("--limit=25%", *options) for _ in range(3)]

    for job in modest:
        assert (job("total"), job("available")) == (2048, 1648)
        assert job("alloc 1648") == 0
    assert greedy("peak 0") == 2048
    assert [job.end() for job in modest] == [""] * 3
    verdict = greedy.end()
    assert "--limit allows this process 2.0 GiB" in verdict
    assert "neighbour" not in verdict


@pytest.mark.parametrize("setting", ["PID_OFFSET=5000000", "MIG=1", "MPS=1"])
def test_the_limit_finds_this_process_among_others(start, card, setting):
    name, value = setting.split("=")
    card |= {"SIMGPU_MEMORY": "8G", "SIMGPU_CONTEXT_COST": "400M", f"SIMGPU_NVML_{name}": value}
    neighbours = [start("--arena=off") for _ in range(2)]
    assert (neighbours[0]("alloc 2"), neighbours[1]("alloc 3000")) == (0, 0)

    assert start("--limit=2G")("available") == 1648


def test_a_context_is_waited_for(start, card):
    card["SIMGPU_CONTEXT_COST"] = "400M"
    neighbour = start("--arena=off")
    assert neighbour("alloc 600") == 0
    job = start("--oom-wait=1min", device=None)
    job.send("device 0")

    assert "wait" in job.message()
    neighbour.end()
    assert job.answer() == 0


@either_arena
@pytest.mark.parametrize("kind", KINDS)
def test_the_limit_counts_every_kind_and_the_cache_makes_way(start, arena, kind):
    job = start("--limit=300M", arena)

    assert job("alloc 250", "free", "available") == 300
    assert job(f"{kind} 200", "available") == 100
    assert job("alloc 102") == job(f"{kind} 102") == OUT_OF_MEMORY
    assert job("free", "alloc 300", "peak 0") == 300


def test_without_nvml_a_context_on_an_empty_card_still_counts(start, card, paths):
    card |= {"LD_LIBRARY_PATH": str(paths.sim), "SIMGPU_CONTEXT_COST": "100M"}

    assert start("--limit=300M")("available") == 200


def test_each_worker_has_its_own_limit_and_reserve(start):
    workers = [start("--limit=400M", "--reserve=300M", sys.executable, "-c", SPAWN) for _ in "ab"]

    assert [(job("alloc 2", "used 0"), job("total")) for job in workers] == [(300, 400)] * 2


def test_a_rank_that_strays_onto_gpu_0_reserves_there_only_if_it_allocates(start, card):
    card["SIMGPU_DEVICES"] = "2"
    job = start("--limit=400M", "--reserve=300M", device=1)

    assert job("alloc 2", "device 0", "used 0") == 0
    assert job("alloc 2", "used 0") == job("used 1") == 300
    assert job("alloc 400") == OUT_OF_MEMORY


@either_arena
@pytest.mark.parametrize("kind", ["alloc", "pitched", "physical"])
def test_waiting_saves_a_caller_that_does_not_retry(start, arena, kind):
    job, neighbour = start("--oom-wait=1min", arena), start()
    assert neighbour("alloc 900") == 0
    job.send(f"{kind} 500")

    assert "waiting for 500.0 MiB on GPU 0, of which other processes hold 900" in job.message()
    assert neighbour("free") == job.answer() == 0
    assert job.end().startswith("memweir: got the memory after")


def test_waiting_also_finds_room_for_a_context(start, card):
    card["SIMGPU_CONTEXT_COST"] = "200M"
    card["SIMGPU_DEVICES"] = "2"
    job, neighbour = start("--oom-wait=1min", device=1), start()
    assert neighbour("alloc 800") == 0
    job.send("device 0")

    assert "waiting for memory on GPU 0" in job.message()
    assert neighbour("free") == job.answer() == 0


@pytest.mark.parametrize(
    ("options", "size"), [([], 2000), ([], 700), (["--limit=500M"], 300)], ids=str
)
def test_what_can_never_fit_fails_at_once(start, options, size):
    job, neighbour = start("--oom-wait=1h", *options), start()

    assert neighbour("alloc 500") == 0
    assert job("alloc 400", f"alloc {size}") == OUT_OF_MEMORY
    assert "waiting" not in job.end()


def test_two_jobs_that_wait_on_each_other_both_end(start):
    jobs = [start("--oom-wait=2s"), start("--oom-wait=2s")]
    assert [job("alloc 500") for job in jobs] == [0, 0]
    for job in jobs:
        job.send("alloc 300")

    assert [job.answer() for job in jobs] == [OUT_OF_MEMORY] * 2
    for said in [job.end() for job in jobs]:
        assert said.index("stopped waiting after 2.") < said.index("a neighbour took it")
        assert "--oom-wait" not in said


@pytest.mark.parametrize("has_handler", [False, True])
def test_ctrl_c_ends_the_wait_and_other_signals_do_not(start, has_handler):
    job, neighbour = start("--oom-wait=1h", before=["env", "--default-signal=INT"]), start()
    assert neighbour("alloc 900") == job(f"handle {signal.SIGUSR1:d}") == 0
    assert not has_handler or job(f"handle {signal.SIGINT:d}") == 0
    job.send("alloc 500")
    assert "waiting" in job.message()

    job.process.send_signal(signal.SIGUSR1)
    with pytest.raises(subprocess.TimeoutExpired):
        job.process.wait(0.3)
    job.process.send_signal(signal.SIGINT)
    if has_handler:
        assert job.answer() == OUT_OF_MEMORY
    else:
        assert job.process.wait(60) == -signal.SIGINT


@either_arena
@pytest.mark.parametrize("kind", ["alloc", "pitched"])
def test_spilling_saves_a_caller_that_does_not_retry(start, arena, kind):
    job = start("--spill=100M", arena)

    assert job("alloc 1000", f"{kind} 60", "use") == 42
    assert job("alloc 60") == OUT_OF_MEMORY
    assert (job("free"), job("pending"), job("pinned")) == (0, 0, 0)
    assert job("alloc 100", "use") == 42
    assert job("reset", "alloc 1000", "alloc 100", "pinned") == 1
    assert job.end().count("slower") == 1


def test_spilling_comes_after_waiting(start):
    job, neighbour = start("--spill=100M", "--oom-wait=200ms"), start()

    assert neighbour("alloc 1000") == job("alloc 60") == 0
    said = job.end()
    assert said.index("stopped waiting") < said.index("spilled")


@pytest.mark.parametrize("kind", ["managed", "pooled"])
def test_stats_count_memory_beside_the_arena(start, kind):
    job = start("--stats")

    assert job(f"{kind} 64", "free") == 0
    assert "peak 64.0 MiB of managed, stream-ordered" in job.end()


def test_spilling_respects_the_host_limit(start):
    with memory_cgroup() as cgroup:
        enter = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', cgroup / "cgroup.procs"]
        job = start("--spill=4G", before=enter)

        assert job("alloc 1000", "alloc 30", "alloc 2000") == OUT_OF_MEMORY
        assert "too little host memory left" in job.end()


@pytest.mark.parametrize(
    ("option", "given", "expected"),
    [
        ("expandable", {}, "expandable_segments:True||"),
        ("expandable", {"CUDA_ALLOC_CONF": "a:1"}, "a:1,expandable_segments:True||"),
        ("expandable", {"ALLOC_CONF": "a:1"}, "|a:1,expandable_segments:True|"),
        ("expandable", {"ALLOC_CONF": "expandable_segments:False"}, "|expandable_segments:False|"),
        ("direct", {"CUDA_ALLOC_CONF": "a:1"}, "a:1||1"),
        ("direct", {"NO_CUDA_MEMORY_CACHING": "0"}, "||0"),
    ],
)
@pytest.mark.parametrize("set_by", ["shell", "script"])
def test_torch_keeps_the_users_own_settings(memweir, paths, option, given, expected, set_by):
    given = {f"PYTORCH_{name}": value for name, value in given.items()}
    script = f"""
import ctypes, os
os.environ.update({given if set_by == "script" else {}})
ctypes.CDLL("{paths.programs / "libc10.so"}")
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
names = b"CUDA_ALLOC_CONF", b"ALLOC_CONF", b"NO_CUDA_MEMORY_CACHING"
print(b"|".join(getenv(b"PYTORCH_" + name) or b"" for name in names).decode(), end="")
"""
    env = given if set_by == "shell" else {}

    assert memweir(f"--torch={option}", sys.executable, "-c", script, env=env).stdout == expected


def test_the_verdict_suggests_what_would_have_saved_the_run(start):
    def attempt(*options):
        job, neighbour = start(*options), start()
        assert job("alloc 300") == 0
        neighbour("alloc 600")
        status, said = job("alloc 200"), job.end()
        neighbour.end()
        return status, said

    status, verdict = attempt("--")
    assert status == OUT_OF_MEMORY
    assert "--reserve=512M" in verdict
    assert "--oom-wait" in verdict
    assert attempt("--reserve=512M") == (0, "")

    job = start("--")
    assert job("alloc 1000", "alloc 100") == OUT_OF_MEMORY
    assert "--spill=128M would have served" in job.end()
