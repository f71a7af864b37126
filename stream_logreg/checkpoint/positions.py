"""Every kind of position that a checkpoint may have."""

from stream_logreg.checkpoint.join import JoinPosition
from stream_logreg.records.positions import Position
from stream_logreg.sources.files.position import FilePosition, FollowPosition
from stream_logreg.sources.kafka.position import TopicPosition

SHUFFLE = "shuffle"  # its key


class ShufflePosition(Position, frozen=True, tag="shuffle"):
    """Partway through a pass."""

    files: str  # a digest of the pass and of the files' content
    done: int  # records
    ranks_every_line: bool = False  # records that are not learned have a place in the random order too


StoredPosition = FilePosition | FollowPosition | TopicPosition | ShufflePosition | JoinPosition
