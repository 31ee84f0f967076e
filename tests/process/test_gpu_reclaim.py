"""--reclaim rescues a call where that is safe, and otherwise leaves the driver's error."""

import pytest
from support import scenarios

CARD = {"SIMGPU_MEMORY": "1G"}


@pytest.mark.parametrize("scenario", scenarios("gpu_reclaim.c"))
def test_it_never_hangs_or_aborts_and_says_so_once(on_sim, paths, scenario):
    said = on_sim(paths.launcher, paths.programs / "gpu_reclaim", scenario, env=CARD).stderr

    assert said.count("lay idle in PyTorch's cache") == scenario.startswith("rescued")


@pytest.mark.parametrize(("option", "status"), [("--reclaim=off", 1), ("--tensors=off", 0)])
def test_it_has_a_switch_of_its_own(on_sim, paths, option, status):
    command = [paths.launcher, option, paths.programs / "gpu_reclaim", "rescued_library"]

    assert on_sim(*command, env=CARD, status=None).returncode == status
