"""Races that the simulator's hooks make certain, and work that memweir cannot see in full."""

import pytest
from support import scenarios


@pytest.mark.parametrize("driver", ["12.4", ""], ids=["stream queries", "context events"])
@pytest.mark.parametrize("scenario", scenarios("gpu_interleaving.c"))
def test_an_interleaving(on_sim, paths, scenario, driver):
    command = [paths.launcher, paths.programs / "gpu_interleaving", scenario]
    assert on_sim(*command, env={"SIMGPU_DEVICES": 2}, driver=driver).stderr == ""


@pytest.mark.parametrize("scenario", scenarios("gpu_unseen.c"))
def test_unseen_work_goes_as_without_memweir(on_sim, paths, scenario):
    for launcher in ([], [paths.launcher]):
        assert on_sim(*launcher, paths.programs / "gpu_unseen", scenario).stderr == ""
