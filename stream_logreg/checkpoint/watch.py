"""Following a checkpoint as a learner replaces it. Readers take no lock: a rename is atomic."""

import logging
import time
from collections.abc import Callable
from functools import lru_cache

from stream_logreg.checkpoint.alarms import accepted_file, alarms_in_force, pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.history import History
from stream_logreg.checkpoint.paths import storage_of
from stream_logreg.checkpoint.times import show_time
from stream_logreg.errors import Refusal, describe
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")


def read_to_score(path: Location) -> Checkpoint:
    """The checkpoint that predictions should come from: the current one or, under an alarm, the pinned one."""
    checkpoint = read_checkpoint(path)
    if not (alarms := alarms_in_force(checkpoint, path)):
        return checkpoint
    pinned = pin_of(alarms)
    if not pinned or not (file := History(path).file(pinned)).exists():
        raise Refusal(
            f"{path} was saved under an alarm, and its history has no checkpoint from before. {alarms[0].message}\n"
            f"To use it all the same, run `stream-logreg accept {path}`."
        )
    _warn_once(f"{path} is under an alarm, so its checkpoint of {show_time(pinned)} is used. {alarms[0].message}")
    return read_checkpoint(file)


@lru_cache(maxsize=1)
def _warn_once(message: str) -> None:
    log.warning(message)


class Watcher:
    def __init__(self, path: Location, read: Callable[[Location], Checkpoint] = read_to_score) -> None:
        self._path, self._storage, self._read = path, storage_of(path), read
        self._seen: list[object] | None = self._signature()
        self._pause, self._looked_at = self._storage.seconds_between_looks, time.monotonic()
        self.checkpoint = read(path)
        self.trouble: str | None = None  # why its store can't be asked

    def may_have_changed(self) -> bool:
        """It never waits for a store."""
        return time.monotonic() >= self._looked_at + self._pause if self._pause else self._signature() != self._seen

    def refresh(self) -> bool:
        """True if there is a new checkpoint. A bad or missing file leaves the old one in use."""
        if time.monotonic() < self._looked_at + self._pause:
            return False
        try:
            signature, self.trouble = self._signature(), None
            if signature == self._seen:
                return False
            self._seen = signature
            self.checkpoint = self._read(self._path)
        except (Refusal, OSError) as error:
            if not self.trouble:
                log.warning("Keeping the last good model: %s", describe(error))
            if self._pause and isinstance(error, OSError):
                self._seen, self.trouble = None, describe(error)
            return False
        finally:
            self._looked_at = time.monotonic()
        return True

    def _signature(self) -> list[object]:
        """Accepting an alarm changes which checkpoint to use, and needs no save."""
        return [self._storage.stamp(file) for file in (self._path, accepted_file(self._path))]
