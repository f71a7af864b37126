"""What a number adds to the log-odds across its usual range. It needs no compiler."""

from dataclasses import dataclass

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.model.effects import curve_of, fit_lines
from stream_logreg.model.groups import AS_CODE, CURVE
from stream_logreg.model.state import UNSCALED
from stream_logreg.records.readings import INTEGER, OCTAVE, SLOPE

_CURVE_POINTS, _MOST_INTEGERS, _NEARLY_ALL = 15, 40, 0.97


@dataclass(frozen=True)
class Point:
    value: float
    effect: float  # on the log-odds, as against a typical value


def curve_points(checkpoint: Checkpoint, field: int) -> list[Point]:
    """Across the usual range of a number. There are none for a field that has no number."""
    model = checkpoint.model.trimmed()
    slots = model.slots[model.slots["field"] == field]
    is_number = (model.slots["field"] == field) & (model.slots["reading"] == SLOPE) & (model.slots["scale"] != UNSCALED)
    numbers = np.flatnonzero(is_number & (model.groups["derives"] != AS_CODE)[model.slots["group"]])
    if not len(numbers):
        return []
    scale, integers = model.scales[model.slots["scale"][numbers[0]]], slots[slots["reading"] == INTEGER]
    commonest = integers[np.argsort(-integers["count"], kind="stable")[:_MOST_INTEGERS]]
    own, share = int(model.slots["group"][numbers[0]]), commonest["count"].sum() / model.slots["count"][numbers[0]]
    bends = fit_lines(model, model.blended()).bends[own + 1 : own + 1 + len(CURVE)]
    is_whole = integers["count"].sum() > model.slots["count"][numbers[0]] / 2
    if is_whole and (share > _NEARLY_ALL or bends.argmax() == CURVE.index(INTEGER)):
        values = np.sort(commonest["value"])
    else:
        low, high = scale["middle"] - 3 * scale["spread"], scale["middle"] + 3 * scale["spread"]
        if len(octaves := slots["value"][slots["reading"] == OCTAVE]):
            low, high = max(low, octaves.min()), min(high, octaves.max())
        digits = 1 - int(np.floor(np.log10(max(high - low, 1e-300) / _CURVE_POINTS)))
        values = np.linspace(low, high, _CURVE_POINTS).round(
            min(digits, 0) if is_whole and len(integers) > _MOST_INTEGERS else digits
        )
    values = np.unique(values) + 0.0
    return list(map(Point, values.tolist(), curve_of(model, numbers[0], values).tolist(), strict=True))
