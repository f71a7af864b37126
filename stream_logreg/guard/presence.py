"""The guard's memory of how regularly each class and field has come."""

import numpy as np

from stream_logreg.checkpoint.notes import Gaps
from stream_logreg.guard.faults import Fault, field_subject
from stream_logreg.guard.gaps import CLASSES, SAMPLING_GAP, SIGNAL, watch
from stream_logreg.native.arrays import Table
from stream_logreg.records.batch import Batch, FieldNames


class Presence:
    def __init__(self, saved: Gaps | None, now: int, judging: bool) -> None:
        saved = saved or Gaps(now, np.zeros(CLASSES, SIGNAL))
        self._now, self._judging = now, judging
        self._signals = saved.signals.copy()
        _excuse(self._signals, now - saved.now)
        self._unwatched = 0  # records that are yet to be excused
        # What had already gone from earlier files is not this source's fault.
        if judging:
            _mark_absences(self._signals, now)
        self._signals["missed_after"] = 0

    def stored(self) -> Gaps:
        self._catch_up()
        return Gaps(self._now, self._signals)

    def pass_over(self, records: int) -> None:
        self._unwatched += records

    def _catch_up(self) -> None:
        if self._unwatched:
            _excuse(self._signals, self._unwatched)
            self._now, self._unwatched = self._now + self._unwatched, 0

    def positives_overdue(self) -> int:
        """The records since the last positive if that is far too many, even when not judging, and otherwise 0."""
        self._catch_up()
        classes = self._signals[:CLASSES].copy()
        classes["reported"] = 0
        _mark_absences(classes, self._now)
        return int(self._now - classes["last"][1]) if classes["reported"][1] else 0

    def note(self, batch: Batch) -> list[Fault]:
        """The absences that have become too long with this batch."""
        if not len(batch) or batch.fields is None:
            return []
        self._catch_up()
        before = self._now
        if not batch.is_whole and not len(batch.entries):
            self._now = watch(batch.records, batch.entries[:0], self._signals[:CLASSES], before, self._judging)
            _excuse(self._signals[CLASSES:], self._now - before)
        else:
            if (lacking := CLASSES + batch.fields.counters["count"].item() - len(self._signals)) > 0:
                self._signals = np.append(self._signals, np.zeros(lacking, SIGNAL))
            self._now = watch(batch.records, batch.entries, self._signals, before, self._judging)
        missed = np.flatnonzero(self._signals["missed_after"]).tolist()
        absences = [self._absence(number, batch.fields) for number in missed]
        self._signals["missed_after"][missed] = 0
        return list(filter(None, absences))

    def _absence(self, number: int, fields: FieldNames) -> Fault | None:
        field = max(number - CLASSES, 0)
        first, last, gap = self._signals[["first", "missed_after", "longest"]][number].item()
        gap = max(gap, SAMPLING_GAP * (number >= CLASSES))
        subject = field_subject(fields, field) if number >= CLASSES else f"the {('negative', 'positive')[number]} class"
        if not subject:
            return None
        message = (
            f"T{subject[1:]} vanished after about record {last:,}. Its longest gap had been {gap:,} records at most."
        )
        return Fault("absence", subject, message, last, gap, field, last - first)


def _mark_absences(signals: Table, now: int) -> None:
    """Those that are already too long."""
    nothing = Batch.empty()
    watch(nothing.records, nothing.entries, signals, now, True)


def _excuse(signals: Table, records: int) -> None:
    """Records that were learned unwatched are no absence."""
    for column in ("first", "last", "longest_at"):
        signals[column] += records
