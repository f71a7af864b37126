"""The events that wait, in segments that never change, so that any moment's state is cheap to keep."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Integers
from stream_logreg.records.fields import FieldTable
from stream_logreg.records.packing import concatenate, pack
from stream_logreg.streams.join.stamps import FOREVER

_SMALL = 1024  # records, below which segments are joined
_AT_ONCE = 32_768


@dataclass(frozen=True)
class Segment:
    """Some of a batch's records, by time and then by arrival."""

    batch: Batch
    rows: Integers
    ids: Integers
    times: Integers

    @classmethod
    def of(cls, batch: Batch, rows: Integers, ids: Integers, times: Integers) -> "Segment":
        order = np.argsort(times, kind="stable") if (times[1:] < times[:-1]).any() else slice(None)
        return cls(batch, rows[order], ids[order], times[order])

    @classmethod
    def restored(cls, stored: dict[str, Any], fields: FieldTable) -> "Segment":
        batch = Batch(stored["records"].copy(), stored["entries"], stored["data"], fields, stored["origin"])
        return cls(batch, np.arange(len(batch)), stored["ids"], stored["times"])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "Segment":
        return Segment(self.batch, self.rows[part], self.ids[part], self.times[part])

    @cached_property
    def size(self) -> int:
        return self.batch.records.nbytes + self.batch.entries.nbytes + self.batch.data.nbytes + 24 * len(self.batch)

    @property
    def is_in_order(self) -> bool:
        return bool((np.diff(self.rows) == 1).all())

    def packed(self) -> "Segment":
        return Segment(pack(self.batch, self.rows), np.arange(len(self)), self.ids.copy(), self.times.copy())

    def stored(self) -> dict[str, Any]:
        batch = self.batch if len(self) == len(self.batch) and self.is_in_order else pack(self.batch, self.rows)
        # Labels are written into the records as their events are released, which may be during the save.
        arrays = {"records": batch.records.copy(), "entries": batch.entries, "data": batch.data}
        return arrays | {"ids": self.ids, "times": self.times, "origin": batch.origin}

    def as_batch(self) -> Batch:
        if self.is_in_order:
            return self.batch.part(self.rows[0], self.rows[-1] + 1)
        return pack(self.batch, self.rows)


def _merged(segments: list[Segment]) -> Segment:
    batch = concatenate([pack(segment.batch, segment.rows) for segment in segments])
    ids, times = np.concatenate([s.ids for s in segments]), np.concatenate([s.times for s in segments])
    return Segment.of(batch, np.arange(len(batch)), ids, times)


class Waiting:
    """It never changes: each method gives a new one."""

    def __init__(self, segments: list[Segment]) -> None:
        self.segments = [segment for segment in segments if len(segment)]  # in order of arrival
        self.count = sum(map(len, self.segments))
        self.size = sum(segment.size for segment in self.segments)
        self.oldest = int(min((segment.times[0] for segment in self.segments), default=FOREVER))

    def adding(self, new: Segment) -> "Waiting":
        segments = [s.packed() if 16 * len(s) < len(s.batch) else s for s in self.segments]
        segments.append(new.packed())
        # Joining neighbours of like size keeps a trickle of events in few segments, with little copying.
        while len(segments) > 1 and len(segments[-2]) < min(_SMALL, 2 * len(segments[-1])):
            segments[-2:] = [_merged(segments[-2:])]
        return Waiting(segments)

    def counts_before(self, moment: int) -> Integers:
        return np.array([s.times.searchsorted(moment) if s.times[0] < moment else 0 for s in self.segments], np.int64)

    def without(self, counts: Integers) -> "Waiting":
        """Less the first so many of each segment."""
        return Waiting([s[count:] if count else s for s, count in zip(self.segments, counts.tolist(), strict=True)])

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


def _cuts(owners: Integers) -> list[int]:
    """Long stretches from one segment are runs of their own, which need no copying."""
    edges = np.concatenate([[0], np.flatnonzero(np.diff(owners)) + 1, [len(owners)]])
    long = np.flatnonzero(np.diff(edges) >= _SMALL // 4) if len(edges) > 4 else np.arange(len(edges) - 1)
    return sorted({*edges[long].tolist(), *edges[long + 1].tolist(), *range(0, len(owners), _AT_ONCE), len(owners)})
