"""The events that wait, in segments that never change, so that any moment's state is cheap to keep."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from stream_logreg.checkpoint.join import FOREVER, StoredBatch, StoredSegment
from stream_logreg.native.arrays import Integers, Table, as_blocks
from stream_logreg.records.batch import Batch, Envelopes, FieldNames
from stream_logreg.records.packing import concatenate, pack

_SMALL = 1024  # records, below which segments are joined
_AT_ONCE = 32_768
# A segment's events, the records and bytes that its batch holds, and its first and last times.
_FACTS = np.dtype([(name, "i8") for name in ("count", "held", "size", "oldest", "newest")])


@dataclass(frozen=True)
class Segment:
    """Some of a batch's records, by time and then by arrival."""

    batch: Batch
    rows: Integers
    ids: Integers
    times: Integers

    @classmethod
    def of(cls, batch: Batch, rows: Integers, ids: Integers, times: Integers) -> Segment:
        order = np.argsort(times, kind="stable") if (times[1:] < times[:-1]).any() else slice(None)
        return cls(batch, rows[order], ids[order], times[order])

    @classmethod
    def restored(cls, stored: StoredSegment, fields: FieldNames) -> Segment:
        return cls(restored_batch(stored.events, fields), np.arange(len(stored.ids)), stored.ids, stored.times)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Segment:
        return Segment(self.batch, self.rows[part], self.ids[part], self.times[part])

    @property
    def size(self) -> int:
        return self.batch.records.nbytes + self.batch.entries.nbytes + self.batch.data.nbytes + 24 * len(self.batch)

    @property
    def is_in_order(self) -> bool:
        return bool((np.diff(self.rows) == 1).all())

    def packed(self) -> Segment:
        return Segment(pack(self.batch, self.rows), np.arange(len(self)), self.ids.copy(), self.times.copy())

    def stored(self) -> StoredSegment:
        batch = self.batch if len(self) == len(self.batch) and self.is_in_order else pack(self.batch, self.rows)
        return StoredSegment(stored_batch(batch), self.ids, self.times)

    def as_batch(self) -> Batch:
        """Its records are a copy, into which labels may be written while the segment is being saved."""
        if not self.is_in_order:
            return pack(self.batch, self.rows)
        part = self.batch.part(self.rows[0], self.rows[-1] + 1)
        return replace(part, records=as_blocks(part.records).copy().view(part.records.dtype))


def stored_batch(batch: Batch) -> StoredBatch:
    partitions = batch.envelopes.partitions if batch.envelopes else None
    return StoredBatch(batch.records, batch.entries, batch.data, batch.origin, partitions)


def restored_batch(stored: StoredBatch, fields: FieldNames) -> Batch:
    envelopes = None if stored.partitions is None else Envelopes.of(stored.partitions)
    return Batch(stored.records.copy(), stored.entries, stored.data, fields, stored.origin, envelopes=envelopes)


def _merged(segments: list[Segment]) -> Segment:
    batch = concatenate([pack(segment.batch, segment.rows) for segment in segments])
    ids, times = np.concatenate([s.ids for s in segments]), np.concatenate([s.times for s in segments])
    return Segment.of(batch, np.arange(len(batch)), ids, times)


class Waiting:
    """It never changes: each method gives a new one."""

    def __init__(self, segments: list[Segment], facts: Table | None = None) -> None:
        """No segment may be empty. `facts` saves looking at each again, since there may be thousands."""
        self.segments = segments  # in order of arrival
        self._facts = _facts_of(segments) if facts is None else facts
        self.count, self.size = int(self._facts["count"].sum()), int(self._facts["size"].sum())
        self.oldest = int(self._facts["oldest"].min(initial=FOREVER))

    def adding(self, new: Segment) -> Waiting:
        thinned = np.flatnonzero(16 * self._facts["count"] < self._facts["held"]).tolist()
        old = self._changing({number: self.segments[number].packed() for number in thinned})
        segments = [*old.segments, new.packed()]
        # Joining neighbours of like size keeps a trickle of events in few segments, with little copying.
        while len(segments) > 1 and len(segments[-2]) < min(_SMALL, 2 * len(segments[-1])):
            segments[-2:] = [_merged(segments[-2:])]
        return Waiting(segments, np.append(old._facts[: len(segments) - 1], _facts_of(segments[-1:])))

    def counts_before(self, moment: int) -> Integers:
        counts, numbers = np.zeros(len(self.segments), np.int64), np.flatnonzero(self._facts["oldest"] < moment)
        counts[numbers] = [self.segments[number].times.searchsorted(moment) for number in numbers]
        return counts

    def between(self, start: int, end: int) -> tuple[Integers, Integers]:
        """The ids and times of the events from one moment to just before another."""
        is_within = (self._facts["oldest"] < end) & (self._facts["newest"] >= start)
        chosen = [self.segments[number] for number in np.flatnonzero(is_within)]
        parts = [each[each.times.searchsorted(start) : each.times.searchsorted(end)] for each in chosen]
        none = np.empty(0, np.int64)
        return np.concatenate([none, *(p.ids for p in parts)]), np.concatenate([none, *(p.times for p in parts)])

    def without(self, counts: Integers) -> Waiting:
        """Less the first so many of each segment."""
        return self._changing({n: self.segments[n][counts[n] :] for n in np.flatnonzero(counts).tolist()})

    def due(self, moment: int) -> Iterator[tuple[Segment, Integers, Integers]]:
        """The events before a moment, in order and in runs.

        With each run come how many of each segment went before it, and the segment that each of its events is from.
        """
        counts = self.counts_before(moment)
        numbers = np.flatnonzero(counts)
        times = np.concatenate([self.segments[number].times[: counts[number]] for number in numbers])
        owners = np.repeat(numbers, counts[numbers])[np.argsort(times, kind="stable")]
        gone = np.zeros_like(counts)
        for first, stop in pairwise(_cuts(owners)):
            after = gone + np.bincount(owners[first:stop], minlength=len(counts))
            parts = [self.segments[number][gone[number] : after[number]] for number in np.flatnonzero(after - gone)]
            yield parts[0] if len(parts) == 1 else _merged(parts), gone, owners[first:stop]
            gone = after

    def _changing(self, changed: dict[int, Segment]) -> Waiting:
        if not changed:
            return self
        segments, facts = self.segments.copy(), self._facts.copy()
        facts[list(changed)] = _facts_of(list(changed.values()))
        for number, segment in changed.items():
            segments[number] = segment
        return Waiting(list(compress(segments, facts["count"].tolist())), facts[facts["count"] > 0])


def _facts_of(segments: list[Segment]) -> Table:
    ends = [(s.times[0], s.times[-1]) if len(s) else (FOREVER, FOREVER) for s in segments]
    return np.array([(len(s), len(s.batch), s.size, *own) for s, own in zip(segments, ends, strict=True)], _FACTS)


def _cuts(owners: Integers) -> list[int]:
    """Long stretches from one segment are runs of their own, which need no copying."""
    edges = np.concatenate([[0], np.flatnonzero(np.diff(owners)) + 1, [len(owners)]])
    long = np.flatnonzero(np.diff(edges) >= _SMALL // 4) if len(edges) > 4 else np.arange(len(edges) - 1)
    return sorted({*edges[long].tolist(), *edges[long + 1].tolist(), *range(0, len(owners), _AT_ONCE), len(owners)})
