"""Following a checkpoint as a learner replaces it. Readers take no lock: a rename is atomic."""

import logging
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from stream_logreg.checkpoint.alarms import accepted_file, alarms_in_force, pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.history import History
from stream_logreg.checkpoint.times import show_time
from stream_logreg.errors import Refusal

log = logging.getLogger("stream_logreg")


def read_to_score(path: Path) -> Checkpoint:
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
    def __init__(self, path: Path, read: Callable[[Path], Checkpoint] = read_to_score) -> None:
        self._path, self._read = path, read
        self._seen = self._signature()
        self.checkpoint = read(path)

    def has_changed(self) -> bool:
        return self._signature() != self._seen

    def refresh(self) -> bool:
        """True if there is a new checkpoint. A bad or missing file leaves the old one in use."""
        signature = self._signature()
        if signature == self._seen:
            return False
        self._seen = signature
        try:
            self.checkpoint = self._read(self._path)
        except (Refusal, OSError) as error:
            log.warning("Keeping the last good model: %s", error)
            return False
        return True

    def _signature(self) -> list[tuple[int, int, int] | None]:
        """Accepting an alarm changes which checkpoint to use, and needs no save."""
        return [_stamp(self._path), _stamp(accepted_file(self._path))]


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
