"""A child process that judges cases, so that a crash or a hang is one case's verdict.

It lives for many cases, to pay once for starting Python, ONNX Runtime and the driver.
"""

import multiprocessing
import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from .cases import Case
from .hosts import Backend, Verdict, describe_exit, judge

# Drivers keep the code of each program that they built.
CASES_IN_A_LIFE = 200


def serve(connection: Connection, backend: Backend) -> None:
    os.setpgid(0, 0)  # so that a hung clfuse-host is killed with this process
    with suppress(EOFError):
        while True:
            host, case = connection.recv()
            connection.send(judge(host, backend, case))


class Worker:
    def __init__(self, backend: Backend, timeout: float) -> None:
        self.backend = backend
        self.timeout = timeout
        self.child: tuple[BaseProcess, Connection] | None = None
        self.cases = 0

    def judge(self, host: str, case: Case) -> Verdict:
        process, connection = self.child = self.child or self._start()
        try:
            connection.send((host, case))
            answered = connection.poll(self.timeout)
            verdict = connection.recv() if answered else Verdict(f"hung for {self.timeout:g} s")
        except (EOFError, ConnectionError):
            process.join()
            verdict = Verdict(describe_exit(process.exitcode or 0))
        self.cases += 1
        # A wrong kernel may have written anywhere in the process.
        if verdict.fault or self.cases == CASES_IN_A_LIFE:
            self.close()
        return verdict

    def close(self) -> None:
        if self.child is None:
            return
        process, connection = self.child
        assert process.pid is not None
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()  # it may not have made its group yet
        process.join()
        connection.close()
        self.child, self.cases = None, 0

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=serve, args=(theirs, self.backend), daemon=True)
        process.start()
        theirs.close()
        return process, ours
