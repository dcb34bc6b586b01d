"""The provider in a program that has signal handlers of its own, or that forks."""

PRELUDE = """import os, signal, sys
import numpy as np
import onnxruntime_ep_clfuse as clfuse
from tests.models.provider import open_session

def open_digits():
    return open_session(clfuse.register(), "demo/digits.onnx", {})

def run(session):
    return session.run(None, {"image": np.ones((1, 1, 8, 8), np.float32)})[0]
"""

SIGNALS = """
numbers = [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGFPE]
seen = []
for number in numbers:
    signal.signal(number, lambda number, frame: seen.append(number))
run(open_digits())
for number in reversed(numbers):  # SIGHUP would have LLVM give them all back
    signal.raise_signal(number)
assert seen == numbers[::-1], seen
"""


def test_the_programs_signal_handlers_stay(python):
    python("-c", PRELUDE + SIGNALS)


# A child of the program's own ends whenever the setting is lifted, and must leave no zombie.
IGNORED_CHILDREN = """
import re, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

def is_ignored():
    mask = re.search(r"SigIgn:\\s*(\\w+)", Path("/proc/self/status").read_text())[1]
    return int(mask, 16) >> (signal.SIGCHLD - 1) & 1

signal.signal(signal.SIGCHLD, signal.SIG_IGN)
sessions, children = [open_digits(), open_digits()], []
with ThreadPoolExecutor() as pool:
    runs = [pool.submit(run, session) for session in sessions]
    while not all(each.done() for each in runs):
        if not children and not is_ignored():
            children.append(os.posix_spawnp("true", ["true"], os.environ))
        time.sleep(0.01)
assert np.array_equal(runs[0].result(), runs[1].result())
assert is_ignored()
assert not Path(f"/proc/{children[0]}").exists()
"""


def test_a_program_that_ignores_its_children_builds_kernels(python, tmp_path):
    python("-c", PRELUDE + IGNORED_CHILDREN, CLFUSE_CACHE_DIR="off", POCL_CACHE_DIR=tmp_path)


# The telemetry thread of ONNX Runtime 1.32 hangs the exit of any forked child, without clfuse too.
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": 1}

# The child ends as a program does, so it releases the session and runs the exit handlers.
FORK = """
session = open_digits()
expected = run(session)
if not os.fork():
    signal.alarm(60)
    for act in (open_digits, lambda: run(session)):
        try:
            act()
        except Exception as error:
            assert "spawn" in str(error), error
        else:
            sys.exit("it ran")
    del session
    sys.exit()
assert os.wait()[1] == 0
assert np.array_equal(run(session), expected)
"""


def test_a_forked_child_is_told_to_use_spawn_and_can_exit(python):
    python("-c", PRELUDE + FORK, **NO_TELEMETRY)


# All settings are the defaults, so the session has threads, and Python may retry on the CPU.
WORKER = """
import multiprocessing, time, onnxruntime as ort
options = ort.SessionOptions()
options.add_provider_for_devices(clfuse.register(), {})
session = ort.InferenceSession("demo/digits.onnx", options)
time.sleep(1)  # for those threads to fall asleep
worker = multiprocessing.get_context("fork").Process(target=run, args=[session], daemon=True)
worker.start()
worker.join(60)
assert worker.exitcode == 1
"""


def test_a_forked_worker_fails_at_once_on_its_parents_session(python):
    assert "start workers with spawn" in python("-c", PRELUDE + WORKER).stderr


FORK_FIRST = """
if not os.fork():
    signal.alarm(60)
    run(open_digits())
    sys.exit()
assert os.wait()[1] == 0
"""


def test_a_child_that_was_forked_before_registering_runs(python):
    python("-c", PRELUDE + FORK_FIRST, **NO_TELEMETRY)
