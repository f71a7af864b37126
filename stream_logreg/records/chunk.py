"""What a source hands to a format: whole records as bytes, and the position after each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Table = NDArray[Any]  # a structured array

# Each source's place, under a key of its own, as plain JSON values or arrays.
Positions = dict[str, Any]

# Kernels read whole words, so every buffer extends this far past its last byte.
PADDING = 128


class Frames(NamedTuple):
    """The whole records in some bytes. Lines are counted from the first byte, from zero."""

    starts: Integers
    ends: Integers
    lines: Integers
    used: int  # where the unfinished record starts
    line_count: int  # the line ends before that


# frame(data, size, final) finds records; `final` says that no more bytes will follow.
Framer = Callable[[Bytes, int, bool], Frames]


def new_buffer(size: int) -> Bytes:
    """Room for `size` bytes of records and as many again, where scanners put unescaped text."""
    return np.empty(2 * size + (16 << 10), np.uint8)


def buffer_of(text: bytes) -> Bytes:
    data = new_buffer(len(text))
    data[: len(text)] = np.frombuffer(text, np.uint8)
    return data


def as_words(table: Table) -> Integers:
    """NumPy copies rows of words far faster than it copies structures."""
    return table.view(np.int64).reshape(len(table), table.itemsize // 8)


def no_position(count: int) -> Positions:
    """For input that can't be resumed."""
    return {}


@dataclass
class Envelopes:
    """What a topic knows of each record besides its value."""

    partitions: Integers
    times: Integers  # milliseconds since 1970
    key_starts: Integers  # into the chunk's data; a null key is empty
    key_ends: Integers

    def part(self, first: int, stop: int) -> "Envelopes":
        return Envelopes(*(column[first:stop] for column in vars(self).values()))


@dataclass
class Chunk:
    """Record `i` is `data[starts[i]:ends[i]]`. A chunk without records still moves the position."""

    data: Bytes  # from `new_buffer`, and never reused by the source
    size: int  # the bytes of `data` that are in use
    starts: Integers
    ends: Integers
    places: Integers  # line numbers in a file, offsets in a topic
    origin: str  # the source's name, for messages
    position: Callable[[int], Positions] = no_position  # where to resume once that many records are learned
    envelopes: Envelopes | None = None

    @classmethod
    def of(cls, records: Sequence[bytes], origin: str) -> "Chunk":
        """Records that are already in memory, numbered from 1."""
        lengths = np.fromiter(map(len, records), np.int64, len(records))
        ends, text = lengths.cumsum(), b"".join(records)
        return cls(buffer_of(text), len(text), ends - lengths, ends, np.arange(1, len(records) + 1), origin)

    def __len__(self) -> int:
        return len(self.starts)
