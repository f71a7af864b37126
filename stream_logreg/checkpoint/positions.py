"""Every kind of position that a checkpoint may have."""

from stream_logreg.checkpoint.join import JoinPosition
from stream_logreg.sources.files.position import FilePosition, FollowPosition, ShufflePosition
from stream_logreg.sources.kafka.position import TopicPosition

StoredPosition = FilePosition | FollowPosition | TopicPosition | ShufflePosition | JoinPosition
