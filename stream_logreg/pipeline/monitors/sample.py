"""An even sample of each class's records, of bounded size, from a stream of any length."""

import numpy as np

from stream_logreg.native.arrays import Floats
from stream_logreg.records.batch import ENTRY, Batch
from stream_logreg.records.packing import concatenate, pack

_MOST_RECORDS, _MOST_ENTRIES = 4000, 200_000  # of each class


class Sample:
    """In each record, `place` becomes its number in the stream, and `time` its number in its class."""

    def __init__(self) -> None:
        self.counts, self._strides = np.zeros(2, np.int64), np.ones(2, np.int64)
        self.is_whole = True  # it has been offered every record
        self._parts: list[Batch] = []
        self._log_odds: list[Floats] = []
        self._sizes = np.zeros((2, 2), np.int64)  # each class's records and entries

    def offer(self, batch: Batch, log_odds: Floats) -> None:
        if batch.entries.dtype != ENTRY:  # a worker keeps the features to itself
            self.is_whole = False
            return
        rows, before = batch.accepted(), self.counts.sum()
        labels, numbers = batch.records["label"][rows], np.empty(len(rows), np.int64)
        chosen = []
        for label in (0, 1):
            own = np.flatnonzero(labels == label)
            numbers[own] = self.counts[label] + np.arange(len(own))
            chosen.append(own[-self.counts[label] % self._strides[label] :: self._strides[label]])
            self.counts[label] += len(own)
        if len(kept := np.sort(np.concatenate(chosen))):
            part = pack(batch, rows[kept])
            part.records["place"], part.records["time"] = before + kept, numbers[kept]
            self._add(part, log_odds[rows[kept]])
        if (excess := (self._sizes / (_MOST_RECORDS, _MOST_ENTRIES)).max(axis=1)).max() > 1:
            self._strides <<= np.frexp(excess)[1] * (excess > 1)
            self._thin()

    def taken(self) -> tuple[Batch, Floats, Floats]:
        """The records in order, the log-odds that each had before it was learned, and how many it stands for."""
        batch = concatenate(self._parts) if self._parts else Batch.empty()
        weights = batch.records["weight"] * self._strides[batch.records["label"]]
        return batch, np.concatenate([np.zeros(0), *self._log_odds]), weights

    def _add(self, part: Batch, log_odds: Floats) -> None:
        self._parts.append(part)
        self._log_odds.append(log_odds)
        labels, lengths = part.records["label"], part.records["stop"] - part.records["first"]
        self._sizes += np.column_stack([np.bincount(labels, each, 2) for each in (None, lengths)]).astype(np.int64)

    def _thin(self) -> None:
        batch, log_odds, _ = self.taken()
        kept = np.flatnonzero(batch.records["time"] % self._strides[batch.records["label"]] == 0)
        self._parts, self._log_odds, self._sizes = [], [], np.zeros((2, 2), np.int64)
        self._add(pack(batch, kept), log_odds[kept])
