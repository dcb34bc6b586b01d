"""Runs a group of rows: everything is prepared in parallel, then timed one at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.models.cases import Cache, Case
from tests.models.check import assess, judge
from tests.models.host import Host
from tests.models.process import CORES

from .contestants import CONTESTANTS, Measure, Setting, enters
from .peers import AbsentError
from .profiles import Profiles
from .results import Result
from .rows import ModelRow, Row


@dataclass(frozen=True)
class Race:
    host: Host
    cache: Cache
    peers: Sequence[str]
    run: str
    profiles: Profiles | None = None

    def results(self, rows: Sequence[Row]) -> Iterator[Result]:
        """A row's contestants follow one another, so that drift cannot come between them."""
        with ExitStack() as cleanup:
            tuning_file = Path(cleanup.enter_context(TemporaryDirectory())) / "tuning.txt"
            setting = Setting(self.host, self.cache.threads, cleanup, tuning_file, self.profiles)
            with ThreadPoolExecutor(CORES) as pool:
                cases = {row.name: pool.submit(row.case, self.cache) for row in rows}
                prepared = {
                    (row.name, peer): pool.submit(
                        self._prepare, peer, row, cases[row.name], setting
                    )
                    for peer, contestant in CONTESTANTS.items()
                    for row in rows
                    if peer in self.peers and enters(contestant, row)
                }
            for row in rows:
                for peer in self.peers:
                    if future := prepared.get((row.name, peer)):
                        yield self._result(peer, row, cases[row.name], future)

    @staticmethod
    def _prepare(peer: str, row: Row, case: Future[Case], setting: Setting) -> Measure:
        return CONTESTANTS[peer].prepare(row, case.result(), setting)

    def _result(self, peer: str, row: Row, case: Future[Case], measure: Future[Measure]) -> Result:
        """Whatever goes wrong costs only this result."""
        result = partial(Result, row.name, peer, self.run)
        try:
            return result(**self._checked_figures(peer, row, case.result(), measure.result()))
        except AbsentError as error:
            return result(problem=f"absent: {error}")
        except Exception as error:
            return result(problem=f"failed: {error}")

    def _checked_figures(self, peer: str, row: Row, case: Case, measure: Measure) -> dict[str, Any]:
        figures, outputs = measure()
        precision = CONTESTANTS[peer].precision
        if isinstance(row, ModelRow):
            accuracy = assess(outputs, self.cache, row.export, case, precision)
        else:
            accuracy = judge(outputs, case, precision)
        if accuracy.faults:
            return {"problem": f"wrong: {'; '.join(accuracy.faults)} (error {accuracy.error:.1e})"}
        return {**figures, "error": accuracy.error, "traffic_bytes": case.traffic_bytes}
