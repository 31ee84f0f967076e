"""Room for modules with initial-exec TLS, and the thread stacks that it comes out of."""

import os
import platform
import re
import resource

import pytest
from support import build

FULL = "cannot allocate memory in static TLS block"
LEAST_STACK = os.sysconf("SC_THREAD_STACK_MIN")
SHOW = ["sh", "-c", "echo ${GLIBC_TUNABLES-unset}"]
USERS = "glibc.malloc.perturb=0:glibc.malloc.check=0"

needs_tunables = pytest.mark.skipif(
    tuple(map(int, platform.libc_ver()[1].split(".")[:2])) < (2, 32),
    reason="this glibc has a fixed amount of static TLS",
)


@pytest.fixture(autouse=True)
def no_inherited_tunables(monkeypatch):
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("program"), "static_tls.c")


@pytest.fixture(scope="module")
def static_program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("static"), "static_tls.c", "-static")


@pytest.fixture
def module(tmp_path_factory):
    def module(size, model="-ftls-model=initial-exec"):
        folder = tmp_path_factory.mktemp("module")
        return build(folder, "static_tls.c", "-shared", "-fPIC", f"-DBYTES={size}", model)

    return module


@needs_tunables
@pytest.mark.parametrize("sizes", [[2800], [5600], [2800, 2800], [700] * 7], ids=str)
def test_modules_load_that_glibc_has_no_room_for(run, memweir, program, module, sizes):
    modules = [module(size) for size in sizes]
    assert FULL in run(program, "load", *modules, status=1).stdout
    assert memweir(program, "load", *modules).stderr == ""


@needs_tunables
def test_modules_with_descriptors_cannot_take_all_the_room(memweir, program, module):
    dialect = "-mtls-dialect=" + ("gnu2" if platform.machine() == "x86_64" else "desc")
    greedy = [module(size, dialect) for size in (4096, 2048, 1024, 512, 256, 64)]
    assert memweir(program, "load", *greedy, module(2800)).stderr == ""


@pytest.mark.parametrize("options", [[], ["--host=off"]], ids=str)
@pytest.mark.parametrize("size", [LEAST_STACK, LEAST_STACK + 20000, 1 << 20])
def test_a_small_stack_is_as_deep_as_without_memweir(run, memweir, program, options, size):
    bare = int(run(program, "asked", size).stdout)
    assert bare <= int(memweir(*options, program, "asked", size).stdout) <= bare + 8192


def test_so_is_a_small_default_stack(run, memweir, program):
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))

    bare = int(run(program, "default", 0, preexec_fn=limit).stdout)
    assert bare <= int(memweir(program, "default", 0, preexec_fn=limit).stdout) < 512 << 10


def test_a_supplied_stack_is_used_and_loses_at_most_7_5_kib(run, memweir, program):
    bare = int(run(program, "supplied", LEAST_STACK).stdout)
    assert int(memweir(program, "supplied", LEAST_STACK).stdout) >= bare - 7680


def test_a_static_child_loses_at_most_4_kib(run, memweir, static_program):
    command = ["sh", "-c", f"'{static_program}' asked {LEAST_STACK}"]
    assert int(memweir(*command).stdout) >= int(run(*command).stdout) - 4096


def test_the_librarys_own_tls_fits_what_stacks_grow_by(run, paths):
    segments = run("readelf", "-lW", paths.library).stdout
    assert int(re.search(r"TLS(?: +(\w+)){5}", segments)[1], 16) <= 4096 - 64


def test_a_child_with_a_sanitizer_starts_its_threads(run, memweir, tmp_path):
    checked = build(tmp_path, "static_tls.c", "-fsanitize=address")
    command = ["sh", "-c", f"'{checked}' asked 262144"]
    assert run(*command).stderr == memweir(*command).stderr == ""


def test_the_users_tunables_are_kept(memweir):
    own = memweir(*SHOW).stdout.strip()
    assert "glibc.rtld.optional_static_tls=" in own
    assert memweir(*SHOW, env={"GLIBC_TUNABLES": USERS}).stdout == f"{own}:{USERS}\n"
    assert memweir(*SHOW, env={"GLIBC_TUNABLES": ""}).stdout == f"{own}\n"


@pytest.mark.parametrize("choice", ["optional_static_tls=100", "nns=2"])
def test_the_users_own_amount_wins(memweir, paths, choice):
    value = f"{USERS}:glibc.rtld.{choice}"
    assert memweir(*SHOW, env={"GLIBC_TUNABLES": value}).stdout == f"{value}\n"
    prepend = f'GLIBC_TUNABLES={value}:$GLIBC_TUNABLES exec "$@"'
    assert memweir("sh", "-c", prepend, "sh", paths.launcher, *SHOW).stdout == f"{value}\n"


@pytest.mark.parametrize("env", [{}, {"GLIBC_TUNABLES": USERS}], ids=["unset", "set"])
def test_a_nested_launch_adds_nothing_and_host_off_takes_it_back(run, memweir, paths, env):
    assert memweir(paths.launcher, *SHOW, env=env).stdout == memweir(*SHOW, env=env).stdout
    bare = run(*SHOW, env=env).stdout
    assert memweir("--host=off", *SHOW, env=env).stdout == bare
    assert memweir(paths.launcher, "--host=off", *SHOW, env=env).stdout == bare


def test_a_program_that_runs_without_memweir_gets_no_room(run, memweir, paths, static_program):
    command = [static_program, "asked", LEAST_STACK]
    assert memweir(*command).stdout == run(*command).stdout
    assert memweir(paths.launcher, *command).stdout == run(*command).stdout


def test_tunables_are_not_taken_for_variables_that_a_shell_lost(memweir, paths):
    script = 'echo "$("$0" --internal-lost-environment)"'
    assert b"glibc" not in bytes.fromhex(memweir("sh", "-c", script, paths.launcher).stdout)
