"""What the shared object needs and exports, and its view of the driver's ABI."""

import json
import re
from pathlib import Path

import pytest
from support import peer

# The calls that allocate, free, copy or capture, and why memweir need not see some of them.
MATTERS = re.compile(
    "Alloc|Free|[Cc]py|Memset|Captur|ArrayCreate|ArrayDestroy|cuMem(Create|Release)"
)
UNHOOKED = {
    "cuMemcpy(HtoA|AtoH|AtoA)(Async)?": "an array is never cached",
    "cuGraph.*Mem.*Node.*": "a node does nothing until cuGraphLaunch, which links every context",
    "cuStreamEndCaptureToCig": "its beginning has stopped the cache for good",
    "cuMemAddressFree": "the addresses of a program's own mappings are not counted",
    "cuMemGetAllocation.*|cuStreamGetCaptureInfo|cuStreamIsCapturing": "it only asks",
    "cuStreamUpdateCaptureDependencies": "it neither begins nor ends a capture",
    "cuThreadExchangeStreamCaptureMode": "under any capture, every call is the driver's",
    "cuTensorMapSetAllocationClass": "it edits a description in host memory",
}
UCX_PATCHES = [
    "cuMemAlloc_v2",
    "cuMemAllocPitch_v2",
    "cuMemAllocManaged",
    "cuMemAllocAsync",
    "cuMemFree_v2",
    "cuMemAllocFromPoolAsync",
    "cuMemFreeHost",
    "cuMemFreeAsync",
    "cuMemMap",
    "cuMemUnmap",
    "cuModuleGetGlobal_v2",
    "cuLibraryGetGlobal",
]


@pytest.fixture(scope="module")
def entries(paths):
    """Rows of (symbol, base, since, arity) for each hooked entry point."""
    table = (paths.root / "src/gpu/driver/entries.h").read_text()
    rows = re.findall(r"^MW_(?:TYPED|WORDS)\((\w+), (\w+), (\d+), (\d+)", table, re.M)
    return [(symbol, base, int(since), int(arity)) for symbol, base, since, arity in rows]


@pytest.fixture(scope="module")
def cuda_include(paths):
    options = json.loads((paths.build / "meson-info/intro-buildoptions.json").read_text())
    return Path(next(row["value"] for row in options if row["name"] == "test_cuda_include"))


def test_it_needs_only_glibc(run, paths):
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", run("readelf", "-d", paths.library).stdout)
    assert "libc" in needed
    others = set(needed) - {"libc", "libm", "libdl", "libpthread", "librt"}
    assert all(name.startswith("ld-linux") for name in others)


def test_it_exports_exactly_its_list(run, paths, entries):
    script = (paths.root / "src/interpose/exports.map").read_text()
    listed = set(re.findall(r"(\w+);", script)) | {row[0] for row in entries}
    table = run("nm", "-D", "--defined-only", paths.library).stdout
    assert {line.split()[-1] for line in table.splitlines()} == listed


def test_jemalloc_maps_memory_only_through_memweir(run, paths):
    imported = run("nm", "--undefined-only", paths.build / "src/libjemalloc_renamed.a").stdout
    assert " mw_je_mmap" in imported
    assert re.findall(r" _*(?:mmap|munmap|mremap|madvise|sbrk)\w*", imported) == []


def test_it_lets_no_search_path_beat_the_users(run, paths):
    assert "(RPATH)" not in run("readelf", "-d", paths.library).stdout


def test_it_calls_no_stdio(run, paths):
    objects = [*paths.build.glob("src/libmemweir.so.p/*.o"), *paths.build.glob("src/*.a")]
    imported = run("nm", "-A", "--undefined-only", *objects).stdout
    callers = re.findall(
        r"(\w+)\.c?\.?o: +U (?:__)?(?:v?[fs]?n?printf|fputs|fwrite|fopen)", imported
    )
    # malloc_stats and malloc_info exist to print.
    assert set(callers) == {"interpose_mallinfo"}


@pytest.fixture(scope="module")
def header():
    return (peer("newest-cuda-headers") / "cudaTypedefs.h").read_text()


def test_every_call_that_matters_is_hooked_or_has_a_reason_not_to_be(entries, header):
    names = {name for name in re.findall(r"\*PFN_(\w+?)_v\d+", header) if MATTERS.search(name)}
    unhooked = names - {row[1] for row in entries}

    assert {n for n in unhooked if not any(re.fullmatch(rule, n) for rule in UNHOOKED)} == set()
    assert [rule for rule in UNHOOKED if not any(re.fullmatch(rule, n) for n in unhooked)] == []


def test_each_hook_begins_with_instructions_that_ucx_can_move(run, paths, entries):
    code = run("objdump", "-d", "--no-show-raw-insn", paths.library).stdout

    assert set(UCX_PATCHES) <= {row[0] for row in entries}
    for name in UCX_PATCHES:
        assert re.search(rf"<{name}>:\n(.*\tmov\s+(\$0x0,%eax|w9, #0x0).*\n){{3}}", code), name


def test_every_later_form_of_a_hooked_call_is_known(entries, header):
    for base in {row[1] for row in entries}:
        ours = {
            (since, "_pt" in symbol, arity)
            for symbol, name, since, arity in entries
            if name == base
        }
        pattern = rf"\*PFN_{base}_v(\d+)(_pt..)?\)\s*\((.*?)\);"
        theirs = {
            (int(since), bool(suffix), 0 if words in ("", "void") else words.count(",") + 1)
            for since, suffix, words in re.findall(pattern, header, re.S)
        }
        assert ours == {form for form in theirs if min(ours)[0] <= form[0]}, base


def test_constants_and_layouts_match_cuda_h(run, paths, cuda_include):
    abi = (paths.root / "src/gpu/driver/abi.h").read_text()
    ours = dict(re.findall(r"^ +(\w+) = (\d+),", abi, re.M))
    facts = {name: value for name, value in ours.items() if name.startswith("CU")}
    for kind, shape in ("MEMCPY2D", "2D"), ("MEMCPY3D", "3D"), ("MEMCPY3D_PEER", "3D"):
        facts[f"offsetof(CUDA_{kind}, srcDevice)"] = ours[f"MW_COPY_{shape}_SOURCE"]
        facts[f"offsetof(CUDA_{kind}, dstDevice)"] = ours[f"MW_COPY_{shape}_DESTINATION"]
    facts |= {"offsetof(CUmemAllocationProp, location)": 8, "sizeof(CUmemAllocationProp)": 32}
    source = "#include <stddef.h>\n#include <cuda.h>\n" + "".join(
        f'_Static_assert({name} == {value}, "{name}");\n' for name, value in facts.items()
    )
    run("cc", "-fsyntax-only", "-I", cuda_include, "-xc", "-", input=source)
