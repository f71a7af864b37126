"""Raising an alarm for a fault that would harm the model, and pinning a checkpoint from before it."""

import logging
import time
from contextlib import suppress
from dataclasses import replace

from stream_logreg.checkpoint.alarms import Accepted, alarms_in_force, pin_of
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.history import History, HistoryItem
from stream_logreg.checkpoint.join import JOIN, ShortWait
from stream_logreg.checkpoint.notes import Alarm
from stream_logreg.checkpoint.paths import seconds_between_looks
from stream_logreg.checkpoint.times import show_time
from stream_logreg.errors import Refusal
from stream_logreg.guard.drift import note_drift
from stream_logreg.guard.faults import THE_RECORDS, THE_WAIT, Fault
from stream_logreg.guard.gaps import LEAST_ABSENCE, TIMES_LONGEST
from stream_logreg.guard.presence import Presence
from stream_logreg.guard.recent import RecentRecords
from stream_logreg.guard.shifts import Shifts
from stream_logreg.model.importance import important_among
from stream_logreg.model.state import ModelState
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.monitors.history import HistoryKeeper
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.records.batch import Batch
from stream_logreg.records.counts import Counts
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")

# A young model is saved each time that its records double, so that an early fault finds something good to pin.
_FIRST_SAVE, _YOUNG = 1000, 100_000
_DOUBTFUL_RECORD_COST = 10  # in healthy records given up
_MOST_ALARMS = 20
_REPLAY_WATCHED_WHOLE, _REPLAY_SHARE = 25_000, 1 / 64  # records at first, and then of the rest
_LEAST_LOOK = LEAST_ABSENCE + 1000  # records, so that one look shows a field to be gone
_SHORT_RUN = LEAST_ABSENCE // (2 * TIMES_LONGEST)  # of one label, which even with the next batch's delays no alarm


