"""Chunks to Cells, with a table of names that is replaced whenever it fills."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from stream_logreg.formats.format import Chunk, Scanned, Wants
from stream_logreg.native.arrays import Integers
from stream_logreg.records.causes import LONG_NAME, TOO_MANY_FEATURES
from stream_logreg.records.cells import CELL
from stream_logreg.records.names import NameTable

_MOST_NAMES = 1 << 19  # in one record; more than MAX_RECORD_FEATURES, since objects have names too
_NAMES_KEPT = 1 << 17  # from one chunk to the next


class Scanner:
    """For one thread at a time. What it makes of a record does not depend on the records before."""

    def __init__(self, wants: Wants, envelope_fields: list[str] | None = None) -> None:
        self.names, self.wants, self._envelope_fields = NameTable(), wants, envelope_fields

    def scan(self, chunk: Chunk) -> Iterator[Scanned]:
        """All at once, unless the chunk has too many different names."""
        if len(self.names) > _NAMES_KEPT:
            self.names = NameTable(self.names.capacity)
        had_all_the_room = False
        while not (scanned := self._scanned(chunk)) and not had_all_the_room:
            self.names = NameTable(min(8 * self.names.capacity, _MOST_NAMES))
            had_all_the_room = self.names.capacity == _MOST_NAMES
        if scanned or len(chunk) == 1:
            yield from scanned or [self._rejected(chunk)]
            return
        for part in (chunk.part(0, len(chunk) // 2), chunk.part(len(chunk) // 2, len(chunk))):
            self.names = NameTable(_MOST_NAMES)
            yield from self.scan(replace(part, data=chunk.data.copy()))

    def _scanned(self, chunk: Chunk) -> Iterable[Scanned] | None:
        """With the values that lie outside the records. Few runs need those kernels, so they are imported late."""
        add: Callable[[Scanned, Integers], Scanned]
        if chunk.envelopes and (fields := self._envelope_fields):
            from stream_logreg.formats.envelope import with_envelopes

            add = partial(with_envelopes, fields)
        elif len(chunk) and (fields := [name for name, _ in chunk.partition]):
            from stream_logreg.formats.partition import with_partition as add
        else:
            return chunk.format.scan(chunk, self.names, self.wants)
        rows = self.names.add(fields)
        if rows is None or not (scanned := chunk.format.scan(chunk, self.names, self.wants)):
            return None
        return (add(each, rows) for each in scanned)

    def _rejected(self, chunk: Chunk) -> Scanned:
        records = chunk.new_records()
        records["cause"] = TOO_MANY_FEATURES if len(self.names) == _MOST_NAMES else LONG_NAME
        self.names = NameTable()
        return Scanned(chunk, self.names, chunk.data, chunk.size, records, np.empty(0, CELL))
