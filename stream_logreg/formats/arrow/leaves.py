"""An Arrow column, however it is nested, as the flat arrays of each name in it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.records.causes import MAX_DEPTH


def _ids(*types: pa.DataType) -> frozenset[int]:
    return frozenset(kind.id for kind in types)


_NUMPY_TYPES = {pa.from_numpy_dtype(np.dtype(code)).id: np.dtype(code) for code in "bhilBHILfd"}
_LISTS = _ids(pa.list_(pa.null()), pa.large_list(pa.null()), pa.list_(pa.null(), 1))
_STRINGS = _ids(pa.string(), pa.large_string(), pa.string_view())
_OFFSET_TYPES: dict[int, np.dtype] = {pa.string().id: np.dtype(np.int32), pa.large_string().id: np.dtype(np.int64)}
_TEXTS = _STRINGS | _ids(pa.bool_(), pa.binary(), pa.large_binary(), pa.binary_view(), pa.date32(), pa.date64())
_TEXTS |= _ids(pa.timestamp("s"), pa.time32("s"), pa.time64("us"))
_PLAIN = _TEXTS.union(_NUMPY_TYPES)
_MOST_SPELLED = 128  # whole numbers. The difference of two of them fits any type
_PER_SECOND, _UUID_BYTES = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}, 16
_NO_ROWS, _NO_NUMBERS, _NO_TEXT = np.zeros(0, np.int64), np.frombuffer(b""), np.frombuffer(b"", np.uint8)
_NO_OFFSETS = _NO_CODES = np.frombuffer(b"", np.int32)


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
    numbers: Table  # of their own type, unless some are missing
    offsets: Table  # of each text
    codes: Table  # which text each value has, or -1, if they are not one for one
    text: Bytes

    def between(self, first: int, stop: int) -> Values | None:
        """Those of some rows, if there are any."""
        rows, offsets, text = self.rows, self.offsets, self.text
        low, high = rows.searchsorted((first, stop)) if len(rows) else (first, stop)
        if len(offsets) and not len(self.codes):
            offsets, text = offsets[low : high + 1], text[offsets[low] - offsets[0] : offsets[high] - offsets[0]]
        rows = rows[low:high] - first if len(rows) else rows
        return Values(rows, self.numbers[low:high], offsets, self.codes[low:high], text) if high > low else None


def leaves_of(name: str, column: pa.Array) -> Iterator[Leaf]:
    return _leaves(Leaf(name, None, column, _NO_ROWS), 1)


def as_declared(column: pa.Array) -> pa.Array:
    """As the plain type that JSON would give it. Numbers that are declared categorical are codes, and become text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = column.dictionary_decode()
        return values.cast(pa.string()) if values.type.id in _NUMPY_TYPES else as_declared(values)
    if isinstance(kind, pa.BaseExtensionType):
        return as_declared(column.storage)
    if pa.types.is_duration(kind):
        return pa.array(_values(column.view(pa.int64()), np.float64, np.nan) / _PER_SECOND[kind.unit], from_pandas=True)
    if pa.types.is_fixed_size_binary(kind):
        return _uuid_texts(column) if kind.byte_width == _UUID_BYTES else column.cast(pa.binary())
    return column


def _uuid_texts(column: pa.Array) -> pa.Array:
    stored = column.buffers()[1].slice(0, _UUID_BYTES * (column.offset + len(column)))
    digits = np.frombuffer(stored.hex().lower(), np.uint8).reshape(-1, 2 * _UUID_BYTES)
    texts = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)
    buffers = [column.buffers()[0], pa.py_buffer(texts.tobytes())]
    return pa.Array.from_buffers(pa.binary(texts.shape[1]), len(column), buffers, offset=column.offset).cast(
        pa.string()
    )


