"""What the guard's watchers find."""

from typing import Literal, NamedTuple

from stream_logreg.records.batch import FieldNames

THE_LABELS, THE_RECORDS, THE_WAIT = "the labels", "repeated records", "the wait"


class Fault(NamedTuple):
    kind: Literal["absence", "stuck", "shift", "vague"]  # any other fault would explain a vague one
    subject: str
    message: str
    last_healthy: int  # in records learned
    doubtful: int = 0  # the records after that, among which the fault began
    field: int = 0
    lasted: int = 0  # the records for which a field that has vanished was there


def field_subject(fields: FieldNames, field: int) -> str | None:
    """None for a field that has been dropped, or has no name."""
    name = fields.name(field) if fields.rows["kind"][field] else ""
    return f"the field {name[:200]!r}" if name else None
