"""The plugin is one file to copy, and only it links OpenCL."""

import re
import subprocess
from pathlib import Path

from tests.conftest import ROOT

PLUGIN = "plugin/clfuse_opencl_backend.so"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def needed_libraries(binary: Path) -> set[str]:
    return set(re.findall(r"NEEDED\s+lib(\S+?)\.so", output_of("objdump", "-p", binary)))


def test_plugin_exports_one_symbol(build):
    symbols = output_of("nm", "--dynamic", "--defined-only", build / PLUGIN)
    assert [line.split()[-1] for line in symbols.splitlines()] == ["clf_backend_entry"]


def test_plugin_needs_only_the_c_library_and_the_loader(build):
    assert needed_libraries(build / PLUGIN) - {"c", "m", "dl", "pthread"} == {"OpenCL"}


def test_hosts_do_not_link_opencl(build):
    for binary in ("host-stub/clfuse-host", "abi/libclfuse.so"):
        needed = needed_libraries(build / binary)
        assert "c" in needed
        assert "OpenCL" not in needed


def test_the_fault_layer_can_fail_every_call_of_the_plugin(build):
    imported = set(re.findall(r"U (cl\w+)@", output_of("nm", "--dynamic", build / PLUGIN)))
    calls = {name for name in imported if re.match("cl(?!Release)[A-Z]", name)}
    source = (ROOT / "tests/faults/layer/failing.c").read_text()
    assert calls == set(re.findall(r"X\((cl\w+),", source)) | {"clFinish"}