class Guard(Monitor):
    """Unless the source is `live`, it only notes how regularly things come, for a live source that may follow."""

    def __init__(
        self, checkpoint: Checkpoint, path: Location, history: HistoryKeeper, live: bool, never_ends: bool
    ) -> None:
        self._checkpoint, self._path, self._history, self._live = checkpoint, path, history, live
        self._never_ends, self._short_since = never_ends, 0.0
        self._presence = Presence(checkpoint.gaps, checkpoint.model.learned, judging=live)
        self._shifts = Shifts(checkpoint.levels, checkpoint.model, judging=live)
        self._look_at, self._began = 0.0, checkpoint.model.learned
        self._allowance, self._origin = float(_REPLAY_WATCHED_WHOLE), ""  # records that may be looked at
        self._recent = RecentRecords(checkpoint) if live else None
        self._drop_accepted()
        for alarm in checkpoint.alarms:
            self._announce(alarm)

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        checkpoint, alarms = self._checkpoint, self._checkpoint.alarms
        if alarms:
            self._drop_accepted()
        if self._recent:
            self._recent.note(batch)
        if faults := self._faults_in(batch, log_odds):
            self._judge(faults)
        if self._recent:
            self._recent.forget_old()
        if self._never_ends and (short := checkpoint.short_wait):
            self._judge_wait(short)
        batch.save_now |= alarms != checkpoint.alarms or (self._live and self._has_doubled())

    def summed(self, counts: Counts, origin: str) -> None:
        self._presence.pass_over(counts.accepted)

    def allows_save(self) -> bool:
        return not self._doubtful_negatives()

    def ended(self) -> None:
        if count := self._doubtful_negatives():
            condition = self._checkpoint.settings.conditions[-1]
            raise Refusal(
                f"None of the last {count:,} records meets --positive-when, as if {condition.field!r} had new values "
                "or were not known yet, so the model would predict no positives. They were not saved.\nName each "
                "positive value, leave those records out with --where, or pass --shuffle if they are true negatives."
            )

    def _faults_in(self, batch: Batch, log_odds: Floats) -> list[Fault]:
        """Of a long replay, a look now and then, and at each new file, is enough to show what is usual."""
        self._allowance += _REPLAY_SHARE * len(batch)
        if len(batch) and batch.origins is None and batch.origin != self._origin:
            self._origin, self._allowance = batch.origin, max(self._allowance, 1)
        if not self._live and self._allowance <= 0:
            return self._pass_over(batch)
        if not self._live and (first := len(batch) - max(int(self._allowance), _LEAST_LOOK)) > 0:
            self._pass_over(batch.part(0, first))
            batch, log_odds = batch.part(first, len(batch)), log_odds[first:]
        self._allowance -= len(batch)
        return self._presence.note(batch) + self._shifts.note(batch, log_odds)

    def _pass_over(self, batch: Batch) -> list[Fault]:
        """But for its classes, if their gaps may matter."""
        counts = batch.counts
        if counts.longest_run > _SHORT_RUN or counts.changes < 2 or self._checkpoint.settings.positive_when:
            return self._presence.note(replace(batch, entries=batch.entries[:0], is_whole=False))
        self._presence.pass_over(counts.accepted)
        return []

    def _doubtful_negatives(self) -> int:
        """--positive-when rejects no value. Files can be read again, so need no alarm."""
        checkpoint = self._checkpoint
        is_judged = checkpoint.settings.positive_when and not self._live and JOIN not in checkpoint.positions
        return self._presence.positives_overdue() if is_judged and checkpoint.model.learned > self._began else 0

    def before_save(self) -> None:
        self._checkpoint.gaps, self._checkpoint.levels = self._presence.stored(), self._shifts.stored()

    def after_save(self) -> None:
        if self._recent:
            self._recent.mark()

    def _has_doubled(self) -> bool:
        """Not for a join that ends: it can be made again, and each save writes all the events that wait."""
        saved, may_save = self._history.learned_on_disk, self._never_ends or JOIN not in self._checkpoint.positions
        return may_save and saved < _YOUNG and self._checkpoint.model.learned >= max(2 * saved, _FIRST_SAVE)

    def _drop_accepted(self) -> None:
        if time.monotonic() < self._look_at:
            return
        self._look_at = time.monotonic() + seconds_between_looks(self._path)
        alarms = alarms_in_force(self._checkpoint, self._path)
        if alarms != self._checkpoint.alarms:
            self._checkpoint.alarms = alarms
            log.info("The alarm was accepted.")

    def _judge(self, faults: list[Fault]) -> None:
        unwatched = Accepted.read(self._path).for_good
        causes = _without_side_effects(faults, any(alarm.subject == THE_RECORDS for alarm in self._checkpoint.alarms))
        watched = [each for each in causes if each.subject not in unwatched]
        important = self._important_fields(watched)
        harmful = [each for each in watched if not each.field or each.field in important]
        for fault in sorted(harmful, key=lambda each: (each.kind == "vague", each.last_healthy)):
            if fault.kind != "vague" or not self._checkpoint.alarms:
                self._raise_alarm(fault, time.time())
        if not harmful:
            more = f" There were {len(faults) - 1:,} more such changes." if len(faults) > 1 else ""
            note_drift(self._checkpoint, faults[0].message + more)

    def _important_fields(self, faults: list[Fault]) -> set[int]:
        """A field that has vanished keeps its weights. One that has shifted is judged by a model from before."""
        important = important_among(self._checkpoint.model, {f.field: f.lasted for f in faults if f.field and f.lasted})
        if shifted := [each for each in faults if each.field and each.kind != "absence"]:
            model = self._model_before(min(shifted, key=lambda each: each.last_healthy))
            important |= important_among(model, {each.field: model.learned for each in shifted})
        return important

    def _model_before(self, fault: Fault) -> ModelState:
        return (self._read(self._healthy_before(fault)) or self._checkpoint).model

    def _read(self, item: HistoryItem | None) -> Checkpoint | None:
        if item:
            is_current = item.saved_at == self._checkpoint.saved_at
            with suppress(Refusal, OSError):
                return read_checkpoint(self._path if is_current else History(self._path).file(item.saved_at))
        return None

    def _pin_for(self, fault: Fault) -> float | None:
        """If good records came between the last healthy save and the fault, a checkpoint is made that has them."""
        saved = self._healthy_before(fault)
        if self._recent and fault.last_healthy > (saved.learned if saved else 0):
            rebuilt, earlier = self._recent.rebuilt(fault.last_healthy), self._read(saved)
            if rebuilt and not alarms_in_force(rebuilt, self._path):
                rebuilt.gaps, rebuilt.levels = (earlier.gaps, earlier.levels) if earlier else (None, None)
                self._history.add(replace(rebuilt, alarms=[]))
                return rebuilt.saved_at
        return saved.saved_at if saved else None

    def _healthy_before(self, fault: Fault) -> HistoryItem | None:
        return last_healthy(self._history.unmarked(), fault.last_healthy, fault.doubtful)

    def _judge_wait(self, short: ShortWait) -> None:
        since = short.alarm_since or -1.0
        if since == self._short_since:
            return
        self._short_since, accepted = since, Accepted.read(self._path)
        if not short.alarm_since or since in accepted.alarms or THE_WAIT in accepted.for_good:
            log.warning(short.message)
            return
        counts = self._checkpoint.summary()[JOIN]
        harmed = counts["matched"] + counts["negatives"] - short.unharmed
        self._raise_alarm(
            Fault("shift", THE_WAIT, short.message, max(self._checkpoint.model.learned - harmed, 0)), since
        )

    def _raise_alarm(self, fault: Fault, since: float) -> None:
        alarms = self._checkpoint.alarms
        if len(alarms) < _MOST_ALARMS and all(alarm.subject != fault.subject for alarm in alarms):
            alarm = Alarm(fault.subject, fault.message, since, fault.last_healthy, self._pin_for(fault))
            self._checkpoint.alarms = [*alarms, alarm]
            self._announce(alarm)

    def _announce(self, alarm: Alarm) -> None:
        pinned = pin_of(self._checkpoint.alarms)
        effect = f"keep to the checkpoint of {show_time(pinned)}" if pinned else "have no healthy checkpoint to use"
        log.warning(f"ALARM: {alarm.message} Predictions {effect}. `stream-logreg status` says what to do.")


def _without_side_effects(faults: list[Fault], is_repeating: bool) -> list[Fault]:
    """A stuck field makes records more alike, and one record that takes over leaves every field stuck."""
    if not is_repeating and all(each.subject != THE_RECORDS for each in faults):
        return faults
    if (
        not is_repeating
        and len({each.field for each in faults if each.field}) == 1
        and any(each.kind == "stuck" for each in faults)
    ):
        return [each for each in faults if each.subject != THE_RECORDS]
    return [each for each in faults if each.subject == THE_RECORDS or each.kind == "absence"]


def last_healthy(items: list[HistoryItem], last_seen: int, usual_gap: int) -> HistoryItem | None:
    """The fault began within a usual gap of the last sighting. A checkpoint saved in that gap may be healthy or not,
    so it is taken only if the one before is much older."""

    def cost(item: HistoryItem) -> int:
        return max(last_seen - item.learned, _DOUBTFUL_RECORD_COST * (item.learned - last_seen))

    candidates = [item for item in reversed(items) if 0 < item.learned <= last_seen + usual_gap]
    return min(candidates, key=cost, default=None)
