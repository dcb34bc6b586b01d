"""Shares graphs out among workers, and finds which graph of a failing model is at fault."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from queue import SimpleQueue

from .cases import draw_model
from .hosts import Backend, Verdict
from .worker import Worker


@dataclass(frozen=True)
class Outcome:
    graphs: range  # those of one model
    verdicts: dict[str, Verdict]  # by host

    @property
    def faults(self) -> dict[str, str]:
        return {host: each.fault for host, each in self.verdicts.items() if each.fault}


@dataclass(frozen=True)
class Sweep:
    backend: Backend
    seed: int
    hosts: Sequence[str]
    timeout: float = 120
    alternate: bool = False  # each model goes through one host, by turns

    def run(
        self, graphs: range, jobs: int, join: int = 1, seconds: float = float("inf")
    ) -> Iterator[Outcome]:
        """Puts `join` graphs into each model, and starts none after `seconds`."""
        deadline = time.monotonic() + seconds
        workers = [Worker(self.backend, self.timeout) for _ in range(jobs)]
        idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in workers:
            idle.put(worker)

        def task(first: int) -> list[Outcome]:
            group = graphs[first : first + join]
            hosts = [self.hosts[first // join % len(self.hosts)]] if self.alternate else self.hosts
            worker = idle.get()
            try:
                return self._judge(worker, group, hosts) if time.monotonic() < deadline else []
            finally:
                idle.put(worker)

        pool = ThreadPoolExecutor(jobs)
        try:
            tasks = [pool.submit(task, first) for first in range(0, len(graphs), join)]
            for finished in as_completed(tasks):
                yield from finished.result()
        finally:
            pool.shutdown(cancel_futures=True)
            for worker in workers:
                worker.close()

    def _judge(self, worker: Worker, graphs: range, hosts: Sequence[str]) -> list[Outcome]:
        case = draw_model(self.seed, graphs)
        together = Outcome(graphs, {host: worker.judge(host, case) for host in hosts})
        if len(graphs) == 1 or not together.faults:
            return [together]
        alone = [each for i in graphs for each in self._judge(worker, range(i, i + 1), hosts)]
        return alone if any(each.faults for each in alone) else [together]
