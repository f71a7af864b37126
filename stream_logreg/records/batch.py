"""What the model learns from: records as flat arrays, whatever their source and format."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from stream_logreg.records import causes
from stream_logreg.records.chunk import PADDING, Bytes, Chunk, Envelopes, Integers, Positions, Table, no_position
from stream_logreg.records.fields import FieldTable

# One feature of one record. All but the key and the value serve to name a key seen for the first time.
ENTRY = np.dtype(
    [
        ("key", "i8"),
        ("value", "f8"),
        ("field", "i4"),
        ("start", "i4"),
        ("length", "i4"),
        ("kind", "i2"),
        ("form", "i2"),
    ],
    align=True,
)

# Kinds of entry: how the value is scaled.
INDICATOR, DENSE, SPARSE = 0, 1, 2

# Forms of name. Up to BARE, the entry's span is text in the batch's data.
FIELD = 0  # age
VALUE = 1  # country=DE
WORD = 2  # title~word
NAMESPACED = 3  # user^age
BARE = 4  # the text alone
BIN = 5  # `start` is the number's place in the record, and `length` the bin
CROSS = 6  # `start` and `length` are the two parts' places in the record

RECORD = np.dtype(
    [
        ("first", "i8"),  # its entries; a reject has none
        ("stop", "i8"),
        ("weight", "f8"),
        ("place", "i8"),  # line or offset
        ("text_start", "i4"),  # the raw record
        ("text_length", "i4"),
        ("id_start", "i4"),
        ("id_length", "i4"),
        ("time_start", "i4"),
        ("time_length", "i4"),
        ("noted_start", "i4"),  # the value that it is rejected for, or else its label
        ("noted_length", "i4"),
        ("noted_field", "i4"),
        ("cause", "i2"),
        ("label", "i1"),  # 1, 0, or UNLABELLED
        ("repeats", "i1"),  # whether a key or word came twice
    ],
    align=True,
)
UNLABELLED = -1


def new_records(chunk: Chunk) -> Table:
    """A chunk's records, before they are scanned."""
    records = np.zeros(len(chunk), RECORD)
    records["text_start"], records["text_length"], records["place"] = (
        chunk.starts,
        chunk.ends - chunk.starts,
        chunk.places,
    )
    return records


@dataclass
class Batch:
    records: Table
    entries: Table
    data: Bytes
    fields: FieldTable | None
    origin: str = ""
    position: Callable[[int], Positions] = no_position
    envelopes: Envelopes | None = None
    pass_number: int = 0
    caught_up: bool = field(default=False, kw_only=True)  # nothing more has arrived for now
    save_now: bool = field(default=False, kw_only=True)  # its position must be saved before anything else

    @classmethod
    def empty(cls, position: Callable[[int], Positions] = no_position, **flags: bool) -> "Batch":
        """A batch that only moves the position, or lets the learner see that time has passed."""
        records, entries, data = np.empty(0, RECORD), np.empty(0, ENTRY), np.zeros(PADDING, np.uint8)
        return cls(records, entries, data, None, "", position, None, 0, **flags)

    def __len__(self) -> int:
        return len(self.records)

    def part(self, first: int, stop: int) -> "Batch":
        """Some consecutive records, sharing this batch's memory."""
        if (first, stop) == (0, len(self)):
            return self
        position, envelopes = self.position, self.envelopes and self.envelopes.part(first, stop)
        records = self.records[first:stop]
        return replace(self, records=records, envelopes=envelopes, position=lambda count: position(first + count))

    def rejected(self) -> Integers:
        return np.flatnonzero(self.records["cause"])

    def open_reject_length(self, size: int) -> int:
        """The length of a last record that is rejected and runs to the end of `size` bytes, so may be half written."""
        if not len(self) or not (last := self.records[-1])["cause"]:
            return 0
        return int(last["text_length"]) if last["text_start"] + last["text_length"] == size else 0

    def text(self, start: int, length: int) -> str:
        return self.data[start : start + length].tobytes().decode(errors="replace")

    def where(self, row: int) -> str:
        place = self.records["place"][row]
        if self.envelopes is None:
            return f"{self.origin} line {place}"
        return f"{self.origin} partition {self.envelopes.partitions[row]} offset {place}"

    def why(self, row: int) -> str:
        """A reject's cause, with the field and value at fault."""
        record = self.records[row]
        cause = causes.NAMES[record["cause"]]
        if record["noted_length"]:
            cause += f" {self.text(record['noted_start'], min(record['noted_length'], 60))!r}"
        if self.fields and (name := self.fields.name(record["noted_field"])):
            cause += f" in field {name[:60]!r}"
        return cause
