"""Raising an alarm when a class or an important field vanishes from a live source, and pinning a healthy checkpoint."""

import logging
import time
from pathlib import Path

from stream_logreg.checkpoint.alarms import Accepted, Alarm, alarms_in_force, alarms_saved_in, pin_of, set_alarms
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.history import Entry
from stream_logreg.checkpoint.moments import show_moment
from stream_logreg.monitors.archivist import Archivist
from stream_logreg.monitors.drift import note_drift
from stream_logreg.monitors.habits import Absence, Habits
from stream_logreg.monitors.importance import important_among
from stream_logreg.monitors.monitor import Monitor
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Floats

log = logging.getLogger("stream_logreg")

KEY = "guard"
_FIRST_SAVE = 1000  # records, so that an early fault finds something to pin
_DOUBTFUL_RECORD_COST = 10  # in healthy records given up
_MOST_ALARMS = 20


class Guard(Monitor):
    """Unless the source is `live`, it only gets to know the records' habits, for a live source that may follow."""

    def __init__(self, checkpoint: Checkpoint, path: Path, archivist: Archivist, live: bool) -> None:
        self._checkpoint, self._path, self._archivist, self._live = checkpoint, path, archivist, live
        self._habits = Habits(checkpoint.notes.get(KEY), checkpoint.model.learned, judging=live)
        self._drop_accepted()
        for alarm in alarms_saved_in(checkpoint):
            self._announce(alarm)

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        checkpoint, alarms = self._checkpoint, alarms_saved_in(self._checkpoint)
        self._drop_accepted()
        if absences := self._habits.note(batch):
            self._judge(absences)
        needs_first = self._live and self._archivist.learned_on_disk < _FIRST_SAVE <= checkpoint.model.learned
        batch.save_now |= needs_first or alarms != alarms_saved_in(checkpoint)

    def before_save(self) -> None:
        self._checkpoint.notes[KEY] = self._habits.stored()

    def _drop_accepted(self) -> None:
        alarms = alarms_in_force(self._checkpoint, self._path)
        if alarms != alarms_saved_in(self._checkpoint):
            set_alarms(self._checkpoint, alarms)
            log.info("The alarm was accepted.")

    def _judge(self, absences: list[Absence]) -> None:
        unwatched = Accepted.read(self._path).for_good
        watched = [each for each in absences if each.subject not in unwatched]
        lasted = {each.field: each.last_seen - each.first_seen for each in watched if each.field}
        important = important_among(self._checkpoint.model, lasted)
        faults = [each for each in watched if not each.field or each.field in important]
        for absence in sorted(faults, key=lambda each: each.last_seen):
            self._raise_alarm(absence)
        if not faults:
            more = f" So did {len(absences) - 1:,} more." if len(absences) > 1 else ""
            note_drift(self._checkpoint, absences[0].message + more)

    def _raise_alarm(self, absence: Absence) -> None:
        alarms = alarms_saved_in(self._checkpoint)
        if len(alarms) < _MOST_ALARMS and all(alarm.subject != absence.subject for alarm in alarms):
            healthy = last_healthy(self._archivist.unmarked(), absence.last_seen, absence.longest_gap)
            pinned = healthy.saved_at if healthy else None
            alarm = Alarm(absence.subject, absence.message, time.time(), absence.last_seen, pinned)
            set_alarms(self._checkpoint, [*alarms, alarm])
            self._announce(alarm)

    def _announce(self, alarm: Alarm) -> None:
        pinned = pin_of(alarms_saved_in(self._checkpoint))
        effect = f"keep to the checkpoint of {show_moment(pinned)}" if pinned else "have no healthy checkpoint to use"
        log.warning(f"ALARM: {alarm.message} Predictions {effect} until you run `accept` or `rollback`.")


def last_healthy(entries: list[Entry], last_seen: int, usual_gap: int) -> Entry | None:
    """The fault began within a usual gap of the last sighting. A checkpoint saved in that gap may be healthy or not,
    so it is taken only if the one before is much older."""

    def cost(entry: Entry) -> int:
        return max(last_seen - entry.learned, _DOUBTFUL_RECORD_COST * (entry.learned - last_seen))

    candidates = [entry for entry in reversed(entries) if 0 < entry.learned <= last_seen + usual_gap]
    return min(candidates, key=cost, default=None)
