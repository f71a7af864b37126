"""What this server has seen of the learner lately, for the page's charts."""

import time
from collections import deque
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.live import read_live
from stream_logreg.checkpoint.paths import seconds_between_looks
from stream_logreg.jobs.state import BROKER_AWAY, learner_state
from stream_logreg.stores.objects import Location

Point = dict[str, Any]

_MOST_POINTS, _PULSE_SECONDS, _RATE_PULSES = 600, 0.5, 3


class Timeline:
    def __init__(self, path: Location) -> None:
        self._path, self._due = path, 0.0
        self._pulses: deque[Point] = deque(maxlen=_MOST_POINTS)

    def pulses(self) -> list[Point]:
        """The learner's reports, with its records a second."""
        return list(self._pulses)

    def note(self, checkpoint: Checkpoint) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (seconds_between_looks(self._path) or _PULSE_SECONDS)
        live = read_live(self._path, checkpoint.model_id)
        state, pulses = learner_state(checkpoint, live), self._pulses
        if not (state.is_running and live.summary) or (pulses and pulses[-1]["at"] == live.written_at):
            return
        learned, recent = live.summary["learned"], live.summary["recent"]
        lags = [source.lag for source in live.sources.values() if source.lag is not None and state.name != BROKER_AWAY]
        pulse = {"at": live.written_at, "learned": learned, "rate": None, "lag": sum(lags) if lags else None}
        earlier = pulses[-min(_RATE_PULSES, len(pulses))] if pulses else None
        if earlier and learned >= earlier["learned"] and pulse["at"] > earlier["at"]:  # a restart takes the count back
            pulse["rate"] = (learned - earlier["learned"]) / (pulse["at"] - earlier["at"])
        pulses.append(pulse | {"loss": recent["log_loss"], "base": recent["base_log_loss"]})
