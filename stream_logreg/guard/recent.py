"""The latest records of a live source, so that the model can be made again as it was just before a fault.

The last healthy save may be much earlier, and a pipe can't be read again.
"""

import time
from collections import Counter, deque
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.model.engine import Engine
from stream_logreg.model.state import ModelState
from stream_logreg.records import causes
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import move

_RECORDS_KEPT, _MOST_BYTES = 30_000, 192 << 20  # the guard finds most faults well within so many records
_STRETCHES = 3
_SECONDS_PER_FEATURE = 2e-6  # between copies of the model, so that they take a small share of the time
_TICK = 0.002  # seconds, which tell two checkpoints' names apart


class _Step(NamedTuple):
    before: Checkpoint  # but for its model
    batch: Batch
    learned_at: float


@dataclass
class _Stretch:
    model: ModelState  # at its start
    steps: list[_Step] = field(default_factory=list)
    size: int = 0  # of its batches, in bytes


class RecentRecords:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._before = checkpoint, _snapshot(checkpoint)
        self._stretches = deque[_Stretch]()
        self._begin_stretch()

    def note(self, batch: Batch) -> None:
        """One that has just been learned."""
        stretches = self._stretches
        if not batch.is_whole:  # workers learned it
            stretches.clear()
        elif stretches and len(batch):
            self._add(stretches[-1], batch)
        elif not stretches and batch.caught_up and self._may_copy():
            self._begin_stretch()
        self.mark()

    def _add(self, last: _Stretch, batch: Batch) -> None:
        if not last.steps or last.steps[-1].batch.data is not batch.data:
            last.size += batch.records.nbytes + batch.entries.nbytes + batch.data.nbytes
        last.steps.append(_Step(self._before, batch, time.time()))
        is_full = last.size >= _MOST_BYTES / _STRETCHES
        is_long = self._checkpoint.model.learned - last.model.learned >= _RECORDS_KEPT
        if ((is_full or is_long) and self._may_copy()) or (is_full and not self._checkpoint.positions):
            self._begin_stretch()
        elif is_full:  # a large model is racing through a backlog, which can be read again
            self._stretches.clear()

    def _may_copy(self) -> bool:
        return time.monotonic() >= self._copied_at + _SECONDS_PER_FEATURE * self._checkpoint.model.size

    def _begin_stretch(self) -> None:
        self._stretches.append(_Stretch(self._checkpoint.model.copy()))
        self._copied_at = time.monotonic()

    def mark(self) -> None:
        """The next batch goes on from the checkpoint as it is now."""
        self._before = _snapshot(self._checkpoint)

    def forget_old(self) -> None:
        stretches, learned = self._stretches, self._checkpoint.model.learned
        while len(stretches) > 1 and (
            learned - stretches[1].model.learned >= _RECORDS_KEPT or sum(each.size for each in stretches) > _MOST_BYTES
        ):
            stretches.popleft()

    def rebuilt(self, learned: int) -> Checkpoint | None:
        """As if it had been saved with so many records, unless those are no longer held."""
        stretch = next((each for each in reversed(self._stretches) if each.model.learned < learned), None)
        if not stretch:
            return None
        engine = Engine(stretch.model.copy(), self._checkpoint.settings)
        for before, batch, learned_at in stretch.steps:
            rows, wanted = batch.accepted(), learned - engine.model.learned
            if len(rows) < wanted:
                engine.learn(batch)
                continue
            engine.learn(part := batch.part(0, rows[wanted - 1] + 1))
            return _after(replace(_snapshot(before), model=engine.model), part, learned_at)
        return None


def _snapshot(checkpoint: Checkpoint) -> Checkpoint:
    """Of its positions and counts."""
    other = copy(checkpoint)
    other.positions = dict(checkpoint.positions)
    return other


def _after(checkpoint: Checkpoint, batch: Batch, learned_at: float) -> Checkpoint:
    counts, rejects = batch.counts, batch.records["cause"][batch.rejected()].tolist()
    move(checkpoint.positions, batch.position(len(batch)))
    return replace(
        checkpoint,
        rejects=dict(Counter(checkpoint.rejects) + Counter(causes.NAMES[cause] for cause in rejects)),
        repeats=checkpoint.repeats + counts.repeats,
        zero_weight=checkpoint.zero_weight + counts.zero_weight,
        filtered=checkpoint.filtered + counts.filtered,
        saved_at=max(learned_at, (checkpoint.saved_at or 0) + _TICK),
        rank=max(learned_at, checkpoint.rank + _TICK / 4),
    )
