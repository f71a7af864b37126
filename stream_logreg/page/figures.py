"""What a page shows of one model."""

from functools import cached_property
from typing import Any

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.jobs.curves import curve_points
from stream_logreg.jobs.fields import FieldSummary, summarise_fields
from stream_logreg.model.metrics import calibration, learning_curve
from stream_logreg.model.state import SCORE_BINS, SCORE_REACH, ModelState
from stream_logreg.model.weights import Weights
from stream_logreg.native.arrays import Integers
from stream_logreg.page.privacy import fit_to_show, is_personal

Json = dict[str, Any]

MOST_FIELDS, MOST_FEATURES, _CALIBRATION_GROUPS = 100, 25, 12
_FEATURES_LOOKED_AT = 1000


class ModelFigures:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint

    @cached_property
    def quality(self) -> Json:
        model = self._checkpoint.model
        charts = {"curve": learning_curve(model), "calibration": _calibration(model)}
        return self._checkpoint.summary() | charts | {"predicts": self._checkpoint.target()}

    def search(self, text: str = "") -> Json:
        """The fields whose names have this text and, given some, the features too. An exact name comes first."""
        wanted = text.strip().casefold()
        fields = [field for field in self._fields if wanted in field.name.casefold()]
        fields.sort(key=lambda field: field.name.casefold() != wanted or not wanted)
        return {
            "fields": list(map(vars, fields[:MOST_FIELDS])),
            "field_count": len(fields),
            "most_important": max((field.importance for field in self._fields), default=0),
            **self._features(self._weights.ranked(match=wanted) if wanted else np.arange(0)),
        }

    def field(self, name: str) -> Json:
        """Its curve, and its strongest features."""
        numbers = {field.name: number for number, field in self._checkpoint.description.in_use().items()}
        if name not in numbers:  # as after a rollback
            return {"curve": [], **self._features(np.arange(0))}
        curve = curve_points(self._checkpoint, numbers[name])
        return {"curve": list(map(vars, curve)), **self._features(self._weights.ranked(field=numbers[name]))}

    def _features(self, slots: Integers) -> Json:
        first = slots[:_FEATURES_LOOKED_AT]
        shown = first[np.array(fit_to_show(self._checkpoint.model, first), bool)][:MOST_FEATURES]
        return {"features": list(map(vars, self._weights.features(shown))), "feature_count": len(slots)}

    @cached_property
    def _fields(self) -> list[FieldSummary]:
        return [field for field in summarise_fields(self._checkpoint) if not is_personal(field.name)]

    @cached_property
    def _weights(self) -> Weights:
        return self._checkpoint.weights()


def _calibration(model: ModelState) -> list[Json]:
    """Over the model's life."""
    log_odds = (np.arange(SCORE_BINS) + 0.5) * (2 * SCORE_REACH / SCORE_BINS) - SCORE_REACH
    return calibration(1 / (1 + np.exp(-log_odds)), model.histogram[0], model.histogram[1], _CALIBRATION_GROUPS)
