"""What the binaries export, import and hold, since they live in other people's processes."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT

PLUGIN = "plugin/clfuse_opencl_backend.so"
GUESTS = [PLUGIN, "host-stub/reference/clfuse_reference_backend.so", "abi/libclfuse.so"]
HOST = "host-stub/clfuse-host"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def needed_libraries(binary: Path) -> set[str]:
    return set(re.findall(r"NEEDED\s+lib(\S+?)\.so", output_of("objdump", "-p", binary)))


def imports(*binaries: Path) -> set[str]:
    """Without what a fortified or a large-file build adds to their names."""
    return set(re.findall(r" U _*(\w+?)(?:_chk|64)?\b", output_of("nm", *binaries)))


def variables(binary: Path) -> set[str]:
    """Those that can be written, but for the toolchain's own."""
    symbols = output_of("objdump", "--syms", binary)
    return set(re.findall(r" \.t?(?:data|bss)\t.* ([a-z]\S*)", symbols)) - {"completed.0"}


def test_plugin_exports_one_symbol(build):
    symbols = output_of("nm", "--dynamic", "--defined-only", build / PLUGIN)
    assert [line.split()[-1] for line in symbols.splitlines()] == ["clf_backend_entry"]


def test_plugin_needs_only_the_c_library_and_the_loader(build):
    assert needed_libraries(build / PLUGIN) - {"c", "m", "dl", "pthread"} == {"OpenCL"}


def test_hosts_do_not_link_opencl(build):
    for binary in (HOST, "abi/libclfuse.so"):
        needed = needed_libraries(build / binary)
        assert "c" in needed
        assert "OpenCL" not in needed


@pytest.mark.parametrize("guest", GUESTS)
def test_a_guest_never_prints_exits_or_aborts(build, guest):
    printing = {"printf", "vprintf", "puts", "putchar", "perror", "stdout", "stderr"}
    forbidden = printing | {"exit", "abort", "assert_fail", "raise", "signal", "setlocale"}
    assert not forbidden & imports(build / guest)
    assert forbidden & imports(build / HOST)


@pytest.mark.parametrize("guest", GUESTS)
def test_a_guest_has_no_global_state(build, guest):
    """But for what the process itself has only one of: its forks, SIGCHLD and compute units."""
    allowed = {"watches_forks", "was_forked", "children", "claims"} if guest == PLUGIN else set()
    assert variables(build / guest) == allowed
    assert variables(build / HOST)


def test_the_compiler_reads_no_file_clock_or_variable(build):
    objects = [*build.glob("plugin/*compiler.a.p/*.o"), *build.glob("opencl/*codegen.a.p/*.o")]
    outside = {"getenv", "secure_getenv", "open", "fopen", "now_seconds", "clock_gettime", "rand"}
    (tuning_file,) = [path for path in objects if path.name == "tune_results.c.o"]
    assert not outside & imports(*set(objects) - {tuning_file})
    assert outside & imports(tuning_file)


def test_the_fault_layer_can_fail_every_call_of_the_plugin(build):
    imported = set(re.findall(r"U (cl\w+)@", output_of("nm", "--dynamic", build / PLUGIN)))
    calls = {name for name in imported if re.match("cl(?!Release)[A-Z]", name)}
    source = (ROOT / "tests/faults/layer/failing.c").read_text()
    assert calls == set(re.findall(r"X\((cl\w+),", source)) | {"clFinish"}
