"""What a source hands to a format: whole records as bytes, and the position after each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Table = NDArray[Any]  # a structured array

# Each source's place, under a key of its own, as plain JSON values or arrays.
Positions = dict[str, Any]

# Kernels read whole words, so every buffer extends this far past its last byte.
PADDING = 64


def new_buffer(size: int) -> Bytes:
    """Room for `size` bytes of records and as many again, where scanners put unescaped text."""
    return np.empty(2 * size + 64 * PADDING, np.uint8)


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

    def __len__(self) -> int:
        return len(self.starts)
