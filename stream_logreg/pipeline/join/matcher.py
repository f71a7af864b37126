"""The join's rules: which events are admitted, which label each takes, and what is forgotten."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from stream_logreg.native.arrays import Integers, Table
from stream_logreg.pipeline.join.feed import Arrivals
from stream_logreg.pipeline.join.labels import LATE_WAITS, NO_MATCH, HeldLabels
from stream_logreg.pipeline.join.state import JoinState
from stream_logreg.pipeline.join.waiting import Segment
from stream_logreg.records.batch import UNLABELLED, Batch

log = logging.getLogger("stream_logreg")

_MOST_SEEN = 8_000_000


class Matcher:
    """An event's label depends only on the two sources' records, and not on how far either was read when."""

    def __init__(self, state: JoinState, wait: int) -> None:
        self.state, self._wait = state, wait
        self._labels = HeldLabels(state.labels, wait)
        self._warned: set[str] = set()

    def add_events(self, batch: Batch, new: Arrivals) -> None:
        state = self.state
        straggling = new.times < np.maximum(new.clocks - self._wait, state.horizon)
        if straggling.any():
            where = batch.where(new.rows[straggling.argmax()])
            self._warn("Events over a wait out of time order are skipped, as at %s. Sort them, or wait longer.", where)
            new = Arrivals(*(column[~straggling] for column in new))
        if len(new.rows):
            waiting = state.waiting.adding(Segment.of(batch, new.rows, new.ids, new.times))
            state = replace(state, waiting=waiting, seen=[*state.seen, (new.ids, new.times)])
        self.state = _counting(state, stragglers=int(straggling.sum()))

    def add_labels(self, batch: Batch, new: Arrivals) -> None:
        if (behind := new.times < new.clocks - self._wait // 10).any():
            where = batch.where(new.rows[behind.argmax()])
            self._warn("Labels are out of time order, as at %s, so some may count as late. Sort them by time.", where)
        values = batch.records["label"][new.rows]
        self._labels.add(new.ids, new.times, new.clocks, np.where(values == UNLABELLED, 1, values))
        self.state = replace(self.state, labels=self._labels.rows)

    def skip(self, before: int) -> None:
        waiting = self.state.waiting
        if waiting.oldest < before:
            counts = waiting.counts_before(before)
            self.state = _counting(replace(self.state, waiting=waiting.without(counts)), skipped=int(counts.sum()))

    def release(self, before: int) -> Iterator[tuple[Batch, Callable[[int], JoinState]]]:
        """Labelled events, each batch with the state after any number of them."""
        start = self.state
        if start.waiting.oldest >= before:
            return
        for run, gone, owners in start.waiting.due(before):
            batch, values = run.as_batch(), self._labels.values_for(run.ids, run.times)
            batch.records["label"] = np.maximum(values, 0)
            state_after = partial(_after, replace(self.state, waiting=start.waiting), gone, owners, values)
            self.state = state_after(len(batch))
            yield batch, state_after

    def settle(self, events_covered: int, labels_covered: int) -> None:
        """Count the labels whose fate is known, and forget what can no longer matter."""
        state = self.state
        horizon = max(state.horizon, min(state.waiting.oldest, events_covered - self._wait))
        counts = self._labels.settle(state.seen, horizon)
        seen = []
        if state.seen:
            ids, times = (np.concatenate(column)[-_MOST_SEEN:] for column in zip(*state.seen, strict=True))
            recent = times >= labels_covered - LATE_WAITS * self._wait
            seen = [(ids[recent], times[recent])]
        self.state = _counting(replace(state, labels=self._labels.rows, seen=seen, horizon=horizon), **counts)

    def _warn(self, message: str, where: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message, where)


def _after(state: JoinState, gone: Integers, owners: Integers, values: Table, count: int) -> JoinState:
    waiting = state.waiting.without(gone + np.bincount(owners[:count], minlength=len(gone)))
    negatives = int(np.count_nonzero(values[:count] == NO_MATCH))
    return _counting(replace(state, waiting=waiting), matched=int(count) - negatives, negatives=negatives)


def _counting(state: JoinState, **more: int) -> JoinState:
    sums = {name: getattr(state.counts, name) + count for name, count in more.items()}
    return replace(state, counts=replace(state.counts, **sums, pending=state.waiting.count))
