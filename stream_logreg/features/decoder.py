"""Chunks to Batches: a format's scanner, then the features."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import msgspec
import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.features.bindings import Context
from stream_logreg.features.date_orders import DateOrders
from stream_logreg.features.description import Description
from stream_logreg.features.extract import NO_ROOM_FOR_ENTRIES, OPEN_LABEL, extract
from stream_logreg.features.fields import MAX_FIELDS, FieldTable, keep_first
from stream_logreg.features.options import envelope_fields
from stream_logreg.features.reader import FieldReader, Purpose, usual_marks
from stream_logreg.formats.format import Chunk, Format, Scanned
from stream_logreg.formats.scanner import Scanner
from stream_logreg.native.arrays import Bytes, Table, doubled
from stream_logreg.records.batch import ENTRY, Batch, FieldNames
from stream_logreg.records.causes import ACCEPTED, NO_ROOM, OPEN_ORDER
from stream_logreg.records.names import FIRST_NAMED, ROOT, NameTable
from stream_logreg.records.positions import Moves
from stream_logreg.settings import Settings

_MOST_ENTRIES_AT_ONCE = 720_000  # unless there are more cells. A larger array would be cleared anew each time


class Check:
    """Sees what is decoded, before anything is learned from it. A Refusal stops the run there."""

    @property
    def needs_bindings(self) -> bool:
        """Whether it would ask the Decoder about the next batch's names. If not, a copy may have decoded that."""
        return False

    def opened(self, chunk: Chunk) -> None:
        """This is the first chunk of a file or a topic."""

    def decoded(self, scanned: Scanned, batch: Batch) -> None:
        """The batch has all of the scanned records, or the next of them."""

    def ended(self) -> None:
        """The input has run out."""


