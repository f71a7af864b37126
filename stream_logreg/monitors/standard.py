"""The monitors that every run has."""

from pathlib import Path

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.monitors.archivist import Archivist
from stream_logreg.monitors.drift import Drift
from stream_logreg.monitors.guard import Guard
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
        monitors += [Heartbeat(checkpoint, stream, path), Drift(checkpoint)]
    if path:
        archivist = Archivist(checkpoint, path)
        monitors.append(archivist)
        if not checkpoint.settings.full_batch:
            monitors.append(Guard(checkpoint, path, archivist, live=not stream.replayable))
    return monitors
