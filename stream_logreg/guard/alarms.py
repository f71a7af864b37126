"""Raising an alarm when a class or a field vanishes, or a wait is too short, and pinning a healthy checkpoint."""

import logging
import time
from pathlib import Path

from stream_logreg.checkpoint.alarms import Accepted, alarms_in_force, pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.history import HistoryItem
from stream_logreg.checkpoint.join import JOIN, ShortWait
from stream_logreg.checkpoint.notes import Alarm
from stream_logreg.checkpoint.times import show_time
from stream_logreg.guard.drift import note_drift
from stream_logreg.guard.presence import Absence, Presence
from stream_logreg.model.importance import important_among
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.monitors.history import HistoryKeeper
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.records.batch import Batch

log = logging.getLogger("stream_logreg")

_FIRST_SAVE = 1000  # records, so that an early fault finds something to pin
_DOUBTFUL_RECORD_COST = 10  # in healthy records given up
_MOST_ALARMS = 20
_THE_WAIT = "the wait"


class Guard(Monitor):
    """Unless the source is `live`, it only notes how regularly things come, for a live source that may follow."""

    def __init__(
        self, checkpoint: Checkpoint, path: Path, history: HistoryKeeper, live: bool, never_ends: bool
    ) -> None:
        self._checkpoint, self._path, self._history, self._live = checkpoint, path, history, live
        self._watches_wait, self._short_since = never_ends, 0.0
        self._presence = Presence(checkpoint.gaps, checkpoint.model.learned, judging=live)
        self._drop_accepted()
        for alarm in checkpoint.alarms:
            self._announce(alarm)

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        checkpoint, alarms = self._checkpoint, self._checkpoint.alarms
        self._drop_accepted()
        if absences := self._presence.note(batch):
            self._judge(absences)
        if self._watches_wait and (short := checkpoint.short_wait):
            self._judge_wait(short)
        needs_first = self._live and self._history.learned_on_disk < _FIRST_SAVE <= checkpoint.model.learned
        batch.save_now |= needs_first or alarms != checkpoint.alarms

    def before_save(self) -> None:
        self._checkpoint.gaps = self._presence.stored()

    def _drop_accepted(self) -> None:
        alarms = alarms_in_force(self._checkpoint, self._path)
        if alarms != self._checkpoint.alarms:
            self._checkpoint.alarms = alarms
            log.info("The alarm was accepted.")

    def _judge(self, absences: list[Absence]) -> None:
        unwatched = Accepted.read(self._path).for_good
        watched = [each for each in absences if each.subject not in unwatched]
        lasted = {each.field: each.last_seen - each.first_seen for each in watched if each.field}
        important = important_among(self._checkpoint.model, lasted)
        faults = [each for each in watched if not each.field or each.field in important]
        for absence in sorted(faults, key=lambda each: each.last_seen):
            self._raise_alarm(absence.subject, absence.message, time.time(), absence.last_seen, absence.longest_gap)
        if not faults:
            more = f" So did {len(absences) - 1:,} more." if len(absences) > 1 else ""
            note_drift(self._checkpoint, absences[0].message + more)

    def _judge_wait(self, short: ShortWait) -> None:
        since = short.alarm_since or -1.0
        if since == self._short_since:
            return
        self._short_since, accepted = since, Accepted.read(self._path)
        if not short.alarm_since or since in accepted.alarms or _THE_WAIT in accepted.for_good:
            log.warning(short.message)
            return
        counts = self._checkpoint.summary()[JOIN]
        harmed = counts["matched"] + counts["negatives"] - short.unharmed
        self._raise_alarm(_THE_WAIT, short.message, since, max(self._checkpoint.model.learned - harmed, 0), 0)

    def _raise_alarm(self, subject: str, message: str, since: float, last_seen: int, usual_gap: int) -> None:
        alarms = self._checkpoint.alarms
        if len(alarms) < _MOST_ALARMS and all(alarm.subject != subject for alarm in alarms):
            healthy = last_healthy(self._history.unmarked(), last_seen, usual_gap)
            alarm = Alarm(subject, message, since, last_seen, healthy.saved_at if healthy else None)
            self._checkpoint.alarms = [*alarms, alarm]
            self._announce(alarm)

    def _announce(self, alarm: Alarm) -> None:
        pinned = pin_of(self._checkpoint.alarms)
        effect = f"keep to the checkpoint of {show_time(pinned)}" if pinned else "have no healthy checkpoint to use"
        log.warning(f"ALARM: {alarm.message} Predictions {effect} until you run `accept` or `rollback`.")


def last_healthy(items: list[HistoryItem], last_seen: int, usual_gap: int) -> HistoryItem | None:
    """The fault began within a usual gap of the last sighting. A checkpoint saved in that gap may be healthy or not,
    so it is taken only if the one before is much older."""

    def cost(item: HistoryItem) -> int:
        return max(last_seen - item.learned, _DOUBTFUL_RECORD_COST * (item.learned - last_seen))

    candidates = [item for item in reversed(items) if 0 < item.learned <= last_seen + usual_gap]
    return min(candidates, key=cost, default=None)
