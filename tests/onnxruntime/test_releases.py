"""The oldest ONNX Runtime that the provider supports, and one before it.

The other tests run on whichever is installed, which for ./dev test is the newest.
"""

import pytest

OLDEST, TOO_OLD = "1.24.2", "1.23.2"


def test_sessions_work_on_the_oldest_release(python, release):
    path = [release(OLDEST)]
    version = python("-c", "import onnxruntime; print(onnxruntime.__version__)", path=path)
    assert version.stdout.strip() == OLDEST
    files = [f"tests/onnxruntime/test_{name}.py" for name in ("sessions", "weights", "limits")]
    result = python("-m", "pytest", "-q", *files, path=path)
    assert " passed" in result.stdout
    assert " skipped" not in result.stdout


@pytest.mark.parametrize(
    "call",
    ["clfuse.register()", "ort.register_execution_provider_library('', clfuse.get_library_path())"],
)
def test_an_older_release_is_told_so(python, release, call):
    program = f"import onnxruntime as ort, onnxruntime_ep_clfuse as clfuse; {call}"
    errors = python("-c", program, path=[release(TOO_OLD)], status=1).stderr
    assert f"clfuse needs ONNX Runtime 1.24 or later, and this is {TOO_OLD}" in errors


def test_a_missing_runtime_is_told_so(python):
    errors = python("-S", "-c", "import onnxruntime_ep_clfuse as c; c.register()", status=1).stderr
    assert "clfuse needs ONNX Runtime 1.24 or later: pip install onnxruntime" in errors
