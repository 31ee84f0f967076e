"""Every way of reaching cuMemAlloc ends in the arena, and no way invents a driver."""

import pytest

ROUTES = ["dlsym_on_the_handle", "dlsym_on_the_global_scope", "first_resolver", "second_resolver"]


@pytest.mark.parametrize("resolver_exports", [0, 1])
@pytest.mark.parametrize("route", ROUTES)
def test_a_route_reaches_the_arena(on_sim, paths, route, resolver_exports):
    command = [paths.programs / "routes", route]
    env = {"SIMGPU_RESOLVER_EXPORTS": resolver_exports}
    assert on_sim(*command, env=env).sim["calls"]["cuMemAlloc"] == 10
    result = on_sim(paths.launcher, *command, env=env)
    assert result.sim["calls"]["cuMemAlloc"] == 1
    assert "cuMemFree" not in result.sim["calls"]
    assert result.stderr == ""


@pytest.mark.parametrize("route", ROUTES)
def test_arena_off_leaves_every_call_to_the_driver(on_sim, paths, route):
    command = [paths.programs / "routes", route]
    assert on_sim(paths.launcher, "--arena=off", *command).sim == on_sim(*command).sim


def test_an_unknown_abi_is_not_wrapped(on_sim, paths):
    on_sim(paths.launcher, paths.programs / "routes", "the_32_bit_abi_is_left_alone")


def test_probes_see_no_cuda_where_there_is_none(run, memweir, paths):
    plain = run(paths.programs / "routes", "probes").stdout
    assert "default cudaMalloc: missing" in plain
    assert memweir(paths.programs / "routes", "probes").stdout == plain


@pytest.mark.parametrize("driver", ["11.0", "11.8", "12.4", ""])
def test_probes_see_only_what_the_driver_has(on_sim, paths, driver):
    command = [paths.programs / "routes", "probes"]
    plain = on_sim(*command, driver=driver).stdout
    assert "driver cuMemAlloc_v2: found" in plain
    assert on_sim(paths.launcher, *command, driver=driver).stdout == plain


def test_each_module_reaches_its_own_runtime(on_sim, paths):
    result = on_sim(paths.launcher, "--stats", paths.programs / "routes", "two_runtimes")
    assert "4 allocations, hit rate 75.0%" in result.stderr
    assert "did not pass" not in result.stderr


def test_a_runtime_that_bypasses_the_arena_is_named_once(memweir, paths):
    lines = memweir(paths.programs / "private_runtime").stderr.splitlines()
    assert len(lines) == 1
    assert "libprivate_runtime.so did not pass through the arena" in lines[0]
