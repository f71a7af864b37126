"""What the driver and its workers send each other."""

from dataclasses import dataclass, field
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.changes import Changes
from stream_logreg.cluster.receipts import Receipt
from stream_logreg.features.schema import Kinds
from stream_logreg.records.chunk import Positions
from stream_logreg.settings import Settings
from stream_logreg.streams.reach import Reach


class Stopped(Exception):
    """The user asked to stop in the middle of a round, which is then dropped."""


@dataclass
class Start:
    """All that a worker needs to join at any round."""

    settings: Settings
    kinds: Kinds
    first_negative: str | None
    positions: Positions
    model: Changes
    guarded: bool  # the guard must know each record's fields

    @classmethod
    def of(cls, checkpoint: Checkpoint, guarded: bool) -> "Start":
        settled = checkpoint.settings, checkpoint.kinds, checkpoint.first_negative
        return cls(*settled, checkpoint.positions, Changes.whole(checkpoint.model), guarded)


@dataclass
class FileShare:
    pieces: list[tuple[int, Any]] = field(default_factory=list)  # each one's turn, and it or a reference to it


@dataclass
class TopicShare:
    url: str
    reach: Reach
    worker: int
    workers: int
    records: int  # at most

    def includes(self, partition: int) -> bool:
        return partition % self.workers == self.worker


@dataclass
class Report:
    changes: Changes
    receipts: list[Receipt]
    field_names: list[str]  # by the worker's own numbers
    kinds: Kinds
    first_negative: str | None
    seconds: float  # of CPU time
    positions: Positions  # the rest are for topics
    health: dict[str, Any]
    ended: bool
