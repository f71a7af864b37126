"""The guard's memory of how regularly each class and field has come, which the checkpoint keeps by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_logreg.monitors.silences import CLASSES, SIGNAL, watch
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Table
from stream_logreg.records.fields import IGNORED, FieldTable

# A long replay is for speed, and its fields' habits show well enough in some of its batches.
_REPLAY_WATCHED_WHOLE, _REPLAY_BATCHES_EACH = 200_000, 4


@dataclass(frozen=True)
class Absence:
    subject: str
    field: str | None  # or else it is a class
    first_seen: int  # in records learned
    last_seen: int
    longest_gap: int  # before this one

    @property
    def message(self) -> str:
        gap = self.longest_gap
        habit = f"its longest gap was {gap:,} records" if gap else "every record had it"
        return f"T{self.subject[1:]} vanished after record {self.last_seen:,}. Before that, {habit}."


class Habits:
    def __init__(self, saved: dict[str, Any] | None, now: int, judging: bool) -> None:
        saved = saved or {"now": now, "fields": [], "signals": np.zeros(CLASSES, SIGNAL)}
        self._now, self._judging, self._batches = now, judging, 0
        self._names: list[str] = saved["fields"]
        self._signals: Table = saved["signals"].copy()
        self._fields: FieldTable | None = None
        _excuse(self._signals, now - saved["now"])
        # What had already gone from earlier files is not this source's fault.
        nothing = Batch.empty()
        if judging:
            watch(nothing.records, nothing.entries, self._signals, now, True)
        self._signals["missed_after"] = 0

    def stored(self) -> dict[str, Any]:
        return {"now": self._now, "fields": self._names, "signals": self._signals}

    def note(self, batch: Batch) -> list[Absence]:
        """The absences that have become too long with this batch."""
        if not len(batch) or batch.fields is None:
            return []
        before, self._batches = self._now, self._batches + 1
        featureless = batch.records["stop"][-1] > len(batch.entries)  # a worker keeps the features to itself
        passed_over = not self._judging and before > _REPLAY_WATCHED_WHOLE and self._batches % _REPLAY_BATCHES_EACH
        if featureless or passed_over:
            self._now = watch(batch.records, batch.entries[:0], self._signals[:CLASSES], before, self._judging)
            _excuse(self._signals[CLASSES:], self._now - before)
        else:
            self._line_up(batch.fields)
            self._now = watch(batch.records, batch.entries, self._signals, before, self._judging)
        missed = np.flatnonzero(self._signals["missed_after"]).tolist()
        absences = [self._absence(number) for number in missed if number < CLASSES or self._is_used(number - CLASSES)]
        self._signals["missed_after"][missed] = 0
        return absences

    def _line_up(self, fields: FieldTable) -> None:
        """Give each of this table's fields a signal, in the table's order."""
        first = len(self._names) if fields is self._fields else 0
        if first == len(fields):
            return
        known = {} if first else dict(zip(self._names, self._signals[CLASSES:], strict=True))
        names = [fields.name(field) for field in range(first, len(fields))]
        signals = np.zeros(len(names), SIGNAL)
        for place, name in enumerate(names):
            if name and name in known:
                signals[place] = known[name]
        self._names, self._signals = self._names[:first] + names, np.append(self._signals[: CLASSES + first], signals)
        self._fields = fields

    def _is_used(self, field: int) -> bool:
        return bool(self._names[field] and self._fields and self._fields.rows["use"][field] < IGNORED)

    def _absence(self, number: int) -> Absence:
        field = self._names[number - CLASSES] if number >= CLASSES else None
        subject = f"the field {field[:200]!r}" if field else f"the {'positive' if number else 'negative'} class"
        return Absence(subject, field, *(int(self._signals[n][number]) for n in ("first", "missed_after", "longest")))


def _excuse(signals: Table, records: int) -> None:
    """Records that were learned unwatched are no silence."""
    for moment in ("first", "last", "longest_at"):
        signals[moment] += records
