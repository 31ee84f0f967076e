"""The cache goes on after a rare event, or else --stats says why it is off."""

import re

import pytest
from support import scenarios

STOPPED = {
    "deep_binding_to_the_driver": "libgpu_unseen.so was loaded with RTLD_DEEPBIND",
    "an_unknown_form": "a form of cuMemAlloc_v3 that is newer",
    "an_unknown_capture": "a form of cuStreamBeginDreaming that is newer",
    "a_capture_for_graphics": "for a graphics API",
    "an_open_recapture": "capture",
}
RESUMED = [name for name in scenarios("gpu_resuming.c") if name not in STOPPED]


def hit_rate(stats):
    return float(re.search(r"GPU 0: .*\n.* hit rate ([\d.]+)%", stats)[1])


@pytest.mark.parametrize("arena", ["blocks", "packed"])
@pytest.mark.parametrize("driver", ["12.4", ""], ids=["stream queries", "context events"])
@pytest.mark.parametrize("scenario", RESUMED)
def test_the_cache_serves_a_loop(on_sim, paths, scenario, driver, arena):
    options = [paths.launcher, "--stats", f"--arena={arena}"]
    program = paths.programs / "gpu_resuming"
    result = on_sim(*options, program, scenario, env={"SIMGPU_DEVICES": 2}, driver=driver)

    assert hit_rate(result.stderr) >= 95 and result.sim["calls"].get("cuMemFree", 0) <= 1
    assert "cache off" not in result.stderr
    assert ("because a peer was busy" in result.stderr) == (scenario == "after_a_busy_peer")


@pytest.mark.parametrize("scenario", STOPPED)
def test_the_reason_is_given(on_sim, paths, preload, scenario):
    env = {"LD_PRELOAD": preload(paths.programs / "libgpu_resuming.so")}
    result = on_sim(paths.launcher, "--stats", paths.programs / "gpu_resuming", scenario, env=env)

    assert result.sim["calls"]["cuMemFree"] == 200
    assert re.search(f"GPU cache off: .*{STOPPED[scenario]}", result.stderr), result.stderr
