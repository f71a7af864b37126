"""`--where` and `--positive-when`: which of them a record meets. Each is a bit, in the order of the options."""

from typing import NamedTuple

import numpy as np

from stream_logreg.durations import parse_time
from stream_logreg.errors import Refusal
from stream_logreg.features.labels import key_of, value_key
from stream_logreg.features.missing import is_missing, trimmed
from stream_logreg.features.times import milliseconds_of
from stream_logreg.formats.numbers import parse_value
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import item
from stream_logreg.records.cells import NAMED, NUMERAL
from stream_logreg.settings import Condition

_LESS, _EQUAL, _MORE = 1, 2, 4
_ORDERS = {"<": _LESS, "<=": _LESS | _EQUAL, ">": _MORE, ">=": _MORE | _EQUAL}
_SAME, _PRESENT, _NUMBER, _TIME = range(4)  # what is tested

CONDITION = np.dtype(
    [
        ("bound", "f8"),
        *((name, "i8") for name in ("test", "key", "orders", "is_negated", "makes_label")),
        ("alternatives", "i8"),  # the bits of those of which any will do
        ("held", "i8"),  # for so many records
    ]
)


class Outcome(NamedTuple):
    is_kept: bool
    is_positive: bool
    lacks_label: bool  # a field that makes the label has no value
    cell: int  # the last that the label depends on, or -1
    is_unreadable: bool  # that cell should have been a number or a time


def condition_table(conditions: list[Condition], filters: int) -> Table:
    """The first so many are filters, and the rest make the label."""
    table = np.zeros(len(conditions), CONDITION)
    for number, (row, condition) in enumerate(zip(table, conditions, strict=True)):
        row["makes_label"], row["alternatives"] = number >= filters, 1 << number
        if condition.operator in _ORDERS:
            (row["test"], row["bound"]), row["orders"] = _bound(condition), _ORDERS[condition.operator]
        else:
            row["test"], row["key"] = _SAME if condition.value else _PRESENT, key_of(condition.value)
            row["is_negated"] = (condition.operator == "!=") == bool(condition.value)
        for other, each in enumerate(conditions):  # one field can't be two things
            if each[1:3] == (condition.field, "=") == condition[1:3] and (other < filters) == (number < filters):
                row["alternatives"] |= 1 << other
    return table


def _bound(condition: Condition) -> tuple[int, float]:
    try:
        return _NUMBER, float(condition.value)
    except ValueError:
        try:
            return _TIME, 1000 * parse_time(condition.value)
        except ValueError:
            raise Refusal(
                f"In {condition.text!r}, {condition.operator} needs a number or a time such as 2026-03-01."
            ) from None


@rare
def outcome_of(
    data: Bytes, record: np.record, cells: Table, bindings: Table, table: Table, rules: np.record
) -> Outcome:
    matched = present = 0
    label_cell, is_unreadable = -1, False
    for at in range(record.first, record.stop):
        cell = item(cells, at)
        bits = item(bindings, cell.name).conditions
        for number in range(len(table) if bits and cell.type < NAMED else 0):
            if bits >> number & 1:
                is_match, is_present, is_read = _compare(data, cell, table[number], rules)
                matched, present = matched | is_match << number, present | is_present << number
                if table[number].makes_label and not is_unreadable:
                    label_cell, is_unreadable = at, not is_read
    held = 0
    for number in range(len(table)):
        row = table[number]
        holds = (matched >> number & 1) != row.is_negated
        # An absent field differs from any value, but makes no positive.
        held |= (holds and (present >> number & 1 == 1 or row.test != _SAME or not row.makes_label)) << number
    is_kept, is_positive, lacks_label = True, True, False
    for number in range(len(table)):
        row = table[number]
        row.held += held >> number & 1
        is_positive &= not row.makes_label or held & row.alternatives != 0
        lacks_label |= row.makes_label != 0 and not present >> number & 1
        is_kept &= row.makes_label != 0 or held & row.alternatives != 0
    return Outcome(is_kept, is_positive, lacks_label, label_cell, is_unreadable)


@inline
def _compare(data: Bytes, cell: np.record, condition: np.record, rules: np.record) -> tuple[bool, bool, bool]:
    """Whether the value matches, whether there is one, and whether it could be read."""
    if condition.test == _SAME and value_key(data, cell, rules.point) == condition.key:
        return True, True, True
    if cell.type != NUMERAL and is_missing(data, cell.start, cell.start + cell.length):
        return False, False, True
    if condition.test <= _PRESENT:
        return condition.test == _PRESENT, True, True
    number, is_read = cell.number, True
    if condition.test == _TIME:
        number = float(milliseconds_of(data, cell))
        is_read = number >= 0
    elif cell.type != NUMERAL:
        start, end = trimmed(data, cell.start, cell.start + cell.length, True)
        number, is_read = parse_value(data, start, end, rules.point, rules.thousands)
    order = _LESS if number < condition.bound else _MORE if number > condition.bound else _EQUAL
    return is_read and order & condition.orders != 0, True, is_read
