"""What a compiler makes of a CPU's kernels for AVX-512, which this machine need not have."""

import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

from tests.onnx.support import draw, parse

CLANG = shutil.which("clang-14")
OPTIONS = "-x cl -cl-std=CL1.2 -target x86_64-linux-gnu -march=skylake-avx512 -O2 -w -S -o -"


@pytest.mark.skipif(not CLANG, reason="needs clang-14")
def test_sixteen_floats_take_one_register(host):
    text = "(float[64,64] x) => (y) { product = MatMul(x, weights) y = Add(product, x) }"
    onnx.save(parse(text, weights=draw(64, 64)), "model.onnx")
    host("plan", "model.onnx", "--option=schedule=cache", "--dump-kernels=kernels")
    (kernel,) = Path("kernels").glob("*contract*")
    if "float16" not in kernel.read_text().partition("void work_")[2]:
        pytest.skip("this device's vectors are too narrow")
    assert "zmm" in subprocess.check_output([CLANG, *OPTIONS.split(), kernel], text=True)
