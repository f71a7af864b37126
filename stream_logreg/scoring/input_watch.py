"""Faults in the records that are scored: a field that the model depends on vanishes, or changes its unit."""

import logging
from functools import cached_property

import numpy as np

from stream_logreg.features.decoder import Check
from stream_logreg.formats.format import Scanned
from stream_logreg.model.state import CLIP, UNSCALED
from stream_logreg.native.arrays import Floats
from stream_logreg.records.batch import Batch
from stream_logreg.records.readings import SLOPE
from stream_logreg.scoring.scorer import Scorer

log = logging.getLogger("stream_logreg")

WINDOW = 200  # records that are judged together
_LEAST_VALUES = 50
_USUAL_PRESENCE = 0.9
_MANY_CLIPPED, _TIMES_SMALLER = 1 / 3, 8
_GONE, _OUT_OF_RANGE, _SMALLER = "has vanished", "is far outside its usual range", "is far smaller than usual"


class InputWatch(Check):
    """It looks at both ends of each batch, and warns once of each fault."""

    def __init__(self, scorer: Scorer, needs_sighting: bool = True) -> None:
        """With `needs_sighting`, a field that the input never had is left to Coverage."""
        self.faults: dict[tuple[int, str], str] = {}  # the message for each field and kind, while it lasts
        self._needs_sighting, self._seen, self._told = needs_sighting, set[int](), set[tuple[int, str]]()
        self._scorer = scorer
        self._open_window()

    def follow(self, scorer: Scorer) -> None:
        """Go on with a later checkpoint. The open window does too, unless the fields differ."""
        self._scorer = scorer
        vars(self).pop("_scales", None)
        if len(scorer.decoder.fields) != self._sums.shape[1]:
            self._open_window()

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        head = min(len(batch), WINDOW)
        for first, stop in ((0, head), (max(head, len(batch) - WINDOW), len(batch))):
            if stop > first:
                self._add(batch.part(first, stop))
            if self._records >= WINDOW:
                self._judge()

    def ended(self) -> None:
        if self._records >= _LEAST_VALUES:
            self._judge()

    @cached_property
    def _scales(self) -> Floats:
        """Each field's middle and spread, or 0 and infinity if it is not one number."""
        model = self._scorer.checkpoint.model.trimmed()
        slots = model.slots[(model.slots["reading"] == SLOPE) & (model.slots["scale"] != UNSCALED)]
        found, scales = np.tile([[0], [np.inf]], len(self._scorer.decoder.fields)), model.scales[slots["scale"]]
        is_known = (scales["spread"] > 0) & (slots["count"] >= WINDOW)
        found[:, slots["field"][is_known]] = scales["middle"][is_known], scales["spread"][is_known]
        return found

    def _open_window(self) -> None:
        self._records, self._where = 0, ""
        # For each field: its entries, its numbers other than 0, those that are clipped, and the sum of their squares.
        self._sums = np.zeros((4, len(self._scorer.decoder.fields)))

    def _add(self, batch: Batch) -> None:
        entries, size = batch.entries[batch.records["first"][0] : batch.records["stop"][-1]], self._sums.shape[1]
        self._records, self._where = self._records + len(batch.accepted()), batch.where(len(batch) - 1)
        fields, values = entries["field"].astype(np.int64), entries["value"].astype(np.float64)
        self._sums[0] += np.bincount(fields, minlength=size)
        is_number = (entries["reading"] == SLOPE) & (values != 0)
        fields, values = fields[is_number], np.clip(values[is_number], -1e100, 1e100)
        is_clipped = abs(values - self._scales[0][fields]) > CLIP * self._scales[1][fields]
        self._sums[1:] += [np.bincount(fields, each, size) for each in (None, is_clipped, values * values)]

    def _judge(self) -> None:
        (entries, numbers, clipped, squares), usual = self._sums, np.hypot(*self._scales)
        is_judged = (numbers >= _LEAST_VALUES) & (usual < np.inf)
        is_outside = is_judged & (clipped > _MANY_CLIPPED * self._records)
        found = {
            _GONE: (entries == 0) & (self._scorer.presence >= _USUAL_PRESENCE),
            _SMALLER: (is_smaller := is_judged & (_TIMES_SMALLER * np.sqrt(squares / np.maximum(numbers, 1)) < usual)),
            _OUT_OF_RANGE: is_outside & ~is_smaller,
        }
        self._seen.update(np.flatnonzero(entries).tolist())
        self.faults = {
            (field, kind): self._message(field, kind)
            for kind, is_found in found.items()
            for field in self._scorer.important(tuple(np.flatnonzero(is_found).tolist()))
            if field in self._seen or not self._needs_sighting
        }
        for fault in sorted(self.faults.keys() - self._told):
            log.warning("%s %s", self.faults[fault], f"It was seen by {self._where}." * self._needs_sighting)
        self._told.update(self.faults)
        self._open_window()

    def _message(self, field: int, kind: str) -> str:
        name = self._scorer.decoder.fields.names.name(field)[:200]
        cause = "it had been renamed" if kind == _GONE else "its unit had changed"
        return f"In the records that are scored, {name!r} {kind}, as if {cause}. The model depends on it."
