"""memweir doctor on NVIDIA's own driver library, with no device."""

import json

from test_real_driver import no_device  # noqa: F401


def test_every_route_leads_to_memweir(clients, paths, no_device):  # noqa: F811
    command = [paths.launcher, "doctor", "--json"]
    exam = json.loads(clients.run(command, memweir=False, env=no_device).stdout)
    (arena,) = (check for check in exam["checks"] if check["topic"] == "arena")

    assert exam["driver"]["state"] in ("no_device", "hidden")
    assert exam["driver"]["cuda_version"] >= 12000
    assert arena["finding"].endswith("symbol, dlsym, cuGetProcAddress, cuGetProcAddress_v2.")
