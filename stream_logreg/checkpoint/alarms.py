"""The guard's alarms. They are saved in the checkpoint, which marks it, and hold until the operator answers them."""

import json
from dataclasses import asdict, dataclass, field

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.notes import Alarm
from stream_logreg.checkpoint.paths import HISTORY, beside, read_if_there, storage_of
from stream_logreg.stores.objects import Location


@dataclass(frozen=True)
class Accepted:
    """The operator's answers. They have a file of their own, since a running learner holds the checkpoint's lock."""

    alarms: list[float] = field(default_factory=list)  # by `since`
    for_good: list[str] = field(default_factory=list)  # subjects that raise no more alarms

    @classmethod
    def read(cls, path: Location) -> Accepted:
        try:
            return cls(**json.loads(read_if_there(accepted_file(path))))
        except ValueError, TypeError:
            return cls()

    def write(self, path: Location) -> None:
        storage = storage_of(path)
        storage.make_folder(beside(path, HISTORY))
        storage.replace(accepted_file(path), json.dumps(asdict(self)).encode())


def accepted_file(path: Location) -> Location:
    return beside(path, HISTORY) / "accepted.json"


def alarms_in_force(checkpoint: Checkpoint, path: Location) -> list[Alarm]:
    alarms = checkpoint.alarms
    accepted = Accepted.read(path).alarms if alarms else []
    return [alarm for alarm in alarms if alarm.since not in accepted]


def pin_of(alarms: list[Alarm]) -> float | None:
    """The checkpoint from before all of these faults."""
    if not alarms or not all(alarm.pinned for alarm in alarms):
        return None
    return min(alarms, key=lambda alarm: (alarm.last_seen, alarm.pinned or 0)).pinned
