"""Small blocks: what the caches keep, and calls that interrupt the allocator."""

import pytest
from support import scenarios


@pytest.mark.parametrize("scenario", scenarios("host_small.c"))
def test_small_blocks(memweir, paths, scenario):
    assert memweir(paths.programs / "host_small", scenario).stderr == ""
