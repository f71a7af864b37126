"""The positions of the stages that hold records back, and every kind of position that a checkpoint may have."""

import msgspec
import numpy as np
from msgspec.structs import replace

from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.records.positions import Position
from stream_logreg.records.readings import BIN, CROSS
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.kafka.position import TopicPosition

SHUFFLE, JOIN = "shuffle", "join"  # their keys


class ShufflePosition(Position, frozen=True, tag="shuffle"):
    """Partway through a pass."""

    files: str  # a digest of the pass and of the files' content
    done: int  # records
    ranks_every_line: bool = False  # records that are not learned have a place in the random order too


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class JoinCounts(Part, frozen=True):
    """docs/late-labels.md says what each means."""

    matched: int = 0
    negatives: int = 0
    pending: int = 0
    skipped: int = 0
    stragglers: int = 0
    duplicate: int = 0
    late: int = 0
    unmatched: int = 0


class StoredBatch(Part, frozen=True):
    records: Table
    entries: Table
    data: Bytes
    origin: str
    partitions: Integers | None = None

    def renumbered(self, numbers: Integers) -> "StoredBatch":
        """With each field's new number. The entries of those whose number is 0 go, and any that are made from them."""
        records, entries = self.records.copy(), self.entries.copy()
        entries["field"] = numbers[entries["field"]]
        first = np.repeat(records["first"], records["stop"] - records["first"])
        is_kept, crosses = entries["field"] != 0, np.flatnonzero(entries["reading"] == CROSS)
        is_kept[crosses] &= is_kept[first[crosses] + entries["length"][crosses]]
        before = np.concatenate([[0], is_kept.cumsum()])
        for column, rows in (("start", np.flatnonzero(entries["reading"] >= BIN)), ("length", crosses)):
            entries[column][rows] = before[first[rows] + entries[column][rows]] - before[first[rows]]
        records["first"], records["stop"] = before[records["first"]], before[records["stop"]]
        return replace(self, records=records, entries=entries[is_kept])


class StoredSegment(Part, frozen=True):
    events: StoredBatch
    ids: Integers
    times: Integers


class FeedClocks(Part, frozen=True):
    offsets: dict[int, int]  # at which the clocks stood so
    clocks: Table


class JoinPosition(Position, frozen=True, tag="join"):
    """All that a join holds."""

    counts: JoinCounts
    waiting: list[StoredSegment]
    labels: Table
    seen: list[tuple[Integers, Integers]]
    horizon: int
    unlearned: StoredBatch
    event_clocks: FeedClocks | None
    label_clocks: FeedClocks | None
    first_negative: str | None

    def renumbered(self, numbers: Integers) -> "JoinPosition":
        return replace(self, waiting=[replace(each, events=each.events.renumbered(numbers)) for each in self.waiting])


StoredPosition = FilePosition | TopicPosition | ShufflePosition | JoinPosition
