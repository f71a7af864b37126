"""What every format provides."""

from collections.abc import Callable
from dataclasses import dataclass

from stream_logreg.records.chunk import Bytes, Framer, Table
from stream_logreg.records.fields import FieldArrays

# scan(data, top, records, cells, fields) fills in the cells, and each record's verdict and range of them. It may
# write text into `data` from `top` on, and returns the new top, or NO_ROOM if it needs more text or cells.
Scanner = Callable[[Bytes, int, Table, Table, FieldArrays], int]


@dataclass
class Format:
    frame: Framer
    scan: Scanner
    header: bytes = b""  # what comes before the first record
    header_lines: int = 0
