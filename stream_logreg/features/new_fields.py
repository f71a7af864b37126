"""Adding the fields that a record is the first to have. They stay only if it is learned."""

import numpy as np

from stream_logreg.features.bindings import LOOSE, NEW, Context, attach, bind, holder_of, is_stale
from stream_logreg.features.field_names import write_field_name
from stream_logreg.features.fields import ANY, CATEGORY, LITERAL, SPARSE, add_field
from stream_logreg.features.missing import NO_VALUE, class_of_word, is_missing, trimmed
from stream_logreg.features.readings import shape_of
from stream_logreg.features.unicode import room_to_fold
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, item
from stream_logreg.records.cells import NAMED, NUMERAL, VOID
from stream_logreg.records.names import ROOT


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
def has_value(data: Bytes, cell: np.record, binding: np.record) -> bool:
    """A missing value is no reason for a field."""
    if cell.type == NUMERAL or cell.type == NAMED:  # noqa: SIM109
        return True
    start, end = trimmed(data, cell.start, cell.start + cell.length, True)
    if binding.spelling == LITERAL:
        return end > start and class_of_word(data, start, end - start) != NO_VALUE
    return not is_missing(data, start, end)


@rare
def describe_new_fields(context: Context, data: Bytes, cells: Table) -> None:
    """Bring one record's bindings up to date and, when learning, add the fields that it is the first to have."""
    for at in range(len(cells) if context.rules[0].learning else 0):
        cell = cells[at]
        rebind(context, cells[at : at + 1], False)
        name = name_to_read(cell, context)
        binding = context.bindings[name]
        if binding.use == NEW and cell.type != VOID and has_value(data, cell, binding):
            _describe(context, name, _kind_of(cell, binding))
            if binding.use == ANY:
                context.fields.rows[binding.field].shape = shape_of(data, cell, context.rules[0])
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
    binding, fields, text = context.bindings[name], context.fields, room_to_fold()
    length = write_field_name(context.names, name, context.rules[0].derives != 0, text)
    is_needed = binding.is_named != 0 or name == ROOT
    field = add_field(fields, text, 0, length, binding.folded, kind, binding.spelling, is_needed)
    if field:
        attach(binding, fields, field)
        fields.rows[field].date_order = binding.date_order
    else:
        binding.use, binding.field = LOOSE, holder_of(fields, text, 0, length, True)
        if binding.field:
            holder = fields.rows[binding.field]
            holder.left_crosses, holder.right_crosses = binding.left_crosses, binding.right_crosses


@inline
def _kind_of(cell: np.record, binding: np.record) -> int:
    """No value has a say in it."""
    if cell.type == NAMED or binding.pinned:
        return SPARSE if cell.type == NAMED else as_word(binding.pinned)
    return CATEGORY if binding.is_id else ANY
