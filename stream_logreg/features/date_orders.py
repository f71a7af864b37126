"""Whether a field's dates have the day or the month first, by any that can only be read one way."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from stream_logreg.features.bindings import NEW, Context
from stream_logreg.features.fields import DATE, DAY_FIRST, MONTH_FIRST, TIME_SHAPE
from stream_logreg.features.reader import FieldReader
from stream_logreg.features.times import note_date_orders
from stream_logreg.formats.format import Chunk, Format, Scanned
from stream_logreg.formats.scanner import Scanner
from stream_logreg.native.arrays import Table
from stream_logreg.records.causes import ACCEPTED, FILTERED

_SAMPLE_ROWS, _TINY_FILE_ROWS = 1000, 100


class DateOrders:
    def __init__(self, reader: FieldReader, try_out: Callable[[Scanned], Table]) -> None:
        """`try_out` gives records their verdicts, with no change to the model's fields, and returns the bindings."""
        self._reader, self._fields, self._try_out = reader, reader.fields, try_out

    def of_table(self, table: Format) -> dict[str, int]:
        """For its new columns, by its leading rows."""
        if not table.sample or NEW not in self._reader.bindings_of(list(filter(None, table.columns or ())))["use"]:
            return {}
        sample = replace(table.sample, data=table.sample.data.copy(), format=copy(table))
        scanned = next(Scanner(self._reader.wants).scan(sample))
        return {scanned.names.name(row): order for row, order in self._shown(scanned, _SAMPLE_ROWS).items()}

    def seek_in(self, rest: Scanned, context: Context, first_new: int) -> None:
        """The rest of a chunk. Where that ends can't change the model: a date that is left unclear stops the run."""
        for name, order in self._shown(rest, len(rest.records)).items():
            binding = context.bindings[name]
            binding["date_order"], field = order, self._fields.arrays.rows[binding["field"]]
            if not field["date_order"] and (binding["use"] == DATE or field["shape"] == TIME_SHAPE):
                self._fields.set_date_order(binding["field"], order)
        if _is_tiny_file(rest.chunk):  # it is too little to learn a calendar from, and so not worth a stop
            context.progress["first_unordered"] = first_new
        context.progress["has_sought_orders"] = True

    def _shown(self, scanned: Scanned, most: int) -> dict[int, int]:
        """By name, in the first so many records that would be learned. They are used up in finding that out."""
        bindings = self._try_out(scanned)
        is_learned = (scanned.records["cause"] == ACCEPTED) & (scanned.records["weight"] > 0)
        scanned.records["cause"] = np.where(is_learned & (is_learned.cumsum() <= most), ACCEPTED, FILTERED)
        by_name = np.zeros(scanned.name_count, np.int64)
        note_date_orders(scanned.data, scanned.cells_of_accepted(), by_name)
        # Several names may be one field, as `items[0].at` and `items[1].at` are.
        fields = np.unique(bindings["folded"][: scanned.name_count], return_inverse=True)[1]
        np.bitwise_or.at(by_field := np.zeros_like(by_name), fields, by_name)
        orders = enumerate(by_field[fields].tolist())
        return {name: order for name, order in orders if order in (DAY_FIRST, MONTH_FIRST)}


def _is_tiny_file(chunk: Chunk) -> bool:
    is_file = chunk.is_alone and not chunk.is_bulk and bool(chunk.position(len(chunk)))
    return is_file and len(chunk) < _TINY_FILE_ROWS
