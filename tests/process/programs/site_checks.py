"""Checks the stored sites against the interpreter's own view, through site_probe.c."""

import _thread
import asyncio
import ctypes
import os
import random
import threading
from types import SimpleNamespace

from site_support import PACKAGES, PROGRAMS, Call, address, here, library_named, recursive, through

IN_MODEL, IN_OPTIMIZER, IN_LOADING = 1, 2, 4
PYTORCH = 1
probe = ctypes.CDLL(f"{PROGRAMS}/libsite_probe.so")
probe.probe_describe.restype = ctypes.c_char_p
take = probe.probe_site
call = ctypes.byref(Call(address(take)))


def site(number):
    numbers, *lines = probe.probe_describe(number).decode().split("\n")
    framework, traits, own = map(int, numbers.split())
    frames = [(f, int(line), name) for f, line, name in (text.split("\t") for text in lines)]
    return SimpleNamespace(framework=framework, traits=traits, own=frames[own], frames=frames)


def with_no_user_frames(*chain):
    done, numbers = threading.Event(), []
    scope = {"done": done, "numbers": numbers, "chain": chain}
    code = compile("numbers.append(chain[0](*chain[1:])); done.set()", "<frozen runpy>", "exec")
    _thread.start_new_thread(exec, (code, scope))
    done.wait()
    return site(numbers[0])


def check_lines_of_random_programs():
    random.seed(1)
    forms = [
        "pairs.append((take(), here()))",
        "for _ in range(40): pairs.append((take(), here()))",
        "pairs.append([(take(), here()) for _ in 'a'][0])",
        "try:\n 1 / 0\nexcept Exception:\n pairs.append((take(), here()))",
        "pairs.append(max(\n\n[(take(), here())],\nkey=id,\n))",
        "x = [" + "id(0), " * 150 + "]",
        "\n" * 300,
    ]
    for turn in range(8):
        pairs = []
        code = compile("\n".join(random.choices(forms, k=40)), f"/work/{turn}.py", "exec")
        exec(code, {"pairs": pairs, "take": take, "here": here})
        assert pairs and all(site(number).own == place for number, place in pairs)
        assert len(set(pairs)) == len({place for _, place in pairs})


def check_kinds_of_frame():
    scope = {"take": take}
    source = "class Built:\n def __init__(self):\n  self.site = take()"
    exec(compile(source, PACKAGES + "timm/a.py", "exec"), scope)
    built = scope["Built"]

    def generator():
        yield take(), here()

    async def coroutine():
        return take(), here()

    for number, place in (next(generator()), asyncio.run(coroutine())):
        assert site(number).own == place
    # Once this is hot, 3.13 puts a frame of its own under the constructor's.
    for _ in range(100):
        assert site(built().site).own == here()


def check_whose_files_are_whose():
    for file in ("<string>", "<ipython-input-3-ab>", "/tmp/ipykernel_7/12.py", "/me/torch/a.py"):
        assert site(through(file)(take)).own == (file, 2, "helper")
    for file in (
        "/usr/lib/python3/dist-packages/a.py",
        "/usr/lib64/python3.9/runpy.py",
        "<frozen importlib._bootstrap>",
        "<eval_with_key>.3",
        "/tmp/torchinductor_me/a.py",
        "/cache/ab/cab" + "x" * 49 + ".py",
        "/venv/bin/vllm",
    ):
        assert site(through(file)(take)).own == here(), file
    torch, vllm = through(PACKAGES + "torch/a.py"), through(PACKAGES + "vllm/a.py")
    assert with_no_user_frames(vllm, torch, take).own[0].endswith("vllm/a.py")
    assert with_no_user_frames(torch, take).own[0].endswith("torch/a.py")


def check_deep_stacks_and_long_names():
    deep, place = site(recursive(PACKAGES + "a.py")(500, take)), here()
    assert deep.own == deep.frames[-1] == place
    file, _, name = site(through("/" + "模" * 3000 + "/end.py", "é" * 200)(take)).own
    assert file.startswith("...模") and file.endswith("模/end.py") and len(file.encode()) < 160
    assert name == "..." + "é" * 46


def check_traits():
    module = PACKAGES + "torch/nn/modules/module.py"
    forward, step = through(module, "_call_impl"), through(PACKAGES + "torch/optim/adam.py", "step")
    for chain, traits in (
        ((forward, through("/me/model.py")), IN_MODEL),
        ((step,), IN_OPTIMIZER),
        ((step, forward), IN_MODEL),
        ((step, through("/me/a.py", "closure")), 0),
        ((through(module, "_apply"),), IN_LOADING),
        ((through(PACKAGES + "transformers/a.py", "from_pretrained"),), IN_LOADING),
        ((through("/me/a.py", "_call_impl"),), 0),
    ):
        assert site(chain[0](*chain[1:], take)).traits == traits
        assert chain[0](*chain[1:], probe.probe_in_model) == traits & IN_MODEL


def check_frameworks():
    assert probe.probe_loaded_framework() == 0
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
    assert site(library_named("xla_cuda_plugin.so").call_here(call)).framework == 0
    assert probe.probe_loaded_framework() == 0
    assert site(library_named("libc10_cuda.so").call_here(call)).framework == PYTORCH
    assert site(library_named("libcublas.so.12").call_here(call)).framework == 0
    assert probe.probe_loaded_framework() == PYTORCH


def check_a_full_table():
    numbers = [through(f"/full/{n}.py")(take) for n in range(1100)]
    assert max(numbers) == 1023 and numbers[-1] == 0
    assert through("/full/0.py")(take) == numbers[0]


for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
        print(name)

# The interpreter ends under threads that are still taking stacks.
for _ in range(4):
    threading.Thread(target=lambda: all(take() >= 0 for _ in iter(int, 1)), daemon=True).start()
