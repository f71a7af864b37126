"""The files that a run passes over, each with its reason."""

import logging
from collections import Counter

log = logging.getLogger("stream_logreg")

_REPORTED_EACH = 5


class SkippedFiles:
    def __init__(self) -> None:
        self.counts: dict[str, int] = Counter()  # by reason; replaced whole, for other threads to read
        self._paths: set[str] = set()

    def note(self, path: str, reason: str, detail: str = "") -> None:
        if path not in self._paths:
            self._paths.add(path)
            self.counts = Counter(self.counts) + Counter([reason])
            if self.counts[reason] <= _REPORTED_EACH:
                log.info("Skipped %s: %s%s.", path, reason, detail and f" ({detail})")
