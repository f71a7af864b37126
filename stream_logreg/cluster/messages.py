"""What the driver and its workers send each other."""

from dataclasses import dataclass, field
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.changes import Changes
from stream_logreg.cluster.results import BatchResult
from stream_logreg.features.description import Description
from stream_logreg.records.positions import Positions
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.source import Health


class Stopped(Exception):
    """The user asked to stop in the middle of a round, which is then dropped."""


@dataclass
class Start:
    """All that a worker needs to join at any round."""

    settings: Settings
    description: Description
    positions: Positions
    model: Changes
    guarded: bool  # the guard needs a sample of the features

    @classmethod
    def of(cls, checkpoint: Checkpoint, guarded: bool) -> "Start":
        return cls(
            checkpoint.settings, checkpoint.description, checkpoint.positions, Changes.whole(checkpoint.model), guarded
        )


@dataclass
class FileShare:
    cuts: list[tuple[int, Any]] = field(default_factory=list)  # each one's turn, and its work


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
class Report:
    changes: Changes
    results: list[BatchResult]
    description: Description  # its new fields have the worker's own numbers
    unmet_options: list[str]
    seconds: float  # of CPU time
    reached: dict[int, FilePosition]  # by the end of each stretch, by its turn
    positions: Positions  # the rest are for topics
    health: Health | None
    ended: bool
