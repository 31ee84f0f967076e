"""--arena=packed and --free=ordered keep their promises."""

import re
import sys

import pytest
from support import ROOT, scenarios

sys.path.append(str(ROOT / "tests/bench"))
import synthetic
from replay import replay, tight_card

CARDS = {"SIMGPU_DEVICES": 2}
FLAGS = {
    "a_fixed_cache_is_honoured": ["--cache=24M"],
    "reserved_pages_stay_mapped": ["--reserve=1G"],
}
SUGGEST_BLOCKS = ("no_handle_to_a_shared_page_gets_out", "without_vmm_whole_blocks_are_cached")


def test_the_verdict_counts_packed_blocks_and_names_their_site(on_sim, paths):
    command = [paths.launcher, "--arena=packed", paths.programs / "gpu_packed", "the_card_runs_out"]
    said = on_sim(*command).stderr
    assert "30.0 MiB live" in said
    assert re.search(r"top holders: .* from native code \w+ \(.*gpu_packed", said)


@pytest.mark.parametrize("scenario", sorted(set(scenarios("gpu_packed.c")) - {"the_card_runs_out"}))
def test_the_packed_arena(on_sim, paths, scenario):
    flags = ["--arena=packed", *FLAGS.get(scenario, [])]
    said = on_sim(paths.launcher, *flags, paths.programs / "gpu_packed", scenario, env=CARDS).stderr
    assert ["--arena=blocks" in line for line in said.splitlines()] == [True] * (
        scenario in SUGGEST_BLOCKS
    )


@pytest.mark.parametrize("arena", ["blocks", "packed"])
@pytest.mark.parametrize("scenario", scenarios("gpu_ordered.c"))
def test_ordered_frees(on_sim, paths, scenario, arena):
    command = [paths.launcher, f"--arena={arena}", "--free=ordered", paths.programs / "gpu_ordered"]
    driver = "12.4" if scenario == "an_old_driver_waits" else ""
    assert on_sim(*command, scenario, env=CARDS, driver=driver).stderr == ""


@pytest.mark.parametrize(
    "flags", ["--arena=packed", "--arena=packed --free=ordered", "--free=ordered"]
)
def test_a_capture_may_begin_at_any_moment_of_a_free(on_sim, paths, flags):
    name = "a_capture_begins_during_a_free_that_may_not_wait"
    scenario = [paths.programs / "gpu_interleaving", name]
    assert on_sim(paths.launcher, *flags.split(), *scenario, env=CARDS).stderr == ""


@pytest.mark.parametrize("shape", synthetic.SHAPES, ids=lambda shape: shape.__name__)
def test_a_trace_fits_a_tight_card_and_stops_calling_the_driver(paths, shape):
    trace = synthetic.make(shape)
    command = [paths.launcher, "--arena=packed", paths.programs / "replay"]
    card = tight_card(trace.peak_live, 5)
    roomy = replay(trace, command, paths.sim)
    assert roomy.served >= 0.98
    assert roomy.footprint <= trace.bound
    assert replay(trace, command, paths.sim, card).completed
    ordered = [paths.launcher, "--free=ordered", *command[1:], "busy"]
    assert replay(trace, ordered, paths.sim, card).completed
