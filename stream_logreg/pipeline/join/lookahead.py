"""Holding a source's records back until the ones after them show whether their timestamps are right.

Positions travel with the batches, so what is held here is simply read again after a crash.
"""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stream_logreg.checkpoint.join import FOREVER
from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.pipeline.join import quiet
from stream_logreg.pipeline.join.clocks import TIMING, Clocks
from stream_logreg.pipeline.join.jumps import LOOKAHEAD, Limits
from stream_logreg.records.batch import Batch

_LIVE_LOOKAHEAD, _LAST_FEW = 2000, 100  # records
_DAY = 86_400_000
_MOST_BYTES = 512 << 20


class Judged(NamedTuple):
    """A batch, with its accepted records' rows and timings."""

    batch: Batch
    rows: Integers
    timings: Table

    @classmethod
    def empty(cls, caught_up: bool) -> Judged:
        return cls(Batch.empty(caught_up=caught_up), np.empty(0, np.int64), np.empty(0, TIMING))


class _Held(NamedTuple):
    batch: Batch
    rows: Integers  # those that are accepted
    came_at: float
    size: int


class Lookahead:
    def __init__(self, batches: Iterator[Batch], clocks: Clocks, wait: int, slack: int, live: bool) -> None:
        self._batches, self._clocks, self._wait, self._slack, self._live = batches, clocks, wait, slack, live
        self._held: deque[_Held] = deque()
        self._times: Integers = np.empty(0, np.int64)
        self._partitions: Integers = np.empty(0, np.int64)
        self._size, self._is_caught_up = 0, False
        self._end: BaseException | None = None
        self.heard_at = time.monotonic()

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def next(self) -> Judged | None:
        """None at the end."""
        has_read = False
        while not (self._held and (ready := self._first_if_ready())):
            if isinstance(self._end, StopIteration):
                return None
            if self._end:
                raise self._end
            if has_read and self._is_caught_up:
                return Judged.empty(caught_up=True)
            try:
                self._hold(next(self._batches))
            except (StopIteration, Refusal, OSError) as end:  # what came before a fault is still to be passed on
                self._end = end
            has_read = True
        return ready

    def _hold(self, batch: Batch) -> None:
        self._is_caught_up, last = batch.caught_up, self._held[-1].batch if self._held else None
        rows = batch.accepted()
        if len(batch):
            self.heard_at = time.monotonic()
            partitions = batch.envelopes.partitions[rows] if batch.envelopes else np.zeros_like(rows)
            self._clocks.widen(int(partitions.max(initial=0)) + 1)
            self._times = np.concatenate([self._times, batch.records["time"][rows]])
            self._partitions = np.concatenate([self._partitions, partitions])
        elif last is not None and batch.position(0) in ({}, last.position(len(last))) and not batch.save_now:
            return  # an idle source repeats itself
        self._held.append(_Held(batch, rows, time.monotonic(), batch.entries.nbytes + batch.data.nbytes))
        self._size += self._held[-1].size

    def _first_if_ready(self) -> Judged | None:
        """As much of the first batch as can be judged."""
        held = self._held[0]
        batch, rows = held.batch, held.rows
        offsets = batch.records["place"][rows] if batch.envelopes else np.zeros_like(rows)
        timings = self._clocks.advance(self._times, self._partitions, offsets, self._limits(held.came_at))
        self._times, self._partitions = self._times[len(timings) :], self._partitions[len(timings) :]
        if len(timings) == len(rows):
            self._size -= self._held.popleft().size
        elif stop := rows[len(timings)]:
            self._held[0] = held._replace(batch=batch.part(stop, len(batch)), rows=rows[len(timings) :] - stop)
            batch = batch.part(0, stop)
        else:
            return None
        return Judged(replace(batch, caught_up=self._is_caught_up and not self._held), rows[: len(timings)], timings)

    def _limits(self, came_at: float) -> Limits:
        is_final, now = self._end is not None or self._size > _MOST_BYTES, round(1000 * time.time())
        latest = now + (self._slack if self._live else _DAY)
        latest = FOREVER if self._clocks.latest > latest else latest
        return Limits(self._wait, self._slack, self._lookahead(came_at, now), is_final, latest)

    def _lookahead(self, came_at: float, now: int) -> int:
        """A live source is not waited on for long, and not at all once its stamps have reached the present."""
        if not (self._live and self._is_caught_up):
            return LOOKAHEAD
        is_present = (abs(self._times[-_LAST_FEW:] - now) < 1000 * quiet.QUIET_SECONDS).any()
        is_ripe = time.monotonic() > min(self.heard_at, came_at + quiet.QUIET_SECONDS) + quiet.QUIET_SECONDS
        return 0 if is_present or is_ripe else _LIVE_LOOKAHEAD
