"""The monitors that every run has."""

from pathlib import Path

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.monitors.heartbeat import Heartbeat
from stream_logreg.monitors.monitor import Monitor
from stream_logreg.monitors.order import LabelOrder
from stream_logreg.monitors.rejects import Rejects
from stream_logreg.streams.stream import Stream


def standard_monitors(checkpoint: Checkpoint, stream: Stream, path: Path | None) -> list[Monitor]:
    monitors: list[Monitor] = [Rejects(checkpoint, path)]
    if not stream.live:
        monitors.append(LabelOrder(checkpoint, stream.replayable))
    if path and not stream.replayable:
        monitors.append(Heartbeat(checkpoint, stream, path))
    return monitors
