"""A checkpoint that is open for writing, which one process at a time may have."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from stream_logreg.checkpoint.alarms import accepted_file
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint, write_checkpoint
from stream_logreg.checkpoint.history import History
from stream_logreg.checkpoint.lock import locked
from stream_logreg.checkpoint.objects import check_is_still_held
from stream_logreg.checkpoint.paths import LIVE, REJECTS, beside, check_is_supported
from stream_logreg.errors import Refusal
from stream_logreg.stores.objects import Location, ObjectPath

_LEAST_STEP = 1e-3  # seconds


class CheckpointWriter:
    """A context manager that holds the lock."""

    def __init__(self, path: Location) -> None:
        check_is_supported(path)
        self._model_on_disk: str | None = None
        self._is_claimed = False
        self.path = path.resolve() if isinstance(path, Path) and path.is_symlink() else path
        self._lock = ExitStack()

    def __enter__(self) -> Self:
        if isinstance(self.path, Path) and self.path.is_dir():
            raise Refusal(f"{self.path} is a folder. Name a file for the checkpoint.")
        self._lock.enter_context(locked(self.path))
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.close()

    def read(self) -> Checkpoint | None:
        """None if there is no file."""
        checkpoint = read_checkpoint(self.path) if self.path.exists() else None
        self._model_on_disk = checkpoint.model_id if checkpoint else None
        return checkpoint

    def make_way_for(self, checkpoint: Checkpoint) -> None:
        """Clear away what another model has left beside the file."""
        if isinstance(self.path, ObjectPath):
            check_is_still_held(self.path)
        if not self._is_claimed:
            History(self.path).claim(checkpoint.model_id)
            self._is_claimed = True
        if checkpoint.model_id != self._model_on_disk:
            for file in (beside(self.path, REJECTS), beside(self.path, LIVE), accepted_file(self.path)):
                file.unlink(missing_ok=True)
            self._model_on_disk = checkpoint.model_id

    def save(self, checkpoint: Checkpoint) -> None:
        checkpoint.saved_at = time.time()
        checkpoint.rank = max(checkpoint.saved_at, checkpoint.rank + _LEAST_STEP)
        write_checkpoint(self.path, checkpoint)
