"""A share as a worker learns it, which may be in two parts, and the results that the driver is to get."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import groupby

from stream_logreg.cluster.results import BatchResult, Result, Sums
from stream_logreg.model.engine import Engine
from stream_logreg.model.state import BLOCK_RECORDS, RECENT_BLOCKS
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.records.batch import Batch

_RECENT, _LEAST_SUMMED = BLOCK_RECORDS * (RECENT_BLOCKS + 1), 1000  # records


@dataclass
class _Run:
    """Batches of one kind, until there are enough to be worth summing."""

    kind: tuple[int, str] | None  # their turn and origin, or None if the driver must see each record
    results: list[BatchResult] = field(default_factory=list)
    records: int = 0
    tallies: tuple[Table, Floats] | None = None  # the engine's sums and histogram, once it is long enough


class OpenShare:
    def __init__(self, batches: Generator[tuple[int, Batch]], engine: Engine, guarded: bool) -> None:
        self._batches, self._engine, self._guarded = batches, engine, guarded
        self._runs: list[_Run] = []
        self.is_first_pass = True

    def learn(self, records: float = math.inf) -> None:
        """Up to the end of the batch that makes so many."""
        for turn, batch in self._batches:
            if len(batch):
                self._learn_batch(batch, turn)
            if (records := records - len(batch)) <= 0:
                return

    def results(self) -> list[Result]:
        """The last records stay as they are, for the recent figures."""
        learned = 0
        for run in reversed(self._runs):
            if learned < _RECENT:
                run.tallies, learned = None, learned + sum(result.learned for result in run.results)
        results: list[Result] = []
        for kind, each in groupby(self._runs, lambda run: run.tallies and run.kind):
            runs = list(each)
            batches = [result for run in runs for result in run.results]
            results += [Sums.of(batches, [run.tallies for run in runs if run.tallies])] if kind else batches
        return results

    def close(self) -> None:
        self._batches.close()

    def _learn_batch(self, batch: Batch, turn: int) -> None:
        model, is_ordinary = self._engine.model, not (self._guarded or batch.pass_number or len(batch.rejected()))
        kind = (turn, batch.origin) if is_ordinary else None
        if not self._runs or self._runs[-1].kind != kind or self._runs[-1].tallies:
            self._runs.append(_Run(kind))
            model.lifetime[:], model.histogram[:] = 0, 0  # so that the engine tallies just this run
        run = self._runs[-1]
        run.results.append(BatchResult.of(batch, self._engine.learn(batch), turn, self._guarded))
        run.records += len(batch)
        if kind and run.records >= _LEAST_SUMMED:
            run.tallies = model.lifetime.copy(), model.histogram.copy()
        self.is_first_pass &= not batch.pass_number
