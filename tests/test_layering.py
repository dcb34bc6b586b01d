"""The table of directories in docs/architecture.md, checked against the sources."""

import re
from pathlib import PurePosixPath

import pytest

from tests.conftest import ROOT

PUBLIC = "clfuse"
COMPILER = {PUBLIC, "opencl/kernel", "opencl/codegen", "opencl/tune"}
IMPORTER = {PUBLIC, "adapters/onnx", "adapters/onnx/graph"}
RUNNING = {PUBLIC, "adapters/session", "host-stub/tensors"}
HOST = RUNNING | {"host-stub/cli/output", "host-stub/cli/formats"}
# What each part may include, besides itself and these two.
COMMON = {"base", "clfuse/types.h"}
MAY_INCLUDE = {
    "base": set(),
    "abi/include": {PUBLIC},
    "abi": {PUBLIC},
    "opencl/kernel": set(),
    "opencl/codegen": {"opencl/kernel"},
    "opencl/tune": {"opencl/kernel"},
    "opencl/runtime": {"opencl/kernel", "CL"},
    "plugin": COMPILER,
    "plugin/backend": COMPILER | {"plugin", "opencl/runtime"},
    "adapters/session": {PUBLIC},
    "adapters/onnx/graph": set(),
    "adapters/onnx/lowering": {PUBLIC, "adapters/onnx/graph"},
    "adapters/onnx/operators": {PUBLIC, "adapters/onnx/lowering"},
    "adapters/onnx": {PUBLIC, "adapters/session", "adapters/onnx/graph", "adapters/onnx/operators"},
    "adapters/onnx/reader": IMPORTER,
    "adapters/onnxruntime": IMPORTER | {"adapters/session"},
    "host-stub/tensors": {PUBLIC, "adapters/session"},
    "host-stub/verify": RUNNING,
    "host-stub/cli/output": RUNNING,
    "host-stub/cli/formats": RUNNING | {"host-stub/cli/output"},
    "host-stub/cli/job": HOST | IMPORTER | {"adapters/onnx/reader"},
    "host-stub/cli/analysis": HOST | {"host-stub/cli/job"},
    "host-stub/cli/commands": HOST
    | {"host-stub/cli/job", "host-stub/cli/analysis", "host-stub/verify"},
    "host-stub/cli": HOST | {"host-stub/cli/commands"},
    "host-stub/reference": {PUBLIC},
}
PARTS = {*MAY_INCLUDE, *COMMON, PUBLIC, "CL", "tests"}

SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for top in {part.split("/")[0] for part in MAY_INCLUDE}
    for path in (ROOT / top).rglob("*.[ch]")
}


def part_of(path):
    """The innermost part that holds the path, or None for a system's header."""
    path = PurePosixPath(path)
    return next((str(each) for each in (path, *path.parents) if str(each) in PARTS), None)


def found_from(path, header):
    """The compiler looks beside the including file first."""
    beside = str(PurePosixPath(path).parent / header)
    return beside if beside in SOURCES else header


def forbidden_includes(path, text):
    own = part_of(path)
    allowed = {own, None, *COMMON, *MAY_INCLUDE[own]}
    headers = re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE)
    return [
        header
        for header in headers
        if ".." in header or part_of(found_from(path, header)) not in allowed
    ]


def files_that_use(names):
    """Outside strings and comments."""
    prose = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
    return {path for path, text in SOURCES.items() if re.search(names, prose.sub("", text))}


def test_includes_run_one_way():
    assert {part_of(path) for path in SOURCES} == set(MAY_INCLUDE)
    found = {path: forbidden_includes(path, text) for path, text in SOURCES.items()}
    assert {path: headers for path, headers in found.items() if headers} == {}


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("opencl/codegen/map.c", "clfuse/layers.h"),
        ("plugin/passes/fuse.c", "opencl/runtime/device.h"),
        ("plugin/passes/fuse.c", "plugin/backend/backend.h"),
        ("plugin/plan.c", "backend/backend.h"),
        ("plugin/backend/queue.c", "CL/cl.h"),
        ("adapters/onnx/lower.c", "adapters/onnx/reader/source.h"),
        ("host-stub/cli/main.c", "host-stub/reference/reference.h"),
        ("host-stub/cli/main.c", "../../plugin/plan.h"),
    ],
)
def test_a_wrong_include_is_seen(path, header):
    assert forbidden_includes(path, f'#include "{header}"\n') == [header]


def test_only_the_runtime_calls_opencl():
    assert set(map(part_of, files_that_use(r"\bcl[A-Z]"))) == {"opencl/runtime"}


def test_of_the_compiler_only_the_lowering_knows_layers():
    """All of it can see their header, which comes with that of tensors."""
    users = files_that_use(r"\b(CLF_LAYER_|clf_layer|clf_\w*descriptor)")
    directories = {str(PurePosixPath(path).parent) for path in users if part_of(path) == "plugin"}
    assert directories == {"plugin/lower"}
