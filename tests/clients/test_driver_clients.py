"""Numba and cuda-bindings, which call the driver themselves, on the simulated GPU."""

import pytest


@pytest.mark.parametrize("program", ["numba_round_trip.py", "bindings_round_trip.py"])
def test_the_arena_serves_it_and_nothing_else_changes(clients, program):
    plain = clients.on_simulated_gpu(program, memweir=False)
    tuned = clients.on_simulated_gpu(program, memweir=True)

    assert tuned["equal"] == tuned["rounds"]
    assert plain.pop("driver_allocations") >= plain["rounds"]
    # Numba frees in batches of about ten, so that many blocks are in use at once.
    assert 0 < tuned.pop("driver_allocations") < 20
    assert tuned == plain
