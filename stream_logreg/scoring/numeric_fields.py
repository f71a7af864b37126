"""Which fields a model knows only as numbers. It has no weight for `12 kg` in one, and so must not score that."""

import re

import numpy as np
from msgspec.structs import replace

from stream_logreg.features.description import Description
from stream_logreg.model.names import written_names
from stream_logreg.model.state import ModelState
from stream_logreg.records.readings import CODED, HOUR, SLOPE, VALUE

_MOST_WORDS = 50  # such as `unknown`, in a field of numbers


def with_numeric_fields(description: Description, model: ModelState) -> Description:
    slots, size = model.slots[: model.size], 1 + len(description.fields)
    numbers = np.flatnonzero(slots["reading"] == SLOPE)
    others = np.flatnonzero(np.isin(slots["reading"], (VALUE, CODED, HOUR)))
    of_numbers, of_others = (
        np.bincount(slots["field"][each], slots["count"][each], size)[:size] for each in (numbers, others)
    )
    is_numeric = (of_numbers > of_others) & (np.bincount(slots["field"][others], minlength=size)[:size] <= _MOST_WORDS)
    others = others[np.isin(slots["field"][others], np.flatnonzero(is_numeric))]
    rows = slots[["field", "reading"]][others].tolist()
    for (number, reading), name in zip(rows, written_names(model, others), strict=True):
        if reading != VALUE or re.search("[0-9]", name.removeprefix(description.fields[number - 1].name)):
            is_numeric[number] = False
    fields = (
        replace(field, is_numeric=True) if field.kind == "any" and is_numeric[number] else field
        for number, field in enumerate(description.fields, 1)
    )
    return replace(description, fields=tuple(fields))
