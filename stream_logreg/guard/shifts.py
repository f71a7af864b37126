"""Faults that leave every class and field in place: swapped labels, a new unit, a stuck value, repeated records."""

from typing import Any

import numpy as np

from stream_logreg.checkpoint.notes import Levels
from stream_logreg.guard.faults import THE_LABELS, THE_RECORDS, Fault, field_subject
from stream_logreg.guard.levels import (
    AGREEMENT,
    CHANGES,
    LEVEL,
    OF_FIELD,
    OF_STREAM,
    POSITIVES,
    REPEATS,
    SIZE,
    SKILL,
)
from stream_logreg.guard.sampling import (
    ASSOCIATION,
    BLOCK,
    FEATURE_BITS,
    RECORD_BITS,
    VALUES,
    Sums,
    end_block_early,
    gather,
)
from stream_logreg.model.state import NEXT_REVIEW, ModelState
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.records.batch import Batch, FieldNames

MOST_FIELDS = 2000
_LONG_STRETCH = 5 * BLOCK  # between two saves


class Shifts:
    def __init__(self, saved: Levels | None, model: ModelState, judging: bool) -> None:
        self._sums = Sums(*(np.array(getattr(saved, name)) for name in Sums._fields)) if saved else _new_sums()
        self._model, self._judging = model, judging
        self._reviewed = 0
        self._saved_with = model.learned

    def stored(self) -> Levels:
        """After a long stretch a block ends here, so that a fault is plainly before this checkpoint or after it."""
        now = self._model.learned
        if now - self._saved_with >= _LONG_STRETCH and self._sums.counters[0]:
            end_block_early(self._sums, now, self._judging)
        self._saved_with = now
        return Levels(*self._sums)

    def note(self, batch: Batch, log_odds: Floats) -> list[Fault]:
        """The shifts that have become clear with this batch."""
        if not len(batch) or batch.fields is None or batch.pass_number:
            return []
        self._follow_fields(batch.fields)
        before = self._model.learned - batch.counts.accepted
        gather(batch.records, batch.entries, log_odds, self._sums, before, self._judging)
        found = np.flatnonzero(self._sums.levels["found_from"]).tolist()
        faults = [self._fault(number, batch.fields) for number in found]
        self._sums.levels["found_from"][found] = 0
        return list(filter(None, faults))

    def _follow_fields(self, fields: FieldNames) -> None:
        """A record that is sent again may have a new id or counter, so those don't tell records apart."""
        levels, values = self._sums[:2]
        if (lacking := min(fields.counters["count"].item(), 1 + MOST_FIELDS) - len(values)) > 0:
            levels, values = _lengthened(levels, OF_FIELD * lacking), _lengthened(values, lacking)
            self._sums = self._sums._replace(levels=levels, values=values)
        if self._reviewed != self._model.counters[NEXT_REVIEW]:
            self._reviewed, groups = int(self._model.counters[NEXT_REVIEW]), self._model.groups
            unique = groups["field"][(groups["thinning"] > 0) | (groups["is_rising"] > 0)]
            if not values["is_unique"][unique := unique[unique < len(values)]].all():
                values["is_unique"][unique], levels["blocks"][REPEATS] = True, 0

    def _fault(self, number: int, fields: FieldNames) -> Fault | None:
        level = self._sums.levels[number]
        field, place = divmod(number - OF_STREAM, OF_FIELD)
        field, kind = (field, CHANGES + place) if number >= OF_STREAM else (0, number)
        subject = field_subject(fields, field) if kind >= CHANGES else THE_RECORDS if kind == REPEATS else THE_LABELS
        if not subject:
            return None
        start, message = int(level["found_from"]), _describe(kind, level, f"T{subject[1:]}")
        doubtful = min(start, BLOCK)  # the block before may have had a little of it
        sort: Any = {CHANGES: "stuck", SKILL: "vague"}.get(kind, "shift")
        return Fault(sort, subject, message, start - doubtful, doubtful, field)


def _describe(kind: int, level: np.record, subject: str) -> str:
    usual, found, since = level["usual"], level["found"], f"from about record {level['found_from']:,}"
    if kind == POSITIVES:
        return f"The share of positives jumped from {usual:.0%} to {found:.0%} {since}, as if the labels were swapped."
    if kind == AGREEMENT:
        return f"The labels seem to be swapped {since}: what went with positives now goes with negatives."
    if kind == SKILL:
        return f"The labels have had nothing to do with the features {since}, as if they belonged to other records."
    if kind == REPEATS:
        return f"Much of the stream has been repeats of a few records {since}."
    if kind == CHANGES:
        return f"{subject} has been stuck on one value {since}. Before that, it changed in {usual:.0%} of records."
    if kind == SIZE:
        times, way = float(f"{2 ** min(abs(found - usual), 999):.2g}"), "larger" if found > usual else "smaller"
        return f"{subject} has been about {times:,.10g} times {way} {since}, as if its unit had changed."
    return f"{subject} changed sign {since}: {found:.0%} of its values are negative, where {usual:.0%} were."


def _new_sums() -> Sums:
    tables = np.zeros(1 << FEATURE_BITS, ASSOCIATION), np.zeros(1 << RECORD_BITS, np.float32)
    return Sums(np.zeros(OF_STREAM, LEVEL), np.zeros(0, VALUES), *tables, np.zeros(2, np.int64))


def _lengthened(table: Table, rows: int) -> Table:
    return np.concatenate([table, np.zeros(rows, table.dtype)], dtype=table.dtype)
