"""Raising an alarm for a fault that would harm the model, and pinning a checkpoint from before it."""

import logging
import shlex
import time
from contextlib import suppress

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
from stream_logreg.guard.presence import Presence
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


class Guard(Monitor):
    """Unless the source is `live`, it only notes how regularly things come, for a live source that may follow."""

    def __init__(
        self, checkpoint: Checkpoint, path: Location, history: HistoryKeeper, live: bool, never_ends: bool
    ) -> None:
        self._checkpoint, self._path, self._history, self._live = checkpoint, path, history, live
        self._watches_wait, self._short_since = never_ends, 0.0
        self._presence = Presence(checkpoint.gaps, checkpoint.model.learned, judging=live)
        self._shifts = Shifts(checkpoint.levels, checkpoint.model, judging=live)
        self._look_at, self._began = 0.0, checkpoint.model.learned
        self._drop_accepted()
        for alarm in checkpoint.alarms:
            self._announce(alarm)

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        checkpoint, alarms = self._checkpoint, self._checkpoint.alarms
        self._drop_accepted()
        if faults := self._presence.note(batch) + self._shifts.note(batch, log_odds):
            self._judge(faults)
        if self._watches_wait and (short := checkpoint.short_wait):
            self._judge_wait(short)
        saved = self._history.learned_on_disk
        has_doubled = self._live and saved < _YOUNG and checkpoint.model.learned >= max(2 * saved, _FIRST_SAVE)
        batch.save_now |= (has_doubled and self._may_save_early()) or alarms != checkpoint.alarms

    def summed(self, counts: Counts, origin: str) -> None:
        self._presence.pass_over(counts.accepted)

    def allows_save(self) -> bool:
        return not self._doubtful_negatives()

    def ended(self) -> None:
        if count := self._doubtful_negatives():
            condition = self._checkpoint.settings.conditions[-1]
            raise Refusal(
                f"None of the last {count:,} records meets --positive-when, as if {condition.field!r} had vanished or "
                f"were not known yet, so the model would predict no positives. They were not saved.\nLeave them out, "
                f"as with --where {shlex.quote(condition.field + '!=')}, or pass --shuffle if they are true negatives."
            )

    def _doubtful_negatives(self) -> int:
        """--positive-when rejects no record for lacking its field. Files can be read again, so need no alarm."""
        checkpoint = self._checkpoint
        is_judged = checkpoint.settings.positive_when and not self._live and JOIN not in checkpoint.positions
        return self._presence.positives_overdue() if is_judged and checkpoint.model.learned > self._began else 0

    def before_save(self) -> None:
        self._checkpoint.gaps, self._checkpoint.levels = self._presence.stored(), self._shifts.stored()

    def _may_save_early(self) -> bool:
        """Each save of a join writes all the events that wait, and a run that ends can be made again."""
        join = None if self._watches_wait else self._checkpoint.summary().get(JOIN)
        return not join or join["pending"] < _YOUNG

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
        if healthy := self._healthy_before(fault):
            is_current = healthy.saved_at == self._checkpoint.saved_at
            with suppress(Refusal, OSError):
                return read_checkpoint(self._path if is_current else History(self._path).file(healthy.saved_at)).model
        return self._checkpoint.model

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
            healthy = self._healthy_before(fault)
            alarm = Alarm(
                fault.subject, fault.message, since, fault.last_healthy, healthy.saved_at if healthy else None
            )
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
