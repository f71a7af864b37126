"""What the reading thread has last heard, for other threads to report."""

import logging
import time

log = logging.getLogger("stream_logreg")

_FIRST_WARNING_SECONDS = 2.0  # Leaders move and sessions expire all the time, and that is no news.
_WARNING_SECONDS = 30.0


class Contact:
    """One thread writes, and it replaces values whole, so readers need no lock."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.ends: dict[int, int] = {}
        self.answered_at: float | None = None
        self.problem: str | None = None
        self._failing_since = self._warned_at = 0.0

    @property
    def is_away(self) -> bool:
        return self.problem is not None and time.monotonic() >= self._failing_since + _FIRST_WARNING_SECONDS

    def heard(self, ends: dict[int, int]) -> None:
        self.ends = self.ends | ends
        self.answered_at = time.time()

    def failed(self, problem: str) -> None:
        now = time.monotonic()
        if self.problem is None:
            self._failing_since = now
        self.problem = problem
        due = self._warned_at + _WARNING_SECONDS if self._warned_at else self._failing_since + _FIRST_WARNING_SECONDS
        if now >= due:
            log.warning("Still retrying %s after %.0f s: %s.", self._url, now - self._failing_since, problem)
            self._warned_at = now

    def recovered(self) -> None:
        if self._warned_at:
            log.info("%s answers again.", self._url)
        self.problem, self._warned_at = None, 0.0
