"""What the workers' reports on a round say together, besides their changes to the model."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from stream_logreg.cluster.messages import Report
from stream_logreg.errors import Refusal
from stream_logreg.features.description import Description
from stream_logreg.features.fields import MAX_FIELD_BYTES, MAX_FIELDS
from stream_logreg.features.report import report_late_field
from stream_logreg.native.arrays import Integers


def agreed(description: Description, reports: list[Report]) -> tuple[Description, list[Integers | None]]:
    """With the workers' new fields; and the numbers there of each worker's fields, if it has new ones.

    The order of the records decides a field's kind, its name's case and the negative label, which workers can't know.
    """
    before, fields = description, list[Integers | None]()
    for report in reports:
        if report.description == before:
            fields.append(None)
            continue
        description, numbers = description.merged(theirs := report.description)
        if disputed := theirs.in_use().keys() & np.flatnonzero(numbers == 0).tolist():
            name = theirs.fields[min(disputed) - 1].name
            raise Refusal(f"Workers disagree on the kind of the new field {name[:60]!r}.")
        if None not in (description.negative, theirs.negative) and description.negative != theirs.negative:
            raise Refusal("Workers disagree on the negative label.")
        description = replace(
            description, negative=description.negative or theirs.negative, width=description.width or theirs.width
        )
        fields.append(numbers)
    if len(description.fields) > len(before.fields):
        _check_new_fields(description, len(before.fields))
    return description, fields


def _check_new_fields(description: Description, known: int) -> None:
    if len(description.fields) > MAX_FIELDS or sum(len(f.name.encode()) for f in description.fields) > MAX_FIELD_BYTES:
        raise Refusal("Workers have met more fields than there is room for.")
    names = Counter(f.name.casefold() for f in description.fields if f.kind not in (None, "sparse") and not f.is_cased)
    if any(names[field.name.casefold()] > 1 for field in description.fields[known:]):
        raise Refusal("Workers disagree on the letter case of a new field.")
    for field in description.fields[known : known + 5]:
        if field.name:
            report_late_field(field.name, field.kind)
