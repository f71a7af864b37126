"""Saying when the figures flatter the model: a field gives the label away, or the file is grouped by one."""

import logging
import math
import re

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.notes import Doubt
from stream_logreg.errors import Refusal
from stream_logreg.features.checks import listed
from stream_logreg.features.fields import NO_FIELD
from stream_logreg.model.engine import Engine
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.monitors.leaks import leaking_fields
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.pipeline.monitors.sample import Sample
from stream_logreg.records.batch import Batch
from stream_logreg.records.readings import SLOPE, VALUE

log = logging.getLogger("stream_logreg")

_FIRST_LOOK, _LONGEST_WAIT = 1000, 500_000  # records of a source that may never end
_MOST_TOLD = 10
_LEAST_RUN, _RUNS_PER_VALUE = 3, 1.5  # in the sample, of a field that it is grouped by
_MUCH_WORSE, _SURE = 0.03, 3.0  # as a share of the loss, and in standard errors
_RUINED = 0.15  # as a share of the loss
_EVEN = 0.9999  # a counter's correlation with the records' places
_NAMED_AS_ORDER = re.compile(
    "time|date|day|week|month|quarter|year|hour|minute|sec|epoch|elapsed|period|step|seq|index|offset|version"
    "|created|updated|(^|[^a-z])(t|ts|dt|at|ms|i|n|no|idx|row)($|[^a-z])"
)


class Doubts(Monitor):
    def __init__(self, checkpoint: Checkpoint, replayable: bool, will_end: bool) -> None:
        self._checkpoint, self._replayable = checkpoint, replayable
        self._sample, self._offered, self._due = Sample(), 0, math.inf if will_end else _FIRST_LOOK
        self._is_new = not checkpoint.model.learned

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        if len(batch) and not batch.pass_number:
            self._sample.offer(batch, log_odds)
            self._offered += batch.counts.accepted
        if self._offered >= self._due:
            self._look_for_leaks(self._sample.taken()[0])
            self._sample, self._offered, self._due = Sample(), 0, min(4 * self._due, _LONGEST_WAIT)

    def ended(self) -> None:
        batch, log_odds, weights = self._sample.taken()
        self._look_for_leaks(batch)
        settings = self._checkpoint.settings
        if len(batch) and self._replayable and self._sample.is_whole and not (settings.shuffle or settings.full_batch):
            self._look_for_groups(batch, log_odds, weights)

    def _look_for_leaks(self, batch: Batch) -> None:
        names = [batch.fields.name(field) for field in leaking_fields(batch).tolist()] if batch.fields else []
        message = "gives the label away. Unless it is known before the outcome is, start again and --ignore it."
        if new := [name for name in names if self._checkpoint.note(Doubt(name, "leak", message))]:
            log.warning("%s%s %s", "Each of " * (len(new) > 1), listed(list(map(repr, new)), _MOST_TOLD), message)

    def _look_for_groups(self, batch: Batch, before: Floats, weights: Floats) -> None:
        """The model then learns each group as it comes, scores well on it, and forgets it for the next."""
        checkpoint, groups = self._checkpoint, self._checkpoint.model.groups
        rising = np.unique(groups["field"][groups["is_rising"] != 0]).tolist()
        measures = [field for field in rising if _is_measure(batch, field)]
        field = measures[0] if measures else _grouping_field(batch)
        if not field or not batch.fields:
            return
        settings = checkpoint.settings
        after = Engine(checkpoint.model, settings).score(batch)[1] - np.log(settings.negative_rate)
        signs, shares = 1 - 2.0 * batch.records["label"], weights / weights.sum()
        losses = np.logaddexp(0, signs * before)
        excess = np.logaddexp(0, signs * after) - losses
        mean = shares @ excess
        if mean > max(_MUCH_WORSE * shares @ losses, _SURE * np.linalg.norm(shares * (excess - mean))):
            if measures and self._is_new and mean > _RUINED * shares @ losses:
                raise _sorted_by(batch.fields.name(field), shares @ losses, shares @ losses + mean)
            message = (
                f"groups the records, which flatters the log loss: the saved model's own is about "
                f"{shares @ losses + mean:.2f} on the same records. "
                "Unless they are in order of time, start again with --shuffle."
            )
            tell(checkpoint, Doubt(batch.fields.name(field), "grouped", message))


def _is_measure(batch: Batch, field: int) -> bool:
    """Whether a rising number says something of a record, and not just when it came, as a counter or a clock does."""
    places = np.flatnonzero((batch.entries["field"] == field) & (batch.entries["reading"] == SLOPE))
    if not batch.fields or len(places) < len(batch) / 2 or _NAMED_AS_ORDER.search(batch.fields.name(field).lower()):
        return False
    values, rows = batch.entries["value"][places], np.searchsorted(batch.records["stop"], places, "right")
    steps = np.diff(values)
    if not ((steps >= 0).all() or (steps <= 0).all()) or not steps.any():
        return False
    is_even = steps.all() and abs(np.corrcoef(values, batch.records["place"][rows])[0, 1]) > _EVEN
    return not (is_even and not (values % 1).any())


def _sorted_by(name: str, progressive: float, own: float) -> Refusal:
    return Refusal(
        f"The records are sorted by {name[:60]!r}, so the model would fit only the last of them: its log loss is about "
        f"{own:.2f}, and not {progressive:.2f}.\nStart a new checkpoint with --shuffle or, if that field only says "
        "when a record came, --ignore it."
    )


def _grouping_field(batch: Batch) -> int:
    """The one with the fewest values that each come in a run, or NO_FIELD."""
    entries = batch.entries[["field", "key", "value", "reading"]]
    entries = entries[np.isin(entries["reading"], (SLOPE, VALUE))]
    entries = entries[np.argsort(entries["field"], kind="stable")]
    fields, values = entries["field"], entries["key"] ^ entries["value"].astype(np.float64).view(np.int64)
    starts = np.flatnonzero(np.diff(values, prepend=0))
    size = fields.max(initial=0) + 1
    runs, counts = np.bincount(fields[starts], minlength=size), np.bincount(fields, minlength=size)
    distinct = np.bincount(fields[starts][np.unique(values[starts], return_index=True)[1]], minlength=size)
    is_grouped = (distinct > 1) & (runs <= _RUNS_PER_VALUE * distinct) & (counts >= _LEAST_RUN * runs)
    is_grouped &= counts > len(batch) / 2
    is_grouped[fields[entries["value"] % 1 != 0]] = False  # a measurement that changes now and then
    return int(np.argmin(np.where(is_grouped, distinct, np.inf))) if is_grouped.any() else NO_FIELD


def unclear_dates(name: str) -> Doubt:
    message = (
        "has dates such as 03/04/2026, whose day and month can't be told apart, and so are not used. "
        "Pass --date-order dmy or --date-order mdy."
    )
    return Doubt(name, "date order", message)


def tell(checkpoint: Checkpoint, doubt: Doubt) -> None:
    """Once in the model's life."""
    if checkpoint.note(doubt):
        log.warning("%r %s", doubt.field[:60], doubt.message)
