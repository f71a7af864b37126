"""What the model learns from: records as flat arrays, whatever their source and format."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Integers, Table
from stream_logreg.records import causes
from stream_logreg.records.positions import PositionAfter, no_position
from stream_logreg.records.turns import Turn

if TYPE_CHECKING:
    from stream_logreg.records.counts import Counts

# One feature of one record. All but the key and the value serve to name a key seen for the first time.
ENTRY = np.dtype(
    [
        ("key", "i8"),
        ("value", "f8"),
        ("field", "i4"),
        ("start", "i4"),
        ("length", "i4"),
        ("scaling", "i2"),
        ("reading", "i2"),
    ],
    align=True,
)
# How an entry's value is scaled: not at all, about its mean, or about zero.
INDICATOR, CENTRED, UNCENTRED = 0, 1, 2

RECORD = np.dtype(
    [
        ("first", "i8"),  # its entries; a reject has none
        ("stop", "i8"),
        ("weight", "f8"),
        ("place", "i8"),  # line or offset
        ("time", "i8"),  # in milliseconds since 1970, for a join
        ("text_start", "i4"),  # the raw record
        ("text_length", "i4"),
        ("id_start", "i4"),
        ("id_length", "i4"),
        ("noted_start", "i4"),  # the value that it is rejected for, or else its label
        ("noted_length", "i4"),
        ("blamed_start", "i4"),  # the name of the field that it is rejected for
        ("blamed_length", "i4"),
        ("initial", "f4"),  # log-odds that it starts from, in Vowpal Wabbit text
        ("cause", "i1"),
        ("lacks_label", "?"),  # a field that --positive-when tests has no value
        ("label", "i1"),  # 1, 0, or UNLABELLED
        ("repeats", "i1"),  # whether a key or word came twice
    ],
    align=True,
)
UNLABELLED = -1
BETWEEN_TOPICS = " and "  # in an origin


@dataclass
class Envelopes:
    """What a topic knows of each record besides its value."""

    partitions: Integers
    times: Integers  # milliseconds since 1970
    key_starts: Integers  # into the data; a null key is empty
    key_ends: Integers
    header_starts: Integers  # as Kafka writes them
    header_ends: Integers

    @classmethod
    def of(cls, partitions: Integers) -> Envelopes:
        """For rejects, whose reports need nothing else."""
        return cls(partitions, *[np.zeros_like(partitions)] * 5)

    def part(self, first: int, stop: int) -> Envelopes:
        return Envelopes(*(column[first:stop] for column in vars(self).values()))


class FieldNames(NamedTuple):
    """What a Batch needs of its fields: their rows, the text of their names, and their `count`."""

    rows: Table
    text: Bytes
    counters: Table

    def name(self, field: int) -> str:
        start, length = self.rows[["start", "length"]][field].item()
        return self.text[start : start + length].tobytes().decode(errors="replace")


@dataclass
class Batch:
    records: Table
    entries: Table
    data: Bytes
    fields: FieldNames | None
    origin: str = ""
    position: PositionAfter = no_position
    envelopes: Envelopes | None = None
    pass_number: int = 0
    is_whole: bool = field(default=True, kw_only=True)  # or else only sampled records have entries, or none has
    caught_up: bool = field(default=False, kw_only=True)  # nothing more has arrived for now
    save_now: bool = field(default=False, kw_only=True)  # its position must be saved before anything else
    turn: Turn | None = field(default=None, kw_only=True)  # until it is mixed with the batches of other files
    origins: Table | None = field(default=None, kw_only=True)  # of each record, once it is

    @classmethod
    def empty(cls, position: PositionAfter = no_position, **flags: Any) -> Batch:
        """A batch that only moves the position, or lets the learner see that time has passed."""
        records, entries, data = np.empty(0, RECORD), np.empty(0, ENTRY), np.zeros(PADDING, np.uint8)
        return cls(records, entries, data, None, "", position, None, 0, **flags)

    def __len__(self) -> int:
        return len(self.records)

    def part(self, first: int, stop: int) -> Batch:
        """Some consecutive records, sharing this batch's memory."""
        if (first, stop) == (0, len(self)):
            return self
        position = self.position
        return replace(
            self,
            records=self.records[first:stop],
            envelopes=self.envelopes and self.envelopes.part(first, stop),
            position=lambda count: position(first + count),
            turn=self.turn and self.turn.part(first, stop),
            origins=None if self.origins is None else self.origins[first:stop],
        )

    @cached_property
    def counts(self) -> Counts:
        """For a batch whose verdicts and labels are final. The gate asks first, which spares the learner's thread."""
        from stream_logreg.records.counts import counts_of  # this module must load without the compiler

        return counts_of(self.records)

    def accepted(self) -> Integers:
        return np.flatnonzero(self.records["cause"] == causes.ACCEPTED)

    def rejected(self) -> Integers:
        return np.flatnonzero(self.records["cause"] > causes.ACCEPTED)

    def unlearned(self) -> Integers:
        """The rejects, and the records that are filtered out or have a weight of 0."""
        return np.flatnonzero(self.records["cause"])

    def text(self, start: int, length: int) -> str:
        return self.data[start : start + length].tobytes().decode(errors="replace")

    def where(self, row: int) -> str:
        place, (origin, partition) = self.records["place"][row], self.origin_of(row)
        return f"{origin} line {place}" if partition is None else f"{origin} partition {partition} offset {place}"

    def origin_of(self, row: int) -> tuple[str, int | None]:
        """And its partition there. Where topics are merged, their partitions are numbered in turn."""
        if self.envelopes is None:
            return self.origin if self.origins is None else self.origins[row], None
        topics = self.origin.split(BETWEEN_TOPICS)
        partition, topic = divmod(int(self.envelopes.partitions[row]), len(topics))
        return topics[topic], partition

    def why(self, row: int) -> str:
        """A reject's cause, with the field and value at fault."""
        record = self.records[row]
        cause = causes.NAMES[record["cause"]]
        if record["noted_length"]:
            cause += f" {self.text(record['noted_start'], min(record['noted_length'], 60))!r}"
        if name := self.text(record["blamed_start"], record["blamed_length"]):
            cause += f" in field {name[:60]!r}"
        return f"{cause} ({advice})" if (advice := causes.ADVICE.get(record["cause"])) else cause
