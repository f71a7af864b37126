"""What the driver and its workers send each other."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.notes import LabelGaps
from stream_logreg.cluster.changes import Changes
from stream_logreg.features.description import Description
from stream_logreg.records.positions import Positions
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.source import Health


class Stopped(Exception):
    """The user asked to stop in the middle of a round, which is then dropped."""


class Lost(Exception):
    """A worker, or something that it made, is gone."""


def size_of(message: Any) -> int:
    """The bytes in its arrays."""
    parts = [part for part in vars(message).values() if isinstance(part, Changes | np.ndarray)]
    return sum(size_of(part) if isinstance(part, Changes) else part.nbytes for part in parts)


@dataclass
class Start:
    """All that a worker needs to join at any round, besides the model."""

    settings: Settings
    description: Description
    positions: Positions
    label_gaps: LabelGaps
    guarded: bool  # the guard needs a sample of the features

    @classmethod
    def of(cls, checkpoint: Checkpoint, guarded: bool) -> Start:
        return cls(checkpoint.settings, checkpoint.description, checkpoint.positions, checkpoint.label_gaps, guarded)


@dataclass
class FileShare:
    cuts: list[tuple[int, Any]] = field(default_factory=list)  # each one's turn, and its work
    records: int = 0  # about so many


@dataclass
class TopicShare:
    url: str
    run: RunOptions
    worker: int
    workers: int
    records: int  # at most

    def includes(self, partition: int) -> bool:
        return partition % self.workers == self.worker


@dataclass
class Order:
    """To learn one share."""

    round: int
    follows: int | None  # the last round that this worker learned, or None if a Start comes with it
    share: FileShare | TopicShare
    shards: int
    shard: int | None  # that this worker will merge


@dataclass
class Report:
    """What the driver must know before a round can be merged."""

    description: Description  # its new fields have the worker's own numbers
    unmet_options: list[str]
    learned: int  # records
    is_first_pass: bool
    new_features: int
    new_name_bytes: int
    reached: dict[int, Any]  # what each cut is settled with, by its turn
    positions: Positions  # these three are for topics
    health: Health | None
    ended: bool
    bytes_out: int
    seconds: dict[str, float]  # of CPU time since its last report, by task
