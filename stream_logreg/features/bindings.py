"""What each of the scanner's names stands for: which field, and what is done with its values.

Names that differ only in letter case are twins. They are one field, unless a record has had both.
"""

from typing import NamedTuple

import numpy as np

from stream_logreg.features.field_names import names_id, names_time, write_field_name
from stream_logreg.features.fields import (
    ANY,
    CATEGORY,
    EXACT,
    LITERAL,
    NO_FIELD,
    NUMBER,
    SPARSE,
    VERBATIM,
    FieldArrays,
    add_field,
    field_like,
)
from stream_logreg.features.options import (
    IS_COPIED,
    IS_IGNORED,
    IS_JOINED_ON,
    IS_KEPT,
    IS_LABEL,
    IS_WEIGHT,
    opens_part,
    take_options,
)
from stream_logreg.features.unicode import fold, room_to_fold
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.index import look_up, row_for
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import put_word
from stream_logreg.native.spans import copy_bytes, hash_bytes, word_of
from stream_logreg.records.names import FIRST_NAMED, ROOT, NameArrays

# Uses. Up to SPARSE they are the kinds of field.
NEW = 0  # no field has this name
LOOSE, IGNORED, LABEL, WEIGHT = range(SPARSE + 1, SPARSE + 5)  # a loose name found no room in the table of fields

# Which values may take the short cut.
NUMBERS_ARE_USUAL, WORDS_ARE_USUAL = 1, 2

BINDING = np.dtype(
    [
        ("key", "i8"),  # its field's, or else its own
        ("field", "i4"),  # or, if it is loose, the one that holds it
        ("use", "i1"),
        ("spelling", "i1"),
        ("roles", "i1"),
        ("short_cuts", "i1"),
        ("folded", "i8"),
        ("as_of", "i8"),  # the fields' changes, when it was made
        ("left_crosses", "i4"),
        ("right_crosses", "i4"),
        ("conditions", "i4"),  # those that test it
        ("pinned", "i1"),  # the kind that an option gives it
        ("date_order", "i1"),  # that its dates have shown
        ("is_named", "i1"),  # by an option, in whole
        ("is_id", "i1"),
        ("is_time", "i1"),  # by its name
        ("is_item", "i1"),  # of a list of objects, whose places are left out of its field's name
        ("is_exact", "i1"),  # it came with a twin, and so letter case matters
        ("is_borrowed", "i1"),  # its field is a twin's
        ("first_twin", "i4"),
        # In the first of some twins: the last record that had one of them, which that was, and whether it had two.
        ("met_in", "i8"),
        ("met_as", "i4"),
        ("met_twice", "i4"),
    ],
    align=True,
)

# What is the same for every record.
RULES = np.dtype(
    [
        (name, "i8")
        for name in (
            *("learning", "reads_label", "needs_label", "keeps_all", "spelling", "derives", "date_order"),
            "carried",  # the roles whose values records keep
            *("filters", "makes_label"),  # whether the conditions do
            *("most", "bins", "crosses"),  # features in a record
            *("point", "thousands"),
        )
    ]
)
# What `extract` keeps between calls.
PROGRESS = np.dtype(
    [
        (name, "i8")
        for name in (
            *("row", "used", "top", "key_base", "names", "bound", "has_twins", "turn", "times", "unclear_dates"),
            "has_sought_orders",  # in this chunk's dates
            "first_unordered",  # field that may do without an order, or 0
        )
    ]
)


class Context(NamedTuple):
    """All that extraction needs besides the records. It belongs to one table of names."""

    names: NameArrays
    bindings: Table
    first_twins: Table  # an index by folded key
    fields: FieldArrays
    options: Table
    rules: Table
    progress: Table
    labels: Integers
    conditions: Table
    unicode: Table
    key_set: Integers
    crossed: Integers
    times: Table  # the record's


_EVERYTHING_INSIDE = word_of(b".*")


@rare
def bind_new_names(context: Context) -> None:
    progress, bindings = context.progress[0], context.bindings
    for name in range(progress.bound, progress.names):
        bind(context, name)
        if context.names.rows[name].length and not bindings[name].is_item:
            first = row_for(context.first_twins, bindings[name].folded)
            progress.has_twins |= first.number != 0
            first.key, first.number = bindings[name].folded, first.number or name
            bindings[name].first_twin = first.number
    progress.bound = max(progress.bound, progress.names)


