"""Where the build finds ONNX Runtime's headers, and what it does without them."""

import hashlib
import re
import shutil
import sys
import tarfile

import pytest

from tests.conftest import ROOT

RELEASE = "onnxruntime-linux-x64-1.24.2"
PROVIDER = "adapters/onnxruntime/onnxruntime_ep_clfuse/libonnxruntime_ep_clfuse.so"


@pytest.fixture
def configure(execute, tmp_path):
    """Sets up a copy of the sources, without the machine's own libonnxruntime.pc."""
    left_out = shutil.ignore_patterns("packagecache", RELEASE)
    for name in ("abi", "base", "symbols", "opencl", "plugin", "host-stub", "adapters"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copytree(ROOT / "subprojects", tmp_path / "subprojects", ignore=left_out)
    for name in ("meson.build", "meson_options.txt"):
        shutil.copy(ROOT / name, tmp_path)

    def run(*options, status=0, version="1.0", include="/"):
        description = f"Name: onnxruntime\nDescription:\nVersion: {version}\nCflags: -I{include}\n"
        (tmp_path / "libonnxruntime.pc").write_text(description)
        command = ("meson", "setup", "build", "-Dtests=false", "--wrap-mode=nodownload", *options)
        return execute(*command, cwd=tmp_path, status=status, PKG_CONFIG_PATH=tmp_path).stdout

    return run


def compile_one_file(execute, tree):
    sources = execute("ninja", "-C", tree, "-t", "inputs", PROVIDER).stdout
    execute("ninja", "-C", tree, re.search(r"\S+ort\.c\.o", sources)[0])


def test_from_pkg_config(configure, execute, headers, tmp_path):
    configure(version="1.24.2", include=headers)
    compile_one_file(execute, tmp_path / "build")


def test_from_the_wrap(configure, execute, headers, tmp_path):
    """The archive is made here, in the release's layout, so its checksum is another."""
    archive = tmp_path / "subprojects/packagecache" / f"{RELEASE}.tgz"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:gz") as tar:
        for header in headers.glob("onnxruntime_*.h"):
            tar.add(header.resolve(), f"{RELEASE}/include/{header.name}")
    wrap = tmp_path / "subprojects/onnxruntime.wrap"
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    wrap.write_text(re.sub("(?<=source_hash = ).*", checksum, wrap.read_text()))
    configure("--wrap-mode=default")
    assert (tmp_path / "subprojects" / RELEASE / "include").is_dir()
    compile_one_file(execute, tmp_path / "build")


@pytest.mark.parametrize("is_genuine", [True, False])
def test_from_conda_forge(configure, execute, tmp_path, is_genuine):
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "subprojects/onnxruntime.wrap").unlink()
    script = tmp_path / "adapters/onnxruntime/fetch_headers.py"
    if not is_genuine:
        script.write_text(script.read_text().replace('SHA256 = "', 'SHA256 = "0'))
    log = configure("--wrap-mode=default", "-Donnxruntime=enabled", status=int(not is_genuine))
    assert ("wrong checksum" not in log) == is_genuine
    assert any((tmp_path / "build").rglob("onnxruntime_c_api.h")) == is_genuine
    if is_genuine:
        compile_one_file(execute, tmp_path / "build")


def test_a_plain_build_says_what_it_leaves_out(configure, tmp_path):
    assert "Left out: the ONNX Runtime provider needs onnxruntime_c_api.h" in configure()
    rules = (tmp_path / "build/build.ninja").read_text()
    assert "clfuse-host" in rules
    assert PROVIDER not in rules


def test_a_wheel_fails_and_says_how_to_get_them(configure):
    (line,) = re.findall("args.setup = .*", (ROOT / "pyproject.toml").read_text())
    log = configure(*re.findall('"(.*?)"', line), status=1)
    assert "pip: -Csetup-args=-Donnxruntime_include=DIR" in log


def test_old_headers_are_not_taken(configure, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/onnxruntime_c_api.h").write_text("#define ORT_API_VERSION 23\n")
    assert "from 1.24 or later" in configure(f"-Donnxruntime_include={tmp_path}/old")
