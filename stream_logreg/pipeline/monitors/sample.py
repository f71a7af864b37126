"""An even sample of each class's records, of bounded size, from a stream of any length."""

import math

import numpy as np

from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.records.batch import Batch
from stream_logreg.records.packing import concatenate, pack

_MOST_RECORDS, _MOST_ENTRIES = 4000, 50_000  # of each class
_LEAST_LOOKS = 4  # batches that are looked at while the stream doubles
_MOST_PARTS = 64  # many small arrays that last would keep the gaps between them from being used again


class Sample:
    """In each record, `place` becomes its number in the stream, and `time` its number in its class."""

    def __init__(self) -> None:
        self._counts, self._strides = np.zeros(2, np.int64), np.ones(2, np.int64)
        self.is_whole = True  # it has been offered every record
        self._parts: list[Batch] = []
        self._log_odds: list[Floats] = []
        self._sizes = np.zeros((2, 2), np.int64)  # each class's records and entries
        self._batches, self._step = 0, 1  # one batch in `step` is looked at, and stands for the others

    def offer(self, batch: Batch, log_odds: Floats) -> None:
        if not batch.is_whole:  # a worker keeps the features to itself
            self.is_whole = False
            return
        self._batches += 1
        if not self._batches % self._step:
            self._take_from(batch, log_odds)
            if self._batches >= 2 * _LEAST_LOOKS * self._step and self._step < self._strides.min():
                self._step *= 2

    def taken(self) -> tuple[Batch, Floats, Floats]:
        """The records in order, the log-odds that each had before it was learned, and how many it stands for."""
        due = [np.flatnonzero(p.records["time"] % self._strides[p.records["label"]] == 0) for p in self._parts]
        batch = concatenate(list(map(pack, self._parts, due, strict=True))) if due else Batch.empty()
        weights = batch.records["weight"] * self._strides[batch.records["label"]]
        return batch, np.concatenate([np.zeros(0), *map(np.take, self._log_odds, due, strict=True)]), weights

    def _take_from(self, batch: Batch, log_odds: Floats) -> None:
        """Records that a longer stride passes over are only dropped later, many at once."""
        rows, places = np.empty(len(batch), np.int64), np.empty((len(batch), 2), np.int64)
        while True:
            counts, sizes = self._counts - self._counts % self._step, self._sizes.copy()
            count = _choose(batch.records, self._step, counts, self._strides, sizes, rows, places)
            excess = [max(records / _MOST_RECORDS, entries / _MOST_ENTRIES) for records, entries in sizes.tolist()]
            if max(excess) <= 1:
                break
            doublings = np.array([math.frexp(each)[1] * (each > 1) for each in excess])
            self._strides <<= doublings
            self._sizes >>= doublings[:, None]
        self._counts, self._sizes = counts, sizes
        if count:
            part = pack(batch, rows[:count])
            part.records["place"], part.records["time"] = places[:count].T
            self._parts.append(part)
            self._log_odds.append(log_odds[rows[:count]])
        if len(self._parts) > _MOST_PARTS:
            whole, log_odds, _ = self.taken()
            self._parts, self._log_odds = [whole], [log_odds]


@kernel
def _choose(
    records: Table, step: int, counts: Integers, strides: Integers, sizes: Integers, rows: Integers, places: Integers
) -> int:
    """Count each accepted record as `step`, and list those that are due. Steps and strides are powers of 2."""
    chosen = 0
    for row in range(len(records)):
        record = records[row]
        if record.cause:
            continue
        label = record.label
        counts[label] += step
        if not counts[label] & strides[label] - 1:
            rows[chosen], places[chosen, 0], places[chosen, 1] = row, counts[0] + counts[1], counts[label]
            sizes[label, 0] += 1
            sizes[label, 1] += record.stop - record.first
            chosen += 1
    return chosen
