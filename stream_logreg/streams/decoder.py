"""Chunks to Batches: a format's scanner, then the features, with the working memory that they need."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.features.derive import derive
from stream_logreg.features.entries import KEY_SET_SLOTS
from stream_logreg.features.extract import DECISIONS, DONE, OPEN_LABEL, ROW, TOP, USED, extract, new_progress
from stream_logreg.features.labels import Labels
from stream_logreg.features.report import FieldReport
from stream_logreg.features.schema import Schema
from stream_logreg.features.words import letter_table
from stream_logreg.formats.format import Scanner
from stream_logreg.records.batch import ENTRY, Batch, new_records
from stream_logreg.records.causes import NO_ROOM
from stream_logreg.records.cells import CELL
from stream_logreg.records.chunk import Bytes, Chunk, Table
from stream_logreg.records.limits import MAX_RECORD_FEATURES

_DERIVED_AT_ONCE = 250_000


class Scanned(NamedTuple):
    data: Bytes
    records: Table
    cells: Table
    top: int  # where the data's text ends


class Decoder:
    """One thread at a time may `scan`, and one may `finish`. Records are for learning unless it is told otherwise."""

    def __init__(
        self, checkpoint: Checkpoint, *, learning: bool = True, labelled: bool = True, id_field: str | None = None
    ) -> None:
        self.settings = settings = checkpoint.settings
        self.labelled = labelled
        self.schema = Schema(settings, checkpoint.kinds, learning, labelled, id_field)
        self.labels = Labels(settings, checkpoint.first_negative)
        self.report = FieldReport(self.schema, checkpoint.model.learned, learning)
        self.letters = letter_table() if self.schema.has_text else np.zeros(0, np.uint32)
        self._most = min(MAX_RECORD_FEATURES, settings.max_features)
        self._most_cells = 1 << 12
        self._extra_entries = 16
        self._key_set = np.zeros(KEY_SET_SLOTS, np.int64)
        self._state = new_progress()

    def decode(self, chunk: Chunk, scan: Scanner) -> Iterator[Batch]:
        """One batch or, where crosses multiply the features, several."""
        return self.finish(chunk, self.scan(chunk, scan))

    def scan(self, chunk: Chunk, scan: Scanner) -> Scanned:
        """The first half of decoding. It may run ahead of the second, in another thread."""
        data, fields = chunk.data, self.schema.fields
        while True:
            records, cells = new_records(chunk), np.empty(max(self._most_cells, chunk.size // 16), CELL)
            top = scan(data, chunk.size, records, cells, fields.arrays) if len(chunk) else chunk.size
            if top == NO_ROOM:
                data, self._most_cells = _doubled(data, chunk.size), 2 * len(cells)
            elif len(fields) == len(self.schema.names) or not self.schema.adopt():
                return Scanned(data, records, cells, top)

    def finish(self, chunk: Chunk, scanned: Scanned) -> Iterator[Batch]:
        if not len(chunk):
            yield Batch.empty(chunk.position)
            return
        data, records, cells, top = scanned
        fields, entries = self.schema.fields, np.empty(0, ENTRY)
        batch = Batch(records, entries, data, fields, chunk.origin, chunk.position, chunk.envelopes)
        self._extract(batch, cells, top)
        self.report.note(batch, int(self._state[DECISIONS]))
        if self.settings.bins or self.settings.cross:
            yield from self._derive(batch)
        else:
            yield batch

    def remember(self, checkpoint: Checkpoint) -> None:
        """Put what the records have settled into the checkpoint. Reading them again would settle it the same way."""
        checkpoint.kinds, checkpoint.first_negative = self.schema.kinds(), self.labels.first_negative

    def _extract(self, batch: Batch, cells: Table, top: int) -> None:
        state, records = self._state, batch.records
        state[ROW], state[USED], state[TOP] = 0, 0, top
        cell_count = int(records["stop"][-1])
        entries = np.empty(cell_count + self._extra_entries, ENTRY)
        while True:
            rules = self.schema.fields.rows, self.labels.table, self.letters, self._most, self.labelled
            outcome = extract(batch.data, records, cells, rules, entries, self._key_set, state)
            if outcome == DONE:
                batch.entries = entries[: state[USED]]
                return
            if outcome == OPEN_LABEL:
                record = records[state[ROW]]
                self.labels.settle(batch.text(record["noted_start"], record["noted_length"]))
            else:
                entries = _doubled(entries, state[USED])
                batch.data = _doubled(batch.data, state[TOP])
                self._extra_entries = min(len(entries) - cell_count, 1 << 20)

    def _derive(self, batch: Batch) -> Iterator[Batch]:
        settings, first = self.settings, 0
        options = self.schema.fields.rows, settings.bins, len(settings.cross), self._most
        sides = np.empty(self._most + 1, np.int64)
        while first < len(batch):
            entries = np.empty(self._most + 1 + min(_DERIVED_AT_ONCE, 64 * len(batch.entries)), ENTRY)
            stop = first + derive(batch.records[first:], batch.entries, *options, entries, sides)
            yield replace(batch.part(first, stop), entries=entries[: batch.records["stop"][stop - 1]])
            first = stop


def _doubled(array: Table, used: int) -> Table:
    longer = np.empty(2 * len(array), array.dtype)
    longer[:used] = array[:used]
    return longer