def _leaves(leaf: Leaf, depth: int) -> Iterator[Leaf]:
    column, kind = leaf.column, leaf.column.type
    if kind.id in _PLAIN or _is_text_dictionary(column):
        yield from [leaf] * (column.null_count < len(column))
    elif pa.types.is_dictionary(kind):
        yield from _leaves(leaf._replace(column=as_declared(column), is_code=kind.value_type.id in _NUMPY_TYPES), depth)
    elif column.null_count == len(column):
        return
    elif (plain := as_declared(column)) is not column:
        yield from _leaves(leaf._replace(column=plain), depth)
    elif pa.types.is_map(kind) and depth < MAX_DEPTH:
        yield from _members(leaf.name, column, leaf.rows if len(leaf.rows) else np.arange(len(column)), depth + 1)
    elif pa.types.is_struct(kind) and depth < MAX_DEPTH:
        for child, values in zip(kind, column.flatten(), strict=True):
            yield from _leaves(Leaf(f"{leaf.name}.{child.name}", None, values, leaf.rows), depth + 1)
    elif kind.id in _LISTS and depth < MAX_DEPTH:
        yield from _items(leaf.name, column, leaf.rows if len(leaf.rows) else np.arange(len(column)), depth + 1)
    else:
        yield leaf


def _is_text_dictionary(column: pa.Array) -> bool:
    """Whose codes are worth keeping: its texts can be used as they lie, or are few enough to convert."""
    if not isinstance(column, pa.DictionaryArray) or not len(texts := column.dictionary) or texts.null_count:
        return False
    return pa.types.is_string(texts.type) or (texts.type.id in _STRINGS and len(texts) <= 4 * len(column))


def _items(name: str, column: pa.Array, rows: Integers, depth: int) -> Iterator[Leaf]:
    """As in JSON, a list's strings have its own name, and other items a name for each place."""
    lengths = _values(column.value_lengths(), np.int64, 0)
    items, starts = column.flatten(), lengths.cumsum() - lengths
    items = items if pa.types.is_dictionary(items.type) else as_declared(items)
    if (items.type.value_type if pa.types.is_dictionary(items.type) else items.type).id in _TEXTS:
        yield from _leaves(Leaf(name, name, items, np.repeat(rows, lengths)), depth)
        return
    long_enough = np.arange(len(column))
    for index in range(lengths.max()):
        long_enough = long_enough[lengths[long_enough] > index]
        values = items.take(starts[long_enough] + index)
        yield from _leaves(Leaf(f"{name}[{index}]", name, values, rows[long_enough]), depth)


def _members(name: str, column: pa.Array, rows: Integers, depth: int) -> Iterator[Leaf]:
    """A map is read as a JSON object, in which the last value of a key wins."""
    pairs = column.view(pa.list_(column.type.field(0)))
    keys, items = pairs.flatten().flatten()
    keys = as_declared(keys).cast(pa.string()).dictionary_encode()
    codes, rows = _values(keys.indices, np.int64, 0), np.repeat(rows, _values(pairs.value_lengths(), np.int64, 0))
    order = np.argsort(codes, kind="stable")
    order = order[(np.diff(codes[order], append=-1) != 0) | (np.diff(rows[order], append=-1) != 0)]
    edges, items = codes[order].searchsorted(np.arange(len(keys.dictionary) + 1)), items.take(order)
    for key, (first, stop) in zip(keys.dictionary.to_pylist(), pairwise(edges.tolist()), strict=True):
        yield from _leaves(Leaf(f"{name}.{key}", None, items[first:stop], rows[order[first:stop]]), depth)


