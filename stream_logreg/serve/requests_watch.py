"""Watching a sample of the records that are sent, in a thread that no request waits for."""

import time

from stream_logreg.formats.choice import LINE_FORMATS
from stream_logreg.formats.format import Chunk
from stream_logreg.scoring.input_watch import WINDOW, InputWatch
from stream_logreg.scoring.scorer import Scorer

_MOST_BYTES = 32_000  # of a record
_PAUSE_SECONDS, _STALE_SECONDS = 1.0, 3600


class RequestsWatch:
    def __init__(self) -> None:
        self._records: list[bytes] = []
        self._watch: InputWatch | None = None
        self._format, self._looked_at = LINE_FORMATS["jsonl"](), 0.0

    @property
    def room(self) -> int:
        return max(WINDOW - len(self._records), 0)

    @property
    def warnings(self) -> list[str]:
        is_fresh = time.monotonic() < self._looked_at + _STALE_SECONDS
        return list(self._watch.faults.values()) if self._watch and is_fresh else []

    def offer(self, record: bytes) -> None:
        """JSON, from any thread."""
        if len(self._records) < WINDOW and len(record) < _MOST_BYTES:
            self._records.append(record)

    def look(self, scorer: Scorer) -> None:
        if self.room or time.monotonic() < self._looked_at + _PAUSE_SECONDS:
            return
        records, self._records, self._looked_at = self._records, [], time.monotonic()
        self._watch = self._watch or InputWatch(scorer, needs_sighting=False)
        self._watch.follow(scorer)
        list(scorer.of_chunks([Chunk.of(records, "the requests", self._format)], self._watch))
