"""What a checkpoint keeps for the guard, the monitors and `status`. Times are in seconds since 1970."""

from typing import Literal

import msgspec

from stream_logreg.native.arrays import Table


class Note(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Alarm(Note, frozen=True):
    subject: str  # what went missing, such as "the positive class"
    message: str
    since: float  # when it was raised
    last_seen: int  # in records learned
    pinned: float | None  # when the last healthy checkpoint was saved, if there is one


class DriftNote(Note, frozen=True):
    at: float
    learned: int
    message: str


class SeekNote(Note, frozen=True):
    at: float
    what: str


class RollbackNote(Note, frozen=True):
    at: float
    to: float  # when the restored checkpoint was saved
    undone: tuple[float, float]  # the ranks of that checkpoint and of the one that was replaced
    skipped: bool
    what: str


class Doubt(Note, frozen=True):
    """Something about a field that the model's owner should know."""

    field: str
    kind: Literal["leak", "grouped", "date order", "rising", "unique", "codes", "constant"]
    message: str


class LabelCounts(Note, frozen=True):
    """Of a replay that has not ended."""

    negatives: int = 0
    positives: int = 0
    changes: int = 0  # from one record to the next
    last: int | None = None
    files: int = 0


class LabelChange(Note, frozen=True):
    """What a model predicted before this run's options."""

    target: str
    fields: list[str]  # that gave the label, if none of them does now
    learned: int


class LabelGaps(msgspec.Struct, forbid_unknown_fields=True):
    """How regularly records have had the fields of --positive-when. Its reader keeps it, a little ahead of the rest."""

    having: int = 0
    lacking: int = 0
    negatives: int = 0  # among those that have them
    longest: int = 0  # stretch of records that lack them


class Gaps(Note, frozen=True):
    """How regularly each class has come, and then each field by its number."""

    now: int  # in records learned
    signals: Table


class Levels(Note, frozen=True):
    """What is usual for the stream and for each field's values. guard/sampling.py says what each holds."""

    levels: Table
    values: Table
    associations: Table
    records: Table
    counters: Table
