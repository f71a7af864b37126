"""A checkpoint that is open for writing, which one process at a time may have."""

import time
from contextlib import ExitStack
from typing import Self

from stream_logreg.checkpoint.alarms import accepted_file
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_if_any, write_checkpoint
from stream_logreg.checkpoint.history import History
from stream_logreg.checkpoint.paths import LIVE, REJECTS, beside, storage_of
from stream_logreg.stores.objects import Location

_LEAST_STEP = 1e-3  # seconds


class CheckpointWriter:
    """A context manager that holds the checkpoint. Whatever works for it meanwhile uses its `path` and `history`."""

    def __init__(self, path: Location) -> None:
        self.storage = storage_of(path)
        self._model_on_disk: str | None = None
        self._is_claimed = False
        self._hold = ExitStack()

    def __enter__(self) -> Self:
        self._hold.enter_context(self.storage.hold())
        return self

    def __exit__(self, *error: object) -> None:
        self._hold.close()

    @property
    def path(self) -> Location:
        return self.storage.path

    @property
    def history(self) -> History:
        return History(self.path, self.storage)

    def read(self) -> Checkpoint | None:
        """None if there is no file."""
        checkpoint = read_if_any(self.path)
        self._model_on_disk = checkpoint.model_id if checkpoint else None
        return checkpoint

    def make_way_for(self, checkpoint: Checkpoint) -> None:
        """Clear away what another model has left beside the file."""
        self.storage.check_is_held()
        if not self._is_claimed:
            self.history.claim(checkpoint.model_id)
            self._is_claimed = True
        if checkpoint.model_id != self._model_on_disk:
            for file in (beside(self.path, REJECTS), beside(self.path, LIVE), accepted_file(self.path)):
                file.unlink(missing_ok=True)
            self._model_on_disk = checkpoint.model_id

    def save(self, checkpoint: Checkpoint) -> None:
        checkpoint.saved_at = time.time()
        checkpoint.rank = max(checkpoint.saved_at, checkpoint.rank + _LEAST_STEP)
        write_checkpoint(self.path, checkpoint, self.storage)
