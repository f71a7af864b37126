"""Features' names. Those of the readings that stand for a number are finished here, from the slot's value."""

import numpy as np

from stream_logreg.model.groups import CURVE
from stream_logreg.model.state import ModelState
from stream_logreg.native.arrays import Integers
from stream_logreg.records.readings import CODED, GAP, INTEGER, MISSING, bin_name


def written_names(model: ModelState, slots: Integers) -> list[str]:
    """As they are stored, without those endings."""
    text, ends = model.names.data, model.name_ends
    spans = zip(ends[np.maximum(slots - 1, 0)].tolist(), ends[slots].tolist(), strict=True)
    return [str(text[start:end], "utf-8", "replace") for start, end in spans]


def names_of(model: ModelState, slots: Integers) -> list[str]:
    """The intercept's is empty."""
    names = written_names(model, slots)
    readings = model.slots["reading"][slots]
    for place in np.flatnonzero(np.isin(readings, (GAP, MISSING, CODED, *CURVE))).tolist():
        names[place] += _ending(readings[place], float(model.slots["value"][slots[place]]))
    return names


def show_number(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e21 else repr(value)


def _ending(reading: int, value: float) -> str:
    if reading == GAP:
        return f"{bin_name(int(value))} hours"
    if reading == MISSING:
        return " is missing"
    return f"={show_number(value)}" if reading in (CODED, INTEGER) else f" near {value:.4g}"
