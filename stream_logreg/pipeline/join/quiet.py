"""The time up to which a live partition with nothing to read can be taken to have had nothing."""

from collections import deque

from stream_logreg.checkpoint.join import NEVER
from stream_logreg.sources.source import Offsets

QUIET_SECONDS = 5.0


class QuietPartitions:
    """A producer that resumes writes its backlog to one partition a little before another. So the busy partitions
    speak for the quiet ones only with records that the broker already had some seconds ago."""

    def __init__(self) -> None:
        self.until = NEVER
        self.settled_ends: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._ends_at = 0.0
        self._reached: deque[tuple[dict[int, int], int]] = deque(maxlen=10_000)

    def note(self, offsets: Offsets, fastest: int, answered_at: float | None) -> None:
        self._reached.append((offsets.reached, fastest))
        if abs((answered_at or self._ends_at) - self._ends_at) >= QUIET_SECONDS:
            self.settled_ends, self._ends, self._ends_at = self._ends, offsets.ends, answered_at or 0
        while self._reached and all(at <= self.settled_ends.get(n, -1) for n, at in self._reached[0][0].items()):
            self.until = self._reached.popleft()[1]
