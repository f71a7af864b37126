"""Keeping a model that lacks a class from being saved, and the position from passing that class's records."""

import logging
from collections import Counter, defaultdict

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.join import JOIN
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import listed
from stream_logreg.features.missing import is_missing_word
from stream_logreg.native.arrays import Floats, Integers
from stream_logreg.pipeline.gate import FLOOD, FLOOD_AT_END, RERUN_OR_SKIP, TRICKLE, remedy_for
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.records.batch import Batch
from stream_logreg.records.causes import ACCEPTED, NAMES, NO_LABEL, UNKNOWN_LABEL
from stream_logreg.records.counts import Counts

log = logging.getLogger("stream_logreg")

_CLASSES = ("negative", "positive")
_MOST_VALUES = 10
_OF_LABELS = (UNKNOWN_LABEL, NO_LABEL)
_OTHER_REJECT = 0.1  # of one for its label, since it is less likely to go by class
_REGULAR, _MOST_USUAL = 20, 50  # records of a class, before which no more rejects than that between two are usual
_DOUBT, _STOP = 5, 20  # times the usual
_LONG_WAIT = 1000  # records
_RIVAL_SHARE, _LEAST_RIVALS = 0.1, 20  # a third value's records, for it to rival a negative that was only met first
_VALUES_LOOKED_AT, _MOST_THIRD_VALUES = 200, 1000  # in a batch, and in all


