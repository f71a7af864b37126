"""Moving each checkpoint into the history, just before a save replaces it."""

import logging
from pathlib import Path

from stream_logreg.checkpoint.alarms import alarms_saved_in
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.history import Entry, History, is_undone
from stream_logreg.errors import Refusal
from stream_logreg.monitors.monitor import Monitor

log = logging.getLogger("stream_logreg")


class Archivist(Monitor):
    def __init__(self, checkpoint: Checkpoint, path: Path) -> None:
        self._checkpoint, self._path, self._history = checkpoint, path, History(path)
        self._on_disk = Entry.of(checkpoint) if checkpoint.saved_at else None
        self._warned = False

    @property
    def learned_on_disk(self) -> int:
        return self._on_disk.learned if self._on_disk else 0

    def unmarked(self) -> list[Entry]:
        """The saved checkpoints that led to this model and had no alarm, oldest first."""
        entries = self._history.entries(self._on_disk) if self._on_disk else []
        return [entry for entry in entries if not entry.under_alarm and not is_undone(entry, self._checkpoint)]

    def before_save(self) -> None:
        pinned = {alarm.pinned for alarm in alarms_saved_in(self._checkpoint)}
        try:
            if self._on_disk:
                self._history.keep(self._on_disk)
                self._history.thin(pinned | {self._on_disk.pinned})
            else:
                self._history.set_aside()
        except OSError as error:
            problem = f"Could not keep the history of {self._path}: {error.strerror}."
            if self._on_disk and self._on_disk.saved_at in pinned:
                raise Refusal(f"{problem} The last healthy checkpoint is unchanged; put that right.") from error
            if not self._warned:
                log.warning(problem)
            self._warned = True

    def after_save(self) -> None:
        self._on_disk = Entry.of(self._checkpoint)
