"""Following a checkpoint as a learner replaces it. Readers take no lock: a rename is atomic."""

import logging
from collections.abc import Callable
from pathlib import Path

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.errors import Refusal

log = logging.getLogger("stream_logreg")


def read_to_score(path: Path) -> Checkpoint:
    """The checkpoint that predictions should come from."""
    return read_checkpoint(path)


class Watcher:
    def __init__(self, path: Path, read: Callable[[Path], Checkpoint] = read_to_score) -> None:
        self._path, self._read = path, read
        self._seen = self._signature()
        self.checkpoint = read(path)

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

    def _signature(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
