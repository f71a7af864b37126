"""The guard's alarms. They are saved in the checkpoint, which marks it, and hold until the operator answers them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from stream_logreg.checkpoint.atomic import replacing
from stream_logreg.checkpoint.beside import beside
from stream_logreg.checkpoint.contents import Checkpoint

KEY = "alarms"


@dataclass(frozen=True)
class Alarm:
    subject: str  # what went missing, such as "the positive class"
    message: str
    since: float  # when it was raised, in seconds since 1970
    last_seen: int  # in records learned
    pinned: float | None  # when the last healthy checkpoint was saved, if there is one


@dataclass(frozen=True)
class Accepted:
    """The operator's answers. They have a file of their own, since a running learner holds the checkpoint's lock."""

    alarms: list[float] = field(default_factory=list)  # by `since`
    for_good: list[str] = field(default_factory=list)  # subjects that raise no more alarms

    @classmethod
    def read(cls, path: Path) -> "Accepted":
        try:
            return cls(**json.loads(accepted_file(path).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls()

    def write(self, path: Path) -> None:
        accepted_file(path).parent.mkdir(exist_ok=True)
        with replacing(accepted_file(path)) as temporary:
            temporary.write_text(json.dumps(asdict(self)))


def accepted_file(path: Path) -> Path:
    return beside(path, "history") / "accepted.json"


def alarms_saved_in(checkpoint: Checkpoint) -> list[Alarm]:
    return [Alarm(**alarm) for alarm in checkpoint.notes.get(KEY, [])]


def alarms_in_force(checkpoint: Checkpoint, path: Path) -> list[Alarm]:
    alarms = alarms_saved_in(checkpoint)
    accepted = Accepted.read(path).alarms if alarms else []
    return [alarm for alarm in alarms if alarm.since not in accepted]


def set_alarms(checkpoint: Checkpoint, alarms: list[Alarm]) -> None:
    checkpoint.notes[KEY] = [asdict(alarm) for alarm in alarms]


def pin_of(alarms: list[Alarm]) -> float | None:
    """The checkpoint from before all of these faults."""
    return min((alarm.pinned or 0.0 for alarm in alarms), default=0.0) or None
