"""A checkpoint that is open for writing, which one process at a time may have."""

import time
from pathlib import Path
from typing import Any, Self

import filelock

from stream_logreg.checkpoint.beside import beside
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint, write_checkpoint
from stream_logreg.errors import Refusal


class Store:
    """A context manager that holds the lock. The system frees it when the process dies, however it dies."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve() if path.is_symlink() else path
        self._lock = filelock.FileLock(beside(path, "lock"), blocking=False)

    def __enter__(self) -> Self:
        if self.path.is_dir():
            raise Refusal(f"{self.path} is a folder. Name a file for the checkpoint.")
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise Refusal(
                f"{self.path} is locked: another learner is using it. Stop that, or name another file."
            ) from None
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def open(self, options: dict[str, Any]) -> Checkpoint:
        """The saved checkpoint with these options, or a new one."""
        if not self.path.exists():
            return Checkpoint.new(options)
        checkpoint = read_checkpoint(self.path)
        checkpoint.take_options(options)
        return checkpoint

    def save(self, checkpoint: Checkpoint) -> None:
        checkpoint.saved_at = time.time()
        write_checkpoint(self.path, checkpoint)
