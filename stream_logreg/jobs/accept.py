"""Accept a checkpoint's alarms, so that predictions follow the learner again. It may be running."""

from pathlib import Path

from stream_logreg.checkpoint.alarms import Accepted, Alarm, alarms_in_force, alarms_saved_in
from stream_logreg.checkpoint.file import read_checkpoint


def accept(path: Path, for_good: bool = False) -> list[Alarm]:
    """Returns the alarms that were in force. Accepted `for_good`, their subjects raise no more."""
    checkpoint = read_checkpoint(path)
    if alarms := alarms_in_force(checkpoint, path):
        unwatched = {*Accepted.read(path).for_good, *(alarm.subject for alarm in alarms if for_good)}
        Accepted([alarm.since for alarm in alarms_saved_in(checkpoint)], sorted(unwatched)).write(path)
    return alarms
