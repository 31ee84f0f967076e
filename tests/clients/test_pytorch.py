"""Unmodified CUDA PyTorch on the simulated GPU. Kernels compute nothing there; copies are real."""

import pytest

NO_CACHE = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
either_cache = pytest.mark.parametrize("env", [{}, NO_CACHE], ids=["own_cache", "no_cache"])


def train(clients, memweir, env):
    result = clients.on_simulated_gpu("torch_train.py", "cuda", memweir=memweir, env=env)
    assert result["adam_steps"] == [8]
    assert result["after_warm_up"]["cuLaunchKernel"] > 1000
    return result


def test_training_with_its_own_cache_makes_the_same_driver_calls(clients):
    assert train(clients, True, {}) == train(clients, False, {})


def test_training_without_its_cache_makes_no_driver_allocation_after_warm_up(clients):
    plain = train(clients, False, NO_CACHE)["after_warm_up"]
    tuned = train(clients, True, NO_CACHE)["after_warm_up"]

    assert plain["cuMemAlloc"] > 1000
    assert tuned == {"cuMemAlloc": 0, "cuMemFree": 0, "cuLaunchKernel": plain["cuLaunchKernel"]}


@either_cache
def test_tensors_come_back_from_the_gpu_equal(clients, env):
    result = clients.on_simulated_gpu("torch_round_trip.py", memweir=True, env=env)

    assert result["equal"] == result["checked"] > 100


@either_cache
def test_out_of_memory_is_the_same_error_and_the_program_recovers(clients, env):
    plain, tuned = (
        clients.on_simulated_gpu(
            "torch_out_of_memory.py", memweir=memweir, env={**env, "SIMGPU_MEMORY": "1G"}
        )
        for memweir in (False, [])
    )

    assert tuned == plain
    assert "out of memory" in tuned["message"]
    assert tuned["error"] == ("AcceleratorError" if env else "OutOfMemoryError")
    assert (tuned["held"], tuned["recovered_mib"]) == (10, 1000)
