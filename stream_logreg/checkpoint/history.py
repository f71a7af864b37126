"""Earlier checkpoints, in a folder beside the current one. Each is a hard link, with its figures in a small file."""

import json
import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from stream_logreg.checkpoint.alarms import pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import write_checkpoint
from stream_logreg.checkpoint.paths import HISTORY, beside, read_if_there, storage_of
from stream_logreg.checkpoint.storage.storage import Storage
from stream_logreg.model.metrics import summarise
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")

MOST_KEPT = 16
_OLD_SECONDS = 30 * 86400  # one checkpoint this old is enough


@dataclass(frozen=True)
class HistoryItem:
    saved_at: float
    learned: int
    log_loss: float | None
    recent_log_loss: float | None
    recent_base_log_loss: float | None
    under_alarm: bool
    pinned: float | None  # the checkpoint that stood in for it
    rank: float
    model_id: str = ""

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> HistoryItem:
        model, alarms = checkpoint.model, checkpoint.alarms
        overall, recent = summarise(model.lifetime), summarise(model.recent)
        return cls(
            saved_at=checkpoint.saved_at or 0.0,
            learned=model.learned,
            log_loss=overall["log_loss"],
            recent_log_loss=recent["log_loss"],
            recent_base_log_loss=recent["base_log_loss"],
            under_alarm=bool(alarms),
            pinned=pin_of(alarms),
            rank=checkpoint.rank,
            model_id=checkpoint.model_id,
        )


class History:
    """Anyone may read it. To change it, take the `history` of a CheckpointWriter."""

    def __init__(self, path: Location, held: Storage[Any] | None = None) -> None:
        self._path, self._folder = path.resolve(), beside(path, HISTORY)
        self._storage = held or storage_of(path)

    def file(self, saved_at: float) -> Location:
        return self._folder / f"{saved_at:.6f}.ckpt"

    def items(self, current: HistoryItem | None = None) -> list[HistoryItem]:
        """Oldest first. If the current checkpoint is given, only its own model's, and then itself."""
        found = []
        for file in self._folder.glob("*.ckpt"):
            with suppress(ValueError, TypeError, KeyError):  # just thinned out, or cut short by a crash
                found.append(_read_item(file.with_suffix(".json")))
        found.sort(key=lambda item: item.rank)
        if not current:
            return found
        return [*(each for each in found if each.model_id == current.model_id and each != current), current]

    def keep(self, current: HistoryItem, pinned: Collection[float | None]) -> None:
        """Give the current checkpoint a second name, on disk before a save takes its first."""
        self.thin(current, pinned)  # first, since even this needs a little room
        self._storage.make_folder(self._folder)
        self._storage.link(self.file(current.saved_at), self._path)
        self._describe(current)

    def add(self, checkpoint: Checkpoint) -> None:
        """One that was never the current one."""
        item = HistoryItem.of(checkpoint)
        self._storage.make_folder(self._folder)
        write_checkpoint(self.file(item.saved_at), checkpoint, self._storage)
        self._describe(item)

    def _describe(self, item: HistoryItem) -> None:
        self._storage.replace(self.file(item.saved_at).with_suffix(".json"), json.dumps(asdict(item)).encode())

    def thin(self, newest: HistoryItem, pinned: Collection[float | None]) -> None:
        """Down to the bound, and further if the disk would otherwise have no room for the next save."""
        times = {item.rank: item.saved_at for item in self.items(newest)}
        kept = {self.file(time).stem for time in (*times.values(), *pinned) if time}
        for stray in self._folder.glob("[0-9]*"):
            if ".".join(stray.name.split(".")[:2]) not in kept or stray.suffix == ".tmp":
                stray.unlink()
        spared = [rank for rank, time in times.items() if time in pinned]
        while rank := least_missed(sorted(times), spared):
            if len(times) <= MOST_KEPT and not self._storage.is_short_of_room(self._folder):
                return
            self.drop(times.pop(rank))

    def drop(self, saved_at: float) -> None:
        self.file(saved_at).unlink(missing_ok=True)
        self.file(saved_at).with_suffix(".json").unlink(missing_ok=True)

    def claim(self, model_id: str) -> None:
        """A model must not inherit the history of one that was deleted or replaced, which may yet be wanted."""
        if any(item.model_id != model_id for item in self.items()):
            aside = beside(self._path, HISTORY + ".old")
            self._storage.move_folder(self._folder, aside)
            log.warning("%s is now a new model. The checkpoints of the one before it are in %s.", self._path, aside)


@lru_cache(maxsize=4 * MOST_KEPT)
def _read_item(file: Location) -> HistoryItem:
    """It never changes, so a store is asked for it once. An error is not cached."""
    figures = json.loads(read_if_there(file))
    return HistoryItem(**{"rank": figures["saved_at"]} | figures)


def least_missed(times: list[float], pinned: Collection[float | None]) -> float | None:
    """The one that leaves the smallest hole for its age. Never the newest, and the oldest last unless it is stale."""

    def hole(place: int) -> float:
        if place == 0:
            return 0.0 if times[-1] - times[1] > _OLD_SECONDS else 2.0
        return (times[place + 1] - times[place - 1]) / (times[-1] - times[place - 1])

    places = [place for place, time in enumerate(times[:-1]) if time not in pinned]
    return times[min(places, key=hole)] if places else None


def is_undone(item: HistoryItem, checkpoint: Checkpoint) -> bool:
    """Whether a rollback went back past it."""
    return any(each.undone[0] < item.rank <= each.undone[1] for each in checkpoint.rollbacks)
