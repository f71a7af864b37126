"""An Arrow column, however it is nested, as the flat arrays of each name in it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Bytes, Floats, Integers, Table
from stream_logreg.records.causes import MAX_DEPTH


def _ids(*types: pa.DataType) -> frozenset[int]:
    return frozenset(kind.id for kind in types)


_NUMPY_TYPES = {pa.from_numpy_dtype(np.dtype(code)).id: np.dtype(code) for code in "bhilBHILfd"}
_LISTS = _ids(pa.list_(pa.null()), pa.large_list(pa.null()), pa.list_(pa.null(), 1))
_STRINGS = _ids(pa.string(), pa.large_string(), pa.string_view())
_TEXTS = _STRINGS | _ids(pa.bool_(), pa.binary(), pa.large_binary(), pa.binary_view(), pa.date32(), pa.date64())
_TEXTS |= _ids(pa.timestamp("s"), pa.time32("s"), pa.time64("us"))
_NO_ROWS, _NO_NUMBERS, _NO_OFFSETS = np.zeros(0, np.int64), np.frombuffer(b""), np.frombuffer(b"", np.int32)


class Leaf(NamedTuple):
    """The values that have one name."""

    name: str
    within: str | None  # the list that they are items of
    column: pa.Array
    rows: Integers  # each one's, or empty if there is just one value in each row
    is_code: bool = False  # its texts are numbers that were declared categorical


class Values(NamedTuple):
    """A leaf as arrays, any of which may be empty."""

    rows: Integers
    numbers: Floats
    offsets: Table  # of each text
    codes: Table  # which text each value has, or -1, if they are not one for one
    text: Bytes


def leaves_of(name: str, column: pa.Array) -> Iterator[Leaf]:
    return _leaves(Leaf(name, None, column, _NO_ROWS), 1)


def as_declared(column: pa.Array) -> pa.Array:
    """Without a dictionary. Numbers that are declared categorical are codes, and become text."""
    if not pa.types.is_dictionary(column.type):
        return column
    values = column.dictionary_decode()
    return values.cast(pa.string()) if values.type.id in _NUMPY_TYPES else values


def _leaves(leaf: Leaf, depth: int) -> Iterator[Leaf]:
    column, kind = leaf.column, leaf.column.type
    if pa.types.is_dictionary(kind) and not _is_short_text_dictionary(column):
        yield from _leaves(leaf._replace(column=as_declared(column), is_code=kind.value_type.id in _NUMPY_TYPES), depth)
    elif column.null_count == len(column):
        return
    elif pa.types.is_struct(kind) and depth < MAX_DEPTH:
        for child, values in zip(kind, column.flatten(), strict=True):
            yield from _leaves(Leaf(f"{leaf.name}.{child.name}", None, values, leaf.rows), depth + 1)
    elif kind.id in _LISTS and depth < MAX_DEPTH:
        yield from _items(leaf.name, column, leaf.rows if len(leaf.rows) else np.arange(len(column)), depth + 1)
    else:
        yield leaf


def _is_short_text_dictionary(column: pa.Array) -> bool:
    """Then it is quicker to copy the dictionary's texts than each value's."""
    return column.type.value_type.id in _STRINGS and 0 < len(column.dictionary) <= 4 * len(column)


def _items(name: str, column: pa.Array, rows: Integers, depth: int) -> Iterator[Leaf]:
    """As in JSON, a list's strings have its own name, and other items a name for each place."""
    lengths = _values(column.value_lengths(), np.int64, 0)
    items, starts = column.flatten(), lengths.cumsum() - lengths
    if (items.type.value_type if pa.types.is_dictionary(items.type) else items.type).id in _TEXTS:
        yield from _leaves(Leaf(name, name, items, np.repeat(rows, lengths)), depth)
        return
    long_enough = np.arange(len(column))
    for index in range(lengths.max()):
        long_enough = long_enough[lengths[long_enough] > index]
        values = items.take(starts[long_enough] + index)
        yield from _leaves(Leaf(f"{name}[{index}]", name, values, rows[long_enough]), depth)


def values_of(leaf: Leaf, as_text: bool) -> Values:
    """Numbers have their text too if `as_text`."""
    name, column = leaf.name, leaf.column
    numbers, offsets, codes, text = _NO_NUMBERS, _NO_OFFSETS, _NO_OFFSETS, np.zeros(0, np.uint8)
    if pa.types.is_dictionary(column.type):
        column, codes = column.dictionary, _values(column.indices, np.int32, -1)
    kind = column.type
    is_number = kind.id in _NUMPY_TYPES or pa.types.is_decimal(kind) or pa.types.is_float16(kind)
    if not is_number and kind.id not in _TEXTS:
        raise _unreadable(name, column)
    if is_number:
        numbers = _values(column.cast(pa.string()) if pa.types.is_decimal(kind) else column, np.float64, np.nan)
    if as_text or not is_number:
        try:
            strings = column if pa.types.is_string(kind) else column.cast(pa.string())
        except pa.ArrowInvalid as error:  # bytes that are not UTF-8
            raise _unreadable(name, column) from error
        strings = strings.fill_null("") if strings.null_count else strings
        offsets = _read_only(np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset))
        text = np.frombuffer(strings.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    return Values(leaf.rows, numbers, offsets, codes, text)


def _values(column: pa.Array, dtype: type, missing: float) -> Table:
    """Arrow's own `to_numpy` imports pandas, which takes longer than reading a million records."""
    column = column if column.type.id in _NUMPY_TYPES else column.cast(pa.from_numpy_dtype(dtype), safe=False)
    own = _NUMPY_TYPES[column.type.id]
    values: Table = np.frombuffer(column.buffers()[1], own, len(column), column.offset * own.itemsize)
    values = values.astype(dtype, copy=False)
    if column.null_count:
        present = np.unpackbits(np.frombuffer(column.buffers()[0], np.uint8), bitorder="little")
        values = np.where(present[column.offset :][: len(column)], values, dtype(missing))
    return _read_only(values)


def _read_only(array: Table) -> Table:
    """Arrow's buffers may be either, and numba would compile the kernel for each mix."""
    array.flags.writeable = False
    return array


def _unreadable(name: str, column: pa.Array) -> Refusal:
    return Refusal(f"Column {name!r} has the type {column.type}, which is not read. Leave it out with --ignore.")