class BothClasses(Monitor):
    """Any reject may have been of either class. So it counts those since each class was last accepted."""

    def __init__(self, checkpoint: Checkpoint, live: bool) -> None:
        self._checkpoint, self._live, self._began = checkpoint, live, (checkpoint.filtered, checkpoint.model.learned)
        self._accepted: list[float] = np.ceil(checkpoint.model.histogram.sum(axis=1)).tolist()
        weights = {NAMES[cause]: 1.0 for cause in _OF_LABELS}
        self._rejects = sum(weights.get(cause, _OTHER_REJECT) * count for cause, count in checkpoint.rejects.items())
        self._rejects_since, self._others_since = [0.0, 0.0], [0.0, 0.0]
        self._values: dict[str, None] = {}
        self._third_values: defaultdict[str, float] = defaultdict(float)
        self._negative = checkpoint.description.negative or ""
        self._reasons, self._causes, self._has_warned = Counter[str](), Counter[int](), False

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        if len(batch) and batch.pass_number <= self._checkpoint.settings.full_batch:
            self._note(batch)
        if self._causes:
            self._check(FLOOD_AT_END if batch.caught_up else FLOOD)
            self._check_negative(_LEAST_RIVALS)
        if self._live and self._lacks_named_positive and self._accepted[0] >= _LONG_WAIT and not self._has_warned:
            self._has_warned = True
            log.warning("No record has been positive yet, and nothing is saved until one is. %s", self._seen)

    def summed(self, counts: Counts, origin: str) -> None:
        for kind, own in enumerate((counts.negatives, counts.positives)):
            if own:
                self._rejects_since[kind] = self._others_since[kind] = 0
            self._others_since[kind] += counts.run * (counts.last != kind)
            self._accepted[kind] += own

    def allows_save(self) -> bool:
        """What is not saved is read again."""
        if self._keeps_nothing:
            return False
        if not all(self._accepted) and any(self._accepted):
            will_end = not self._live and self._checkpoint.positions
            return not (will_end or self._lacks_named_positive or self._rejects >= 1)
        return not any(self._is_overdue(kind, TRICKLE, _DOUBT) for kind in (0, 1))

    def ended(self) -> None:
        settings = self._checkpoint.settings
        if not self._checkpoint.model.learned:
            why = ": the conditions leave them all out" if self._keeps_nothing or settings.where else ""
            raise Refusal(f"There are no records to learn{why}.")
        if not all(self._accepted):
            options = "--positive-when" if settings.positive_when else "--label, --positive and --negative"
            raise Refusal(
                f"The model has seen one class only: every record was {_CLASSES[np.argmax(self._accepted)]}. "
                f"{self._seen}\nCheck {options}."
            )
        self._check(FLOOD_AT_END)
        rare = int(np.argmin(self._accepted))
        if self._accepted[rare] < _REGULAR and self._causes.total() >= FLOOD_AT_END * self._accepted[rare]:
            raise self._rejected_class(rare)
        self._check_negative(min(_LEAST_RIVALS, self._accepted[0] + 1))
        self._rejects_since = [0.0, 0.0]

    @property
    def _keeps_nothing(self) -> bool:
        """Of this run's records, which a mistyped condition would do."""
        checkpoint = self._checkpoint
        if checkpoint.filtered == self._began[0] or checkpoint.model.learned > self._began[1]:
            return False
        join = checkpoint.positions.get(JOIN)
        return not (join and len(getattr(join, "labels", ())) and checkpoint.summary()[JOIN]["pending"])

    @property
    def _lacks_named_positive(self) -> bool:
        """The user has said what a positive is, and no record has been one."""
        settings = self._checkpoint.settings
        return bool(settings.positive or settings.positive_when) and not self._accepted[1]

    @property
    def _seen(self) -> str:
        if join := self._checkpoint.summary().get(JOIN):
            short = self._checkpoint.short_wait
            return short.message if short else f"{join['matched']:,} events have had a label, by --join-on and --wait."
        return f"Label values seen: {', '.join(map(repr, self._values))}." if self._values else ""

    def _note(self, batch: Batch) -> None:
        if not all(self._accepted):
            self._note_values(batch)
        self.summed(batch.counts, batch.origin)
        if batch.counts.rejected:
            self._note_rejects(batch)

    def _note_values(self, batch: Batch) -> None:
        for row in _members(batch, 0)[:1]:
            self._negative = batch.text(*batch.records[["noted_start", "noted_length"]][row].item())
        unknown = np.flatnonzero(batch.records["cause"] == UNKNOWN_LABEL)[:50]
        for row in np.concatenate([_members(batch, 0)[:1], _members(batch, 1)[:1], unknown]):
            start, length = batch.records[["noted_start", "noted_length"]][row].item()
            if len(self._values) < _MOST_VALUES and length:
                self._values[batch.text(start, min(length, 60))] = None

    def _note_rejects(self, batch: Batch) -> None:
        causes = batch.records["cause"][rejected := batch.rejected()]
        weights = np.where(np.isin(causes, _OF_LABELS), 1, _OTHER_REJECT)
        for kind in (0, 1):
            self._rejects_since[kind] += weights[rejected > _members(batch, kind).max(initial=-1)].sum()
        self._rejects += weights.sum()
        self._causes.update(causes.tolist())
        self._reasons = Counter(batch.why(row) for row in rejected[-_MOST_VALUES:])
        if not (self._checkpoint.settings.negative or self._checkpoint.settings.positive_when):
            self._note_third_values(batch, rejected[causes == UNKNOWN_LABEL])

    def _note_third_values(self, batch: Batch, rows: Integers) -> None:
        """Those that would have been the negative, had they come first."""
        noted, rows = batch.records[["noted_start", "noted_length"]], rows[batch.records["weight"][rows] != 0]
        stride = 1 + len(rows) // _VALUES_LOOKED_AT
        for start, length in noted[rows[::stride]].tolist():
            value = batch.text(start, min(length, 60)).strip().lower()
            is_blank = is_missing_word(value) or value in ("?", "-", "--")
            could_be = value in ("0", "-1", "0.0", "-1.0") or (self._checkpoint.settings.positive and not is_blank)
            if could_be and (value in self._third_values or len(self._third_values) < _MOST_THIRD_VALUES):
                self._third_values[value] += stride

    def _check_negative(self, least: float) -> None:
        if not self._third_values or not all(self._accepted):
            return
        # A list is rejected even if its item is the value of a class.
        known = {value.strip().lower() for value in (*self._checkpoint.settings.positive, self._negative)}
        value, count = max(self._third_values.items(), key=lambda each: each[1] * (each[0] not in known))
        if value not in known and count >= max(least, _RIVAL_SHARE * self._accepted[0]):
            raise Refusal(
                f"The label has a third value, {value!r}, in about {count:,.0f} records, so it is not clear which is "
                f"the negative. {self._seen}\nName it with --negative, which may be repeated, and leave out records "
                "that have no outcome yet with --where. If a model was saved with the wrong one, start a new one."
            )

    def _check(self, limit: int) -> None:
        is_typo = self._lacks_named_positive and limit == FLOOD_AT_END
        for kind in (0, 1):
            if self._is_overdue(kind, TRICKLE if is_typo else limit, _STOP):
                raise self._rejected_class(kind)

    def _is_overdue(self, kind: int, least: int, times_usual: int) -> bool:
        """A stretch in which neither class comes is a flood, which the gate sees to."""
        usual = (self._rejects - self._rejects_since[kind]) / max(self._accepted[kind], 1)
        usual = usual if self._accepted[kind] >= _REGULAR else min(usual, _MOST_USUAL) * bool(self._accepted[kind])
        return self._others_since[kind] >= TRICKLE and self._rejects_since[kind] >= max(least, times_usual * usual)

    def _rejected_class(self, kind: int) -> Refusal:
        cause, reasons = self._causes.most_common(1)[0][0], [reason for reason, _ in self._reasons.most_common()]
        what = "The model has seen one class only. " * (not self._accepted[kind]) + f"The {_CLASSES[kind]} class"
        return Refusal(
            f"{what} seems to be among the {self._causes.total():,} rejected records: {listed(reasons, 4, 160)}. "
            f"{self._seen}{remedy_for(cause)}\nStopped without saving them. {RERUN_OR_SKIP}"
        )


def _members(batch: Batch, label: int) -> Integers:
    return np.flatnonzero((batch.records["label"] == label) & (batch.records["cause"] == ACCEPTED))
