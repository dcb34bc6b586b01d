"""The public headers and the symbols that libclfuse and the plugins export."""

import re
import subprocess

import pytest

from tests.conftest import ROOT

INCLUDE = ROOT / "abi/include"
HEADERS = sorted(path.name for path in (INCLUDE / "clfuse").glob("*.h"))
PLUGINS = ["plugin/clfuse_opencl_backend.so", "host-stub/reference/clfuse_reference_backend.so"]


def check_compiles(source, compiler, *flags):
    command = [compiler, *flags, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    result = subprocess.run(
        [*command, "-I", INCLUDE, "-"], input=source, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def exported_symbols(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r"^\w+ [^A] (\w+)", listing, flags=re.MULTILINE))  # A is a version


def declarations():
    text = "".join((INCLUDE / "clfuse" / header).read_text() for header in HEADERS)
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


@pytest.mark.parametrize("header", HEADERS)
def test_a_header_compiles_alone(header):
    source = f"#include <clfuse/{header}>\n"
    check_compiles(source, "cc", "-xc", "-std=c99")
    check_compiles(source, "c++", "-xc++", "-std=c++11")


def test_libclfuse_exports_what_its_headers_declare(build):
    declared = set(re.findall(r"^CLF_API [^(]*?(\w+)\(", declarations(), flags=re.MULTILINE))
    assert exported_symbols(build / "abi/libclfuse.so") == declared - {"clf_backend_entry"}


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_is_one_file_with_one_symbol(build, plugin):
    assert exported_symbols(build / plugin) == {"clf_backend_entry"}
    dynamic = subprocess.check_output(["readelf", "-d", build / plugin], text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[lib(\w+)\.so", dynamic))
    assert "c" in needed
    assert needed <= {"c", "m", "dl", "pthread", "OpenCL", "asan", "ubsan", "tsan"}
    assert "NODELETE" in dynamic


def test_the_layer_table_lists_every_type():
    types = re.findall(r"CLF_LAYER_(\w+) =", declarations())
    table = (ROOT / "docs/layers.md").read_text().split("\n## ")[0]
    rows = re.findall(r"^\| (\w+) \|", table, flags=re.MULTILINE)[1:]
    assert [row.upper() for row in rows] == [name.replace("_", "") for name in types]
