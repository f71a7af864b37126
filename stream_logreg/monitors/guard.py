"""Raising an alarm when a class or an important field vanishes from a live source, and pinning a healthy checkpoint."""

import logging
import time
from pathlib import Path

import numpy as np

from stream_logreg.checkpoint.alarms import Accepted, Alarm, alarms_in_force, alarms_saved_in, pin_of, set_alarms
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.history import Entry
from stream_logreg.checkpoint.moments import show_moment
from stream_logreg.monitors.archivist import Archivist
from stream_logreg.monitors.drift import note_drift
from stream_logreg.monitors.importance import is_important
from stream_logreg.monitors.monitor import Monitor
from stream_logreg.monitors.silences import CLASSES, SIGNAL, watch
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Floats
from stream_logreg.records.fields import IGNORED, FieldTable

log = logging.getLogger("stream_logreg")

KEY = "guard"
_FIRST_SAVE = 1000  # records, so that an early fault finds something to pin
_DOUBTFUL_RECORD_COST = 10  # in healthy records given up
_MOST_ALARMS = 20


class Guard(Monitor):
    """Unless the source is `live`, it only gets to know the records' habits, for a live source that may follow."""

    def __init__(self, checkpoint: Checkpoint, path: Path, archivist: Archivist, live: bool) -> None:
        self._checkpoint, self._path, self._archivist, self._live = checkpoint, path, archivist, live
        self._now = checkpoint.model.learned
        self._names: list[str] = []  # of the fields
        self._signals = np.zeros(0, SIGNAL)
        self._follow_operator()
        for alarm in alarms_saved_in(checkpoint):
            self._announce(alarm)

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        batch.save_now |= self._follow_operator()
        if not len(batch) or batch.fields is None:
            return
        self._meet_fields(batch, batch.fields)
        watch(batch.records, batch.entries, self._signals, self._now, self._live)
        self._now = self._checkpoint.model.learned
        for number in np.flatnonzero(self._signals["missed_after"]).tolist():
            batch.save_now |= self._missed(number, batch.fields)
            self._signals["missed_after"][number] = 0
        batch.save_now |= self._live and not self._checkpoint.saved_at and self._now >= _FIRST_SAVE

    def before_save(self) -> None:
        if len(self._signals):
            self._checkpoint.notes[KEY] = {"now": self._now, "fields": self._names, "signals": self._signals}

    def _follow_operator(self) -> bool:
        """Drop the alarms that have been accepted. True if there were any."""
        alarms = alarms_in_force(self._checkpoint, self._path)
        if alarms == alarms_saved_in(self._checkpoint):
            return False
        set_alarms(self._checkpoint, alarms)
        log.info("The alarm was accepted.")
        return True

    def _meet_fields(self, batch: Batch, fields: FieldTable) -> None:
        if new := [fields.name(field) for field in range(len(self._names), len(fields))]:
            is_first = not self._names
            self._names = self._names + new
            self._signals = np.append(self._signals, np.zeros(CLASSES * is_first + len(new), SIGNAL))
            if is_first and KEY in self._checkpoint.notes:
                self._restore(batch)

    def _restore(self, batch: Batch) -> None:
        saved, signals = self._checkpoint.notes[KEY], self._signals
        numbers = {name: number for number, name in enumerate(saved["fields"], CLASSES) if name}
        signals[:CLASSES] = saved["signals"][:CLASSES]
        for number, name in enumerate(self._names, CLASSES):
            if name in numbers:
                signals[number] = saved["signals"][numbers[name]]
        for moment in ("first", "last", "longest_at"):
            signals[moment] += self._now - saved["now"]  # records that were learned unwatched are no silence
        # What had already gone from earlier files is not this source's fault.
        watch(batch.records[:0], batch.entries, signals, self._now, self._live)
        signals["missed_after"] = 0

    def _missed(self, number: int, fields: FieldTable) -> bool:
        """True if this raises an alarm."""
        signal = self._signals[number]
        last_seen, longest = int(signal["missed_after"]), int(signal["longest"])
        if number < CLASSES:
            subject, matters = f"the {'positive' if number else 'negative'} class", True
        elif (name := self._names[number - CLASSES]) and fields.rows["use"][number - CLASSES] < IGNORED:
            subject = f"the field {name[:200]!r}"
            matters = is_important(self._checkpoint.model, name, last_seen - int(signal["first"]))
        else:
            return False
        habit = f"it was never absent for more than {longest:,} records" if longest else "every record had it"
        message = f"T{subject[1:]} vanished after record {last_seen:,}. Before that, {habit}."
        if not matters or subject in Accepted.read(self._path).for_good:
            note_drift(self._checkpoint, message)
            return False
        alarms = alarms_saved_in(self._checkpoint)
        if len(alarms) >= _MOST_ALARMS or any(alarm.subject == subject for alarm in alarms):
            return False
        healthy = last_healthy(self._archivist.unmarked(), last_seen, longest)
        alarm = Alarm(subject, message, time.time(), last_seen, healthy.saved_at if healthy else None)
        set_alarms(self._checkpoint, [*alarms, alarm])
        self._announce(alarm)
        return True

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
