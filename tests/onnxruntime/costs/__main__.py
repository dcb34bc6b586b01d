"""What sessions cost, each scenario in a process of its own: `SCENARIO BUILD [ARGUMENT...]`.

It prints its figures as JSON.
"""

import ctypes
import json
import sys
from pathlib import Path
from typing import Any

import onnxruntime

from tests.bench.sessions.graphs import alternation
from tests.bench.sessions.resident import resident_bytes, restart_peak
from tests.models.provider import fused_nodes, import_package, open_session
from tests.onnx.support import draw


def memory(build: Path, small: str, large: str) -> dict[str, int]:
    """The small model brings in the driver."""
    devices = import_package(build).register()

    def use(session: Any) -> None:
        for rows in (2, 40):
            session.run(None, {"x": draw(rows, session.get_inputs()[0].shape[1])})

    use(open_session(devices, Path(small), {"chaining": "off"}))
    before = restart_peak()
    session = open_session(devices, Path(large), {"chaining": "off"})
    created = resident_bytes("VmRSS") - before
    restart_peak()
    use(session)
    peak = resident_bytes("VmHWM") - before
    second = open_session(devices, Path(large), {"chaining": "off"})
    use(second)
    return {"created": created, "peak": peak, "both": resident_bytes("VmRSS") - before}


def creation(build: Path, *sizes: str) -> list[dict[str, int]]:
    package = import_package(build)
    provider = ctypes.CDLL(package.get_library_path())
    path = str(build / "tests/onnxruntime/libcounting_provider.so")
    counter = ctypes.CDLL(path)
    for name, function in ("create", "CreateEpFactories"), ("release", "ReleaseEpFactory"):
        address = ctypes.cast(provider[function], ctypes.c_void_p).value
        ctypes.c_void_p.in_dll(counter, f"provider_{name}").value = address
    counts = (ctypes.c_long * 2).in_dll(counter, "counts")
    onnxruntime.register_execution_provider_library("counting", path)
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == package.get_ep_name()]
    results = []
    for size in map(int, sizes):
        counts[0] = counts[1] = 0
        before = resident_bytes("VmRSS")
        session = open_session(devices, alternation(size, defaults=True), {}, whole=False)
        figures = {"bytes": resident_bytes("VmRSS") - before, "fused": len(fused_nodes(session))}
        results.append(figures | {"whole_model": counts[0], "node": counts[1]})
    return results


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])))