class Decoder:
    """For one thread at a time."""

    def __init__(
        self, settings: Settings, description: Description, purpose: Purpose, shared: FieldTable | None = None
    ) -> None:
        self.reader = reader = FieldReader(settings, description, purpose, shared)
        self.settings, self.fields, self.checks = settings, reader.fields, list[Check]()
        wants = lru_cache(maxsize=4)(lambda names, changes: reader.wants(names))
        self.scanner = Scanner(
            lambda names: wants(names, reader.fields.changes), envelope_fields(settings, purpose.copied)
        )
        self._description, self._width = description, description.width
        self._settled = len(self.fields), description.negative, description.width
        self._described = lru_cache(maxsize=1)(lambda count, changes: reader.fields.described(count))
        self._names: NameTable | None = None
        self._sampled: dict[str, int] = {}
        self._sampled_for: Format | None = None
        self._scanning: Format | None = None
        self._opened: tuple[Format, str] | None = None
        self._entries_per_cell = 1

    def decode(self, chunk: Chunk) -> Iterator[Batch]:
        for scanned in self.scan(chunk):
            yield from self.finish(scanned)

    def scan(self, chunk: Chunk) -> Iterator[Scanned]:
        """The first half of decoding."""
        if chunk.format is not self._scanning and chunk.format.is_headless:
            self._number_columns(chunk.format, chunk.origin)
        self._scanning = chunk.format
        return self.scanner.scan(chunk)

    def finish(self, scanned: Scanned) -> Iterator[Batch]:
        """One batch or, where words or crosses multiply the features, several."""
        chunk = scanned.chunk
        if not len(chunk):
            yield Batch.empty(chunk.position, caught_up=chunk.caught_up, save_now=chunk.save_now, turn=chunk.turn)
            return
        self._prepare(scanned)
        for batch in self._extract(scanned):
            for check in self.checks:
                check.decoded(scanned, batch)
            if self.reader.purpose.learning and not self._description.order:
                self._note_order(scanned)
            self.settle()
            yield batch

    @property
    def is_steady(self) -> bool:
        """Whether a copy may do its work for now."""
        has_order = self._description.order or not self.reader.purpose.learning
        return bool(has_order) and not any(check.needs_bindings for check in self.checks)

    def copy(self, description: Description) -> Decoder:
        """Without the checks. Any thread may ask."""
        other = Decoder(self.settings, description, self.reader.purpose)
        other.scanner.wants = self.scanner.wants
        return other

    def adopt(self, parts: list[tuple[Scanned, Batch]], unclear_dates: int) -> Iterator[Batch]:
        """A copy's batches, as if they had been decoded here."""
        self.context.progress["unclear_dates"] = unclear_dates
        for scanned, batch in parts:
            batch.fields = self.fields.names
            for check in self.checks:
                check.decoded(scanned, batch)
            yield batch

    def take_unclear_dates(self) -> int:
        """A field that has had a date such as 03/04/2026 since the last call, or NO_FIELD."""
        progress = self.context.progress[0]
        field, progress["unclear_dates"] = int(progress["unclear_dates"]), 0
        return field

    def end(self) -> None:
        for check in self.checks:
            check.ended()

    def settle(self) -> None:
        """Make the fields that have been added part of the description."""
        self._settled = len(self.fields), self.reader.labels.first_negative, self._width

    def forget_fields_from(self, count: int) -> None:
        """Take back the fields that were added for records which are not to be learned after all."""
        if len(self.fields) > count:
            keep_first(self.fields.arrays, count)
            self._names = None  # and with them the bindings
            self.context_for(self.scanner.names)
            self.settle()

    def description(self) -> Description:
        """With what the records have settled, which reading them again would settle alike. Any thread may ask."""
        count, negative, width = self._settled
        fields = self._described(count, self.fields.changes)
        return msgspec.structs.replace(self._description, fields=fields, negative=negative, width=width)

    def context_for(self, names: NameTable) -> Context:
        if names is not self._names:
            self._names, self.context, self._sampled_for = names, self.reader.context_for(names), None
        return self.context

    def names_by_use(self, scanned: Scanned) -> dict[int, list[str]]:
        """The names that have values in a chunk, once it is finished."""
        rows, found = scanned.names_met(), defaultdict(list)
        for row, use in zip(rows.tolist(), self.context.bindings["use"][rows].tolist(), strict=True):
            if row == ROOT or row >= FIRST_NAMED:
                found[use].append(scanned.names.name(row))
        return found

    def _note_order(self, scanned: Scanned) -> None:
        """Users give the columns of an array in this order, whichever of them had a value first."""
        for row in np.flatnonzero(scanned.records["cause"][: self.context.progress["row"].item()] == ACCEPTED)[:1]:
            record = replace(scanned.chunk.part(row, row + 1), data=scanned.chunk.data.copy())
            own = (
                record.format.columns
                or next(Scanner(self.reader.wants).scan(replace(record, partition=()))).names.all()
            )
            names = [*own, *(name for name, _ in record.partition if name not in own)]
            self._description = msgspec.structs.replace(
                self._description, order=tuple(filter(None, names))[:MAX_FIELDS] or ("",)
            )

    def _number_columns(self, table: Format, origin: str) -> None:
        """Rows to be scored may leave the label's column out."""
        width, names = len(table.columns or ()), [str(number + 1) for number in range(self._width or 0)]
        if width == len(names) - 1 and self.settings.label in names and self.reader.purpose.label == "ignored":
            table.columns = [name for name in names if name != self.settings.label]
        elif names and width != len(names):
            raise Refusal(
                f"{origin} has {width} columns and no header, but the model's tables had {len(names)}. "
                "Name another checkpoint or, if it does have a header, pass --header."
            )
        else:
            self._width = width

    def _prepare(self, scanned: Scanned) -> None:
        table, context = scanned.chunk.format, self.context_for(scanned.names)
        if (table, scanned.chunk.origin) != self._opened:
            for check in self.checks:
                check.opened(scanned.chunk)
            self._opened = table, scanned.chunk.origin
            self._sampled = self._date_orders.of_table(table) if self.reader.purpose.learning else {}
        if table is not self._sampled_for:
            marks = table.marks if table.sample else usual_marks(self.settings)
            context.rules["point"], context.rules["thousands"] = marks
            context.bindings["date_order"][: scanned.name_count] = 0
            for row in range(scanned.name_count if self._sampled else 0):
                context.bindings["date_order"][row] = self._sampled.get(scanned.names.name(row), 0)
            self._sampled_for = table

    def _try_out(self, scanned: Scanned) -> Table:
        known = Description(spelling=self._description.spelling, negative=self.reader.labels.first_negative)
        purpose = replace(self.reader.purpose, learning=False)
        trial = Decoder(replace(self.settings, date_order="dmy"), known, purpose, self.fields)
        list(trial.finish(scanned))
        return trial.context.bindings

    @property
    def _date_orders(self) -> DateOrders:
        return DateOrders(self.reader, self._try_out)

    def _extract(self, scanned: Scanned) -> Iterator[Batch]:
        chunk, records, data, labels = scanned.chunk, scanned.records, scanned.data, self.reader.labels
        progress, first = self.context.progress[0], 0
        progress["row"], progress["used"], progress["top"], progress["names"] = 0, 0, scanned.top, scanned.name_count
        progress["has_sought_orders"], entries = False, self._new_entries(len(scanned.cells))
        while first < len(records):
            outcome = extract(data, records, scanned.cells, entries, self.context)
            row, used = int(progress["row"]), int(progress["used"])
            if outcome == OPEN_LABEL:
                start, length = records[["noted_start", "noted_length"]][row].item()
                labels.settle(data[start : start + length].tobytes().decode(errors="replace"))
                self.context = self.context._replace(labels=labels.table)
            elif outcome == OPEN_ORDER:
                rest = replace(scanned, data=data.copy(), records=records[row:].copy())
                self._date_orders.seek_in(rest, self.context, first_new=self._settled[0])
            elif outcome == NO_ROOM:
                data = doubled(data, progress["top"])
            elif row == first:
                entries = doubled(entries, 0)
            else:
                yield _batch(chunk, records, entries[:used], data, self.fields.names).part(first, row)
                if outcome == NO_ROOM_FOR_ENTRIES:
                    self._entries_per_cell = min(2 * self._entries_per_cell, _MOST_ENTRIES_AT_ONCE)
                    entries = self._new_entries(len(scanned.cells))
                first, progress["used"] = row, 0
        progress["has_sought_orders"] = progress["first_unordered"] = 0  # for a record that takes the short cut

    def _new_entries(self, cells: int) -> Table:
        return np.empty(max(min(cells * self._entries_per_cell, _MOST_ENTRIES_AT_ONCE), cells) + 16, ENTRY)


def _batch(chunk: Chunk, records: Table, entries: Table, data: Bytes, fields: FieldNames) -> Batch:
    def position(count: int) -> Moves:
        is_unfinished = chunk.if_unfinished and count == len(records) and records["cause"][-1] > ACCEPTED
        return chunk.if_unfinished if is_unfinished and chunk.if_unfinished else chunk.position(count)

    batch = Batch(records, entries, data, fields, chunk.origin, position, chunk.envelopes, chunk.pass_number)
    batch.caught_up, batch.save_now, batch.turn = chunk.caught_up, chunk.save_now, chunk.turn
    return batch
