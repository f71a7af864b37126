"""Earlier checkpoints, in a folder beside the current one. Each is a hard link, with its figures in a small file."""

import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from stream_logreg.checkpoint.alarms import pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.paths import HISTORY, beside, replacing
from stream_logreg.model.metrics import summarise

MOST_KEPT = 16
_OLD_SECONDS = 30 * 86400  # one checkpoint this old is enough
_SAVES_OF_ROOM = 2


@dataclass(frozen=True)
class HistoryItem:
    saved_at: float
    learned: int
    log_loss: float | None
    recent_log_loss: float | None
    recent_base_log_loss: float | None
    under_alarm: bool
    pinned: float | None  # the checkpoint that stood in for it
    model_id: str = ""

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "HistoryItem":
        model, alarms = checkpoint.model, checkpoint.alarms
        overall, recent = summarise(model.lifetime), summarise(model.recent)
        losses = overall["log_loss"], recent["log_loss"], recent["base_log_loss"]
        return cls(
            checkpoint.saved_at or 0.0, model.learned, *losses, bool(alarms), pin_of(alarms), checkpoint.model_id
        )


class History:
    """Anyone may read it. Changing it needs the checkpoint's lock."""

    def __init__(self, path: Path) -> None:
        self._path, self._folder = path.resolve(), beside(path, HISTORY)

    def file(self, saved_at: float) -> Path:
        return self._folder / f"{saved_at:.6f}.ckpt"

    def items(self, current: HistoryItem | None = None) -> list[HistoryItem]:
        """Oldest first. If the current checkpoint is given, only its own model's, and then itself."""
        found = []
        for file in self._folder.glob("*.ckpt"):
            with suppress(OSError, ValueError, TypeError):  # just thinned out, or cut short by a crash
                found.append(HistoryItem(**json.loads(file.with_suffix(".json").read_bytes())))
        found.sort(key=lambda item: item.saved_at)
        if not current:
            return found
        return [*(each for each in found if each.model_id == current.model_id and each != current), current]

    def keep(self, current: HistoryItem) -> None:
        """Give the current checkpoint a second name, on disk before a save takes its first."""
        self._folder.mkdir(exist_ok=True)
        file = self.file(current.saved_at)
        file.unlink(missing_ok=True)
        try:
            file.hardlink_to(self._path)
        except OSError:  # a file system without hard links
            with replacing(file) as temporary:
                shutil.copy(self._path, temporary)
        with replacing(file.with_suffix(".json")) as temporary:
            temporary.write_text(json.dumps(asdict(current)))

    def thin(self, pinned: Collection[float | None]) -> None:
        """Down to the bound, and further if the disk would otherwise have no room for the next save."""
        times = [item.saved_at for item in self.items()]
        kept = {self.file(time).stem for time in (*times, *pinned) if time}
        for stray in self._folder.glob("[0-9]*"):
            if ".".join(stray.name.split(".")[:2]) not in kept or stray.suffix == ".tmp":
                stray.unlink()
        while (len(times) > MOST_KEPT or self._is_short_of_room()) and (time := least_missed(times, pinned)):
            times.remove(time)
            self.file(time).unlink()
            self.file(time).with_suffix(".json").unlink()

    def claim(self, model_id: str) -> None:
        """A model must not inherit the history of one that was deleted or replaced, which may yet be wanted."""
        if any(item.model_id != model_id for item in self.items()):
            aside = beside(self._path, HISTORY + ".old")
            shutil.rmtree(aside, ignore_errors=True)
            self._folder.rename(aside)

    def _is_short_of_room(self) -> bool:
        return shutil.disk_usage(self._folder).free < _SAVES_OF_ROOM * self._path.stat().st_size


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
    return any(each.to < item.saved_at < each.at for each in checkpoint.rollbacks)
