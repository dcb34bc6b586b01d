"""Each model of the zoo is one workload, within its kernel bound, and agrees with ONNX Runtime."""

import pytest

from .cases import Cache, exports_of
from .check import check
from .host import Host
from .zoo import MODELS

# A published file needs no PyTorch, so it is checked in every run.
EXPORTS = [
    pytest.param(
        export, id=export.name, marks=() if export.exporter == "published" else pytest.mark.slow
    )
    for model in MODELS.values()
    for export in exports_of(model)
]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("export", EXPORTS)
def test_model(host, export, precision):
    cache = Cache()
    case = cache.case(export, {"batch": 1})
    verdict = check(Host(host.path), cache, export, case, precision)
    assert not verdict.faults, verdict
