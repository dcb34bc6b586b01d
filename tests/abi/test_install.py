"""An install serves the host and the plugin of examples/, built outside the tree."""

import os
import shlex
import shutil
import subprocess

import pytest

from tests.conftest import ROOT

UNSET = ("CLFUSE_PLUGIN_PATH", "LD_LIBRARY_PATH", "DESTDIR")


def run(*command, cwd=None, **variables):
    environment = {key: value for key, value in os.environ.items() if key not in UNSET}
    result = subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout


def save_examples(directory):
    for name in ("host.c", "tiny.c"):
        shutil.copy(ROOT / "examples" / name, directory)


def check_install(prefix, work):
    (package,) = prefix.rglob("clfuse.pc")
    flags = shlex.split(
        run("pkg-config", "--cflags", "--libs", "clfuse", PKG_CONFIG_PATH=package.parent)
    )
    (work / "plugins").mkdir(parents=True)
    save_examples(work)
    compiler = ["cc", "-Wall", "-Werror"]
    run(*compiler, "host.c", *flags, "-o", "host", cwd=work)
    as_plugin = ["-shared", "-fPIC", "-fvisibility=hidden", "-o", "plugins/example_tiny_backend.so"]
    run(*compiler, "tiny.c", *flags, *as_plugin, cwd=work)

    for backend in ("ClFuse", "CpuRef"):
        assert run("./host", backend, cwd=work) == "0 2 0 4\n"
    assert run("./host", "Tiny", cwd=work, CLFUSE_PLUGIN_PATH="plugins") == "0 2 0 4\n"

    listing = run(prefix / "bin/clfuse-host", "backends", cwd=work)
    for plugin in ("clfuse_opencl_backend.so", "clfuse_reference_backend.so"):
        (installed,) = prefix.rglob(plugin)
        assert str(installed.resolve()) in listing


def test_a_moved_install_works(build, tmp_path):
    run("meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path / "moved")
    (program,) = (tmp_path / "moved").rglob("bin/clfuse-host")
    check_install(program.parent.parent, tmp_path / "work")


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["clone", "archive"])
def test_the_last_commit_installs_to_a_fresh_prefix(origin, tmp_path):
    source, build, prefix = tmp_path / "clone", tmp_path / "build", tmp_path / "prefix"
    run("git", "clone", ROOT, source)
    if origin == "archive":
        run("meson", "setup", "-Dtests=false", tmp_path / "dist", source)
        run("meson", "dist", "-C", tmp_path / "dist", "--no-tests", "--formats", "gztar")
        run("tar", "-xf", *(tmp_path / "dist/meson-dist").glob("*.tar.gz"), cwd=tmp_path)
        (source,) = tmp_path.glob("clfuse-*")
    run("meson", "setup", "-Dtests=false", "--prefix", prefix, build, source)
    run("meson", "install", "-C", build)
    run("rm", "-r", build)
    check_install(prefix, tmp_path / "work")
