"""malloc keeps glibc's contract. glibc itself runs each program first."""

import re
from xml.etree import ElementTree

import pytest
from support import same_with_memweir, scenarios


@pytest.mark.parametrize("scenario", [s for s in scenarios("host_contract.c") if s != "reports"])
def test_a_corner_is_as_with_glibc(run, paths, scenario):
    same_with_memweir(run, paths, paths.programs / "host_contract", scenario)


@pytest.mark.parametrize("with_memweir", [False, True])
def test_malloc_stats_and_malloc_info_show_a_large_block(run, paths, with_memweir):
    launcher = [paths.launcher] if with_memweir else []
    result = run(*launcher, paths.programs / "host_contract", "reports")

    def shows_the_block(numbers):
        return any(48 << 20 <= int(number) < 64 << 20 for number in numbers)

    assert shows_the_block(re.findall(r"\d+", result.stderr))
    document = ElementTree.fromstring(result.stdout)
    assert document.tag == "malloc"
    assert shows_the_block(element.get("size", 0) for element in document.iter())
