"""A topic's position in a checkpoint."""

import msgspec
import numpy as np

from stream_logreg.native.arrays import Integers, Table
from stream_logreg.records.positions import Position

NO_EPOCH = -1


class PartitionPosition(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    offset: int  # the next to read
    epoch: int = NO_EPOCH  # the leader epoch of the batch before it, which shows up a truncated log
    tombstones: int = 0  # passed so far


class TopicSeek(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    at: float  # seconds since 1970
    replaced: bool  # the topic or its cluster was another
    moves: dict[int, tuple[int, int]]  # each partition's offsets before and after


class TopicPosition(Position, frozen=True, tag="topic"):
    cluster_id: str | None = None
    topic_id: str | None = None
    partitions: dict[int, PartitionPosition] = {}
    skipped: int = 0  # offsets, by seeks
    seeks: tuple[TopicSeek, ...] = ()
    starts: dict[int, int] = {}  # where reading first began

    @property
    def tombstones(self) -> int:
        return sum(partition.tombstones for partition in self.partitions.values())

    @property
    def offsets(self) -> dict[int, int]:
        return {number: partition.offset for number, partition in self.partitions.items()}

    def moved(self, to: dict[int, PartitionPosition]) -> TopicPosition:
        return msgspec.structs.replace(self, partitions=self.partitions | to)

    def is_same_topic(self, other: TopicPosition) -> bool:
        return (self.cluster_id, self.topic_id) == (other.cluster_id, other.topic_id)

    def has_passed(self, partition: int, offsets: Integers) -> Table:
        """Whether each was read, and not skipped."""
        first, is_read = self.starts.get(partition, 0), np.zeros(len(offsets), bool)
        for seek in (each for each in self.seeks if partition in each.moves):
            is_read = (is_read | (first <= offsets) & (offsets < seek.moves[partition][0])) & (not seek.replaced)
            first = seek.moves[partition][1]
        return is_read | (first <= offsets) & (offsets < self.offsets.get(partition, 0))

    def lag(self, ends: dict[int, int]) -> int | None:
        """The offsets still to read, or None if no end is known.

        It is an upper bound on records: transaction markers and compacted records take offsets too.
        """
        offsets = self.offsets
        return sum(max(0, end - offsets.get(number, 0)) for number, end in ends.items()) if ends else None

    def describe(self, key: str) -> str:
        return f"{key} at offsets " + ",".join(f"{number}={offset}" for number, offset in self.offsets.items())
