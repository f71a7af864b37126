"""Stopping where a field of --positive-when vanishes, before the records without it are learned as negatives.

A *gap* is a stretch of records that lack the field. Its records are held back until it proves to be an ordinary one.
"""

import shlex
from collections.abc import Iterator

import numpy as np

from stream_logreg.checkpoint.notes import LabelGaps
from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Integers
from stream_logreg.pipeline.gate import FLOOD_AT_END, MOST_HELD, TRICKLE
from stream_logreg.records.batch import Batch
from stream_logreg.settings import Settings

_LEAST_SEEN, _TIMES_LONGEST = 50, 6
_NEARLY_ALL = 0.9
_COMPARED = 2000  # records on each side of a gap's edge


def while_labelled(batches: Iterator[Batch], settings: Settings, usual: LabelGaps, shuffles: bool) -> Iterator[Batch]:
    """Files that are to be shuffled may be in any order, so there a gap alone says nothing."""
    if not settings.positive_when:
        yield from batches
        return
    gate = _LabelGate(settings, usual, shuffles)
    try:
        for batch in batches:
            yield from gate.let_through(batch)
    except Refusal, OSError:
        yield from gate.release()  # the trouble is with what comes next
        raise
    yield from gate.release()


class _LabelGate:
    def __init__(self, settings: Settings, usual: LabelGaps, shuffles: bool) -> None:
        self._usual, self._shuffles, fields = usual, shuffles, dict.fromkeys(settings.label_fields)
        self._is_joined = bool(settings.join_on)
        where = "--labels-where" if self._is_joined else "--where"
        self._field = " or ".join(map(repr, fields))
        self._filter = " ".join(f"{where} {shlex.quote(name + '!=')}" for name in fields)
        self._held: list[Batch] = []
        self._passed: list[Batch] = []  # the latest
        self._gap, self._is_ordinary = 0, False

    def let_through(self, batch: Batch) -> Iterator[Batch]:
        """A batch is cut at the edges of each long gap, and before any gap that it ends in."""
        rows = batch.accepted() if not batch.pass_number else np.zeros(0, np.int64)
        edges = np.concatenate([[-1], np.flatnonzero(~batch.records["lacks_label"][rows]), [len(rows)]])
        gaps, first = np.diff(edges) - 1, 0
        is_cut = gaps >= FLOOD_AT_END
        is_cut[[0, -1]] = True
        rows = np.append(rows, len(batch))
        for number in np.flatnonzero(is_cut).tolist():
            start, stop = rows[edges[number]] + 1 if number else 0, rows[edges[number + 1]]
            if start > first:
                yield from self._end_gap(batch.part(first, start))
            if stop > start or not len(batch):
                yield from self._widen_gap(batch.part(start, stop), int(gaps[number]))
            first = stop

    def release(self) -> list[Batch]:
        held, self._held = self._held, []
        self._passed += [batch for batch in held if len(batch)]
        while sum(map(len, self._passed[1:])) >= _COMPARED or len(self._passed) > FLOOD_AT_END:
            del self._passed[0]
        return held

    def _widen_gap(self, batch: Batch, records: int) -> Iterator[Batch]:
        usual = self._usual
        if self._held and not len(batch) and not len(self._held[-1]) and batch.caught_up and not batch.position(0):
            return  # an idle source repeats itself
        self._held.append(batch)
        self._gap += records
        if usual.having < _LEAST_SEEN or sum(map(len, self._held)) > MOST_HELD:
            self._is_ordinary = True
        elif not self._is_ordinary and self._gap >= max(FLOOD_AT_END, _TIMES_LONGEST * usual.longest):
            self._judge()
            self._is_ordinary = True
        is_short = self._gap <= max(TRICKLE, usual.longest) or not _is_regular(usual)
        if self._is_ordinary or not self._gap or batch.pass_number or (batch.caught_up and is_short):
            yield from self.release()

    def _end_gap(self, batch: Batch) -> Iterator[Batch]:
        """The batch begins and ends with records that have the field."""
        usual, rows = self._usual, batch.accepted()
        having = np.flatnonzero(~batch.records["lacks_label"][rows])
        negatives = len(having) - int(batch.records["label"][rows[having]].sum())
        own = LabelGaps(len(having), len(rows) - len(having), negatives, int(np.diff(having).max(initial=1)) - 1)
        if not usual.having and self._gap >= FLOOD_AT_END and own.having >= _LEAST_SEEN and _is_regular(own):
            self._judge_beginning(batch)
        usual.having, usual.negatives = usual.having + own.having, usual.negatives + own.negatives
        usual.lacking, usual.longest = (
            usual.lacking + self._gap + own.lacking,
            max(usual.longest, self._gap, own.longest),
        )
        self._gap, self._is_ordinary = 0, False
        self._held.append(batch)
        yield from self.release()

    def _judge(self) -> None:
        usual = self._usual
        successor = _field_only_in(self._held, self._passed, usual.having / (usual.having + usual.lacking))
        if successor or (_is_regular(usual) and not self._shuffles):
            first = next(batch for batch in self._held if len(batch.accepted()))
            raise self._refusal(f"{self._field} vanishes at {first.where(first.accepted()[0])}", successor, "begins")

    def _judge_beginning(self, batch: Batch) -> None:
        predecessor = _field_only_in(self._passed, [batch], 1)
        if predecessor or not self._shuffles:
            raise self._refusal(f"{self._field} only begins at {batch.where(0)}", predecessor, "ends")

    def _refusal(self, what: str, other: str | None, verb: str) -> Refusal:
        self._held = []
        renamed = f", where {other!r} {verb}, as if it had been renamed" if other else ""
        way = f"--ignore {shlex.quote(other)} and " if other else ""
        shuffle = "" if self._is_joined else f" If they are true negatives in a file, pass {way}--shuffle."
        return Refusal(
            f"{what}{renamed}. --positive-when would take every record without it for a negative, so none of those "
            f"was saved.\nLeave them out with {self._filter}, or give --positive-when the name that they use.{shuffle}"
        )


def _is_regular(gaps: LabelGaps) -> bool:
    """Whether a negative usually has the field too."""
    return gaps.negatives > 0 and gaps.having >= _NEARLY_ALL * (gaps.having + gaps.lacking)


def _field_only_in(these: list[Batch], those: list[Batch], share: float) -> str | None:
    """One that about this share of these records have, and none of those."""
    own, others = _fields_of(these), _fields_of(those)
    if not len(own) or not len(others):
        return None
    counts = np.bincount(own[~np.isin(own, others)], minlength=1)
    names = next(batch.fields for batch in these if batch.fields)
    is_common = counts.max() >= max(TRICKLE, share / 2 * sum(len(batch.accepted()) for batch in these))
    return names.name(int(counts.argmax())) if is_common else None


def _fields_of(batches: list[Batch]) -> Integers:
    parts = [b.entries["field"][b.records["first"][0] : b.records["stop"][-1]] for b in batches if len(b)]
    return np.concatenate([np.zeros(0, np.int64), *parts])
