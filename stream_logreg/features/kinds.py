"""Giving a new field its kind, which it keeps for the checkpoint's life. Only a record that is learned may do so."""

import re
from collections.abc import Iterator

import numpy as np

from stream_logreg.features.bindings import LOOSE, NEW, Context, attach, bind, holder_of, is_stale
from stream_logreg.features.fields import CATEGORY, NUMBER, SPARSE, add_field
from stream_logreg.features.missing import are_missing, is_missing
from stream_logreg.features.readings import number_of
from stream_logreg.formats.numbers import Marks, numbers_in
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, item
from stream_logreg.records.causes import NOT_A_NUMBER
from stream_logreg.records.cells import NAMED, NUMERAL, STRING, UNTYPED, VOID
from stream_logreg.records.names import ROOT

SAMPLE_ROWS = 1000
_FEW_VALUES = 20
_PADDED_CODE = re.compile(rb"0\d+")


@inline
def name_to_read(cell: np.record, context: Context) -> int:
    """A number in a list has a name for its place, unless the list holds categories."""
    if cell.listed and cell.type == NUMERAL:
        parent = max(as_word(item(context.names.rows, cell.name).parent), ROOT)
        whole = item(context.bindings, parent)
        may_hold_codes = whole.is_id or whole.pinned == CATEGORY or is_stale(whole, context.fields)
        if whole.use == CATEGORY or (whole.use == NEW and may_hold_codes):
            return parent
    return as_word(cell.name)


@rare
def has_value(data: Bytes, cell: np.record) -> bool:
    """Whether a cell can show its field's kind, which a missing value does not."""
    return cell.type == NUMERAL or cell.type == NAMED or not is_missing(data, cell.start, cell.start + cell.length)


@rare
def describe_new_fields(context: Context, data: Bytes, cells: Table) -> None:
    """Bring one record's bindings up to date and, when learning, add the fields that it is the first to have."""
    for at in range(len(cells) if context.rules[0].learning else 0):
        cell = cells[at]
        rebind(context, cells[at : at + 1], False)
        name = name_to_read(cell, context)
        if context.bindings[name].use == NEW and cell.type != VOID and has_value(data, cell):
            _describe(context, name, _kind_of(data, cell, context.bindings[name], context.rules[0]))
    rebind(context, cells, False)


@rare
def rebind(context: Context, cells: Table, even_with_fields: bool) -> None:
    """Bind these cells' names again, and those of their lists, if the fields have changed since."""
    for at in range(len(cells)):
        name = as_word(cells[at].name)
        for each in (name, max(as_word(context.names.rows[name].parent), ROOT) if cells[at].listed else name):
            binding = context.bindings[each]
            if (even_with_fields or binding.use == NEW) and is_stale(binding, context.fields):
                bind(context, each)


@inline
def _describe(context: Context, name: int, kind: int) -> None:
    binding, fields, row = context.bindings[name], context.fields, context.names.rows[name]
    is_needed = binding.is_named != 0 or name == ROOT
    field = add_field(
        fields, context.names.text, row.start, row.length, binding.folded, kind, binding.spelling, is_needed
    )
    if field:
        attach(binding, fields, field)
    else:
        binding.use, binding.field = (
            LOOSE,
            holder_of(fields, context.names.text, row.start, row.start + row.length, True),
        )
        if binding.field:
            holder = fields.rows[binding.field]
            holder.left_crosses, holder.right_crosses = binding.left_crosses, binding.right_crosses


@inline
def _kind_of(data: Bytes, cell: np.record, binding: np.record, rules: np.record) -> int:
    if cell.type == NAMED or binding.pinned:
        return SPARSE if cell.type == NAMED else as_word(binding.pinned)
    number, cause = number_of(data, cell, rules)
    is_number = cause != NOT_A_NUMBER and cell.type != STRING
    if binding.is_id and (cell.listed or not is_number or number == np.floor(number)):
        return CATEGORY
    if cell.type == UNTYPED and binding.sampled:
        return as_word(binding.sampled)
    return NUMBER if is_number else CATEGORY


def sampled_kinds(data: Bytes, cells: Table, marks: Marks) -> dict[int, int]:
    """The kind that some rows of a table suggest for each name that has a value in them."""
    cells = numbers_in(data, cells, marks)
    names, numbers = cells["name"].astype(np.uint16), cells["number"]
    is_number = cells["type"] == NUMERAL
    padded = is_number & (data[cells["start"]] == ord("0")) & (cells["length"] > 1) & (numbers == np.floor(numbers))
    in_doubt = np.zeros(1 << 16, bool)
    in_doubt[names[~is_number | np.isnan(numbers) | padded]] = True
    kinds = dict.fromkeys(np.flatnonzero(np.bincount(names)).tolist(), NUMBER)
    chosen = np.flatnonzero(in_doubt[names])
    chosen = chosen[np.argsort(names[chosen], kind="stable")]
    for rows in np.split(chosen, np.flatnonzero(np.diff(names[chosen])) + 1) if len(chosen) else ():
        kinds[int(names[rows[0]])] = _sampled_kind(data, cells.take(rows), padded[rows])
    return kinds


def _sampled_kind(data: Bytes, cells: Table, is_padded: Table) -> int:
    def texts(chosen: Table) -> Iterator[bytes]:
        return (data[start : start + length].tobytes() for start, length in chosen[["start", "length"]].tolist())

    numbers = cells["number"][(cells["type"] == NUMERAL) & ~np.isnan(cells["number"])]
    others = cells[cells["type"] != NUMERAL]
    if not len(numbers):
        return NEW  # its first word, if it ever has one, says enough
    # Leading zeros mark codes, such as postcodes.
    if (numbers == np.floor(numbers)).all() and any(map(_PADDED_CODE.fullmatch, texts(cells[is_padded]))):
        return CATEGORY
    # A few stray words are bad cells. More, or any among a few levels (0, 1, 2, 3+), make a category.
    words, share = (
        np.count_nonzero(~are_missing(data, others)),
        0.01 if len(set(numbers.tolist())) <= _FEW_VALUES else 0.1,
    )
    return NUMBER if words <= max(share * len(cells), len(numbers) >= 4) else CATEGORY