@rare
def bind(context: Context, name: int) -> None:
    binding, fields, rules = context.bindings[name], context.fields, context.rules[0]
    row, text, folded = context.names.rows[name], room_to_fold(), room_to_fold()
    start, end = 0, write_field_name(context.names, name, rules.derives != 0, text)
    first, stop = fold(text, start, end, context.unicode, folded)
    binding.key, binding.folded = hash_bytes(text, start, end - start, 0), hash_bytes(folded, first, stop - first, 0)
    binding.as_of, binding.is_item, binding.short_cuts = fields.counters[0].changes, end < row.length, 0
    binding.is_id, binding.is_time = names_id(text, end), rules.derives != 0 and names_time(text, end)

    own = look_up(fields.by_key, binding.key)
    binding.field = own if own or binding.is_exact else field_like(fields, binding.folded)
    binding.is_borrowed = binding.field != own
    context.progress[0].has_twins |= binding.is_borrowed
    is_cased = binding.is_exact != 0 or fields.rows[own].is_cased != 0
    binding.roles = binding.pinned = binding.left_crosses = binding.right_crosses = binding.is_named = 0
    binding.conditions = 0
    _take_options(context, binding, text, start, end, is_cased)
    if binding.is_item:  # an option may also name one place
        _take_options(context, binding, context.names.text, row.start, row.start + row.length, is_cased)
    if name < FIRST_NAMED:
        binding.roles = (0, IS_LABEL, IS_WEIGHT, IS_COPIED | IS_JOINED_ON | IS_IGNORED, IS_IGNORED)[name]
    elif start == end:
        binding.roles = IS_IGNORED

    binding.use = _use_by_role(binding.roles, rules)
    binding.spelling = min(rules.spelling, EXACT) if binding.is_id else rules.spelling
    if binding.pinned == CATEGORY and rules.spelling != VERBATIM:
        binding.spelling = LITERAL
    if binding.use == NEW and binding.field:
        attach(binding, fields, binding.field)
    elif binding.use == NEW and not rules.learning:
        binding.field = holder_of(fields, text, start, end, False)


@rare
def _take_options(context: Context, binding: np.record, text: Bytes, start: int, end: int, is_cased: bool) -> None:
    if is_cased:
        take_options(binding, text, start, end, False, context.options)
    else:
        folded = room_to_fold()
        first, stop = fold(text, start, end, context.unicode, folded)
        take_options(binding, folded, first, stop, True, context.options)


@inline
def attach(binding: np.record, fields: FieldArrays, field: int) -> None:
    row = fields.rows[field]
    binding.field, binding.key, binding.use, binding.spelling = field, row.key, row.kind, row.spelling
    row.left_crosses, row.right_crosses = binding.left_crosses, binding.right_crosses
    if row.kind == ANY and binding.pinned:
        binding.use = binding.pinned
    has_numbers = binding.use == NUMBER or (binding.use == ANY and not binding.is_time)
    has_words = binding.use in (CATEGORY, ANY) and not (binding.is_item or row.is_numeric)
    binding.short_cuts = NUMBERS_ARE_USUAL * has_numbers | WORDS_ARE_USUAL * has_words


@rare
def holder_of(fields: FieldArrays, text: Bytes, start: int, end: int, may_add: bool) -> int:
    """The field that holds a loose name's features: `a.b.*` for `a.b.c`, or else `a.*`, or else the nameless one."""
    name, holder = room_to_fold(), NO_FIELD
    for stop in range(start, end):
        if stop > start and not opens_part(text[stop]):
            continue
        put_word(name, copy_bytes(text, start, stop - start, name, 0), _EVERYTHING_INSIDE)
        length = stop - start + 2 * (stop > start)
        key = hash_bytes(name, 0, length, 0)
        field = look_up(fields.by_key, key)
        if may_add and not field:
            field = add_field(fields, name, 0, length, key, SPARSE, EXACT, True)
        if not field:
            break
        holder = field
    return holder


@rare
def tell_twins_apart(context: Context, cells: Table) -> bool:
    """Bind the names of one record's cells for that record. Returns whether it has twins."""
    bindings, progress, has_twins = context.bindings, context.progress[0], False
    progress.turn += 1
    for at in range(len(cells)):
        name = cells[at].name
        first = bindings[bindings[name].first_twin]
        if first.met_in != progress.turn:
            first.met_in, first.met_as, first.met_twice = progress.turn, name, False
        first.met_twice |= first.met_as != name and bindings[name].first_twin != ROOT
    for at in range(len(cells)):
        binding = bindings[cells[at].name]
        is_exact = bindings[binding.first_twin].met_twice
        has_twins |= is_exact != 0
        if is_exact != binding.is_exact or (binding.is_borrowed and is_stale(binding, context.fields)):
            binding.is_exact = is_exact
            bind(context, cells[at].name)
    return has_twins


@rare
def keep_twins_apart(context: Context, cells: Table) -> None:
    """For good, once a record that had both is learned."""
    for at in range(len(cells)):
        binding = context.bindings[cells[at].name]
        row = context.fields.rows[binding.field]
        if binding.is_exact and NUMBER <= binding.use <= SPARSE and not row.is_cased:
            row.is_cased = True
            context.fields.counters[0].changes += 1


@inline
def is_stale(binding: np.record, fields: FieldArrays) -> bool:
    return binding.as_of != fields.counters[0].changes


@inline
def _use_by_role(roles: int, rules: np.record) -> int:
    if roles & IS_LABEL:
        return LABEL if rules.reads_label else IGNORED
    if roles & IS_WEIGHT:
        return WEIGHT
    return IGNORED if roles & IS_IGNORED or not (rules.keeps_all or roles & IS_KEPT) else NEW