def values_of(leaf: Leaf, as_text: bool) -> Values:
    """Numbers have their text too if `as_text`. The usual types need none of Arrow's functions, which load slowly."""
    column, kind = leaf.column, leaf.column.type
    if isinstance(column, pa.DictionaryArray):
        offsets, text = _offsets_and_text(leaf.name, column.dictionary)
        return Values(leaf.rows, _NO_NUMBERS, offsets, _values(column.indices, np.int32, -1), text)
    if kind.id in _NUMPY_TYPES:
        numbers = _values(column, np.float64, np.nan) if column.null_count else _stored(column)
    elif pa.types.is_decimal(kind) or pa.types.is_float16(kind):
        numbers = _values(column.cast(pa.string()) if pa.types.is_decimal(kind) else column, np.float64, np.nan)
    elif kind.id in _TEXTS:
        numbers = _NO_NUMBERS
    else:
        raise _unreadable(leaf.name, column)
    if len(numbers) and not as_text:
        return Values(leaf.rows, numbers, _NO_OFFSETS, _NO_CODES, _NO_TEXT)
    return Values(leaf.rows, numbers, *_texts(leaf.name, column))


def _texts(name: str, column: pa.Array) -> tuple[Table, Table, Bytes]:
    """Its offsets, codes and text."""
    if pa.types.is_boolean(column.type):
        return _coded(["false", "true"], _with_gaps(column, _bits(column, 1).astype(np.int32), -1))
    if pa.types.is_integer(column.type):
        stored = _stored(column)
        low, high = int(stored.min()), int(stored.max())
        if high - low < _MOST_SPELLED:
            return _coded([str(number) for number in range(low, high + 1)], (stored - low).astype(np.int32))
    offsets, text = _offsets_and_text(name, column)
    codes = _with_gaps(column, np.arange(len(column), dtype=np.int32), -1) if column.null_count else _NO_CODES
    return offsets, _read_only(codes), text


def _coded(words: list[str], codes: Table) -> tuple[Table, Table, Bytes]:
    offsets = np.cumsum([0, *map(len, words)], dtype=np.int32)
    return _read_only(offsets), _read_only(codes), np.frombuffer("".join(words).encode(), np.uint8)


def _offsets_and_text(name: str, column: pa.Array) -> tuple[Table, Bytes]:
    try:
        strings = column if column.type.id in _OFFSET_TYPES else column.cast(pa.string())
    except pa.ArrowInvalid as error:  # bytes that are not UTF-8
        raise _unreadable(name, column) from error
    (_, stored, text), own = strings.buffers(), _OFFSET_TYPES[strings.type.id]
    offsets = np.frombuffer(stored, own, len(strings) + 1, own.itemsize * strings.offset)
    text = np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]]
    if len(text) >= 1 << 31:
        raise _unreadable(name, column)
    return _read_only(offsets if own == np.int32 else (offsets - offsets[0]).astype(np.int32)), _read_only(text)


def _values(column: pa.Array, dtype: type, missing: float) -> Table:
    column = column if column.type.id in _NUMPY_TYPES else column.cast(pa.from_numpy_dtype(dtype), safe=False)
    return _read_only(_with_gaps(column, _stored(column).astype(dtype, copy=False), missing))


def _stored(column: pa.Array) -> Table:
    """A null may hold anything. Arrow's own `to_numpy` imports pandas, which takes longer than a million records."""
    own = _NUMPY_TYPES[column.type.id]
    return np.frombuffer(column.buffers()[1], own, len(column), column.offset * own.itemsize)


def _with_gaps(column: pa.Array, values: Table, missing: float) -> Table:
    return np.where(_bits(column, 0), values, values.dtype.type(missing)) if column.null_count else values


def _bits(column: pa.Array, buffer: int) -> Bytes:
    """One for each value."""
    bytes_before, bits_before = divmod(column.offset, 8)
    packed = np.frombuffer(column.buffers()[buffer], np.uint8)[bytes_before:]
    return np.unpackbits(packed, count=bits_before + len(column), bitorder="little")[bits_before:]


def _read_only(array: Table) -> Table:
    """Arrow's buffers may be either, and numba would compile the kernel for each mix."""
    array.flags.writeable = False
    return array


def _unreadable(name: str, column: pa.Array) -> Refusal:
    return Refusal(f"Column {name!r} has the type {column.type}, which is not read. Leave it out with --ignore.")
