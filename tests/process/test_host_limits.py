"""A job that fits in a memory limit with glibc fits with memweir."""

import pytest
from support import LIMIT_KIB, memory_cgroup, scenarios

JOBS = scenarios("host_limits.c")


@pytest.fixture
def fits(run, paths):
    """Runs a job after a line of shell, first with glibc and then with memweir."""

    def fits(job, setup, *setup_arguments, prefix=()):
        for launcher in ([], [paths.launcher]):
            script = f'{setup} && shift {len(setup_arguments)} && exec "$@"'
            command = [*setup_arguments, *launcher, paths.programs / "host_limits", job]
            # glibc reserves 64 MiB for each further arena, and so would fail some jobs by chance.
            settings = {} if launcher else {"MALLOC_ARENA_MAX": 1}
            assert run(*prefix, "sh", "-c", script, "sh", *command, env=settings).stderr == ""

    return fits


@pytest.mark.parametrize("job", JOBS)
def test_a_job_fits_under_ulimit_v(fits, job):
    fits(job, f"ulimit -v {LIMIT_KIB}")


@pytest.mark.parametrize("mib", [24, 64])
def test_a_small_job_fits_under_a_tight_ulimit_v(fits, mib):
    fits("small_job", f"ulimit -v {mib << 10}")


@pytest.mark.parametrize("limit", ["-v", "-d"])
def test_a_small_program_runs_under_every_limit_that_the_library_loads_in(run, paths, limit):
    for mib in range(10, 50):
        script = f'ulimit {limit} {mib << 10} && exec "$@"'
        assert "usr" in run("sh", "-c", script, "sh", paths.launcher, "ls", "/").stdout


@pytest.mark.parametrize("job", JOBS)
def test_a_job_fits_under_modelled_strict_overcommit(fits, run, tmp_path, job):
    """The kernel's mode is not changed. The job sees a file that says 2, and RLIMIT_DATA stands in
    for the commit limit: both count private writable mappings, touched or not."""
    mode = tmp_path / "overcommit_memory"
    mode.write_text("2\n")
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    mount = 'mount --bind "$1" /proc/sys/vm/overcommit_memory'
    trial = run("env", *private, "sh", "-c", mount, "sh", mode, status=None)
    if trial.returncode:
        pytest.skip(f"no private mount namespace: {trial.stderr.strip()}")
    fits(job, f"{mount} && ulimit -d {LIMIT_KIB}", mode, prefix=private)


@pytest.fixture
def cgroup():
    with memory_cgroup() as folder:
        yield folder


# A cgroup never makes malloc fail: the kernel kills the job instead.
@pytest.mark.parametrize("job", [job for job in JOBS if job != "running_out_is_survived"])
def test_a_job_fits_in_a_cgroup(fits, cgroup, job):
    fits(job, 'echo $$ >"$1"', cgroup / "cgroup.procs")
