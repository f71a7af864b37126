"""Moving each checkpoint into the history, just before a save replaces it."""

import logging
from dataclasses import replace

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.history import HistoryItem, is_undone
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.errors import Refusal
from stream_logreg.pipeline.monitors.monitor import Monitor

log = logging.getLogger("stream_logreg")


class HistoryKeeper(Monitor):
    def __init__(self, checkpoint: Checkpoint, writer: CheckpointWriter) -> None:
        self._checkpoint, self._path, self._history = checkpoint, writer.path, writer.history
        self._on_disk = HistoryItem.of(checkpoint) if checkpoint.saved_at else None
        self._warned = False
        self._rebuilt: list[Checkpoint] = []  # to be added with the next save

    @property
    def learned_on_disk(self) -> int:
        return self._on_disk.learned if self._on_disk else 0

    def unmarked(self) -> list[HistoryItem]:
        """The saved checkpoints that led to this model and had no alarm, oldest first."""
        items = self._history.items(self._on_disk) if self._on_disk else []
        items = sorted([*items, *map(HistoryItem.of, self._rebuilt)], key=lambda item: item.learned)
        return [item for item in items if not item.under_alarm and not is_undone(item, self._checkpoint)]

    def add(self, rebuilt: Checkpoint) -> None:
        self._rebuilt.append(rebuilt)

    def before_save(self) -> None:
        self._keep_current()
        for rebuilt in self._rebuilt:
            self._history.add(replace(rebuilt, description=self._checkpoint.description))
        self._rebuilt = []

    def _keep_current(self) -> None:
        if not self._on_disk:
            return
        pinned = {alarm.pinned for alarm in self._checkpoint.alarms}
        try:
            self._history.keep(self._on_disk, pinned | {self._on_disk.pinned})
        except OSError as error:
            problem = f"Could not keep the history of {self._path}: {error.strerror}."
            if self._on_disk.saved_at in pinned:
                raise Refusal(f"{problem} The last healthy checkpoint is unchanged; put that right.") from error
            if not self._warned:
                log.warning(problem)
            self._warned = True

    def after_save(self) -> None:
        self._on_disk = HistoryItem.of(self._checkpoint)
