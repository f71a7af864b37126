"""Records as runs of bytes that can be stored alone: a size and a priority, the record, its entries and its text."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Floats, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import bits_of_float, item, prefetch, put_word, word_at
from stream_logreg.native.spans import copy_words
from stream_logreg.records.batch import ENTRY, RECORD, Batch
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.packing import has_text, text_size

_HEAD, _RECORD, _ENTRY = 16, RECORD.itemsize, ENTRY.itemsize
_BATCH_BYTES = 8 << 20
_LOOK_AHEAD = 8  # records


def serialised(batch: Batch, rows: Integers, priorities: Floats, buckets: int) -> tuple[Bytes, Integers]:
    """These records in so many buckets, by priorities from 0 to 1, and the edges of the buckets."""
    sizes, edges = np.empty(len(rows), np.int64), np.zeros(buckets + 1, np.int64)
    _measure(batch.records, batch.entries, rows, priorities, sizes, edges[1:])
    serial = np.empty(edges.cumsum(out=edges)[-1], np.uint8)
    _write(*_parts_of(batch), rows, priorities, sizes, edges[:-1].copy(), serial)
    return serial, edges


def in_order(serial: Bytes, like: Batch) -> Iterator[Batch]:
    """By priority, with the fields, origin and pass of `like`. Only a reject has kept its raw text."""
    heads = np.empty((len(serial) // (_HEAD + _RECORD), 4), np.int64)
    heads = heads[: _list(serial, heads)]
    starts, _, sizes, entries = heads[heads[:, 1].argsort(kind="stable")].T.copy()
    cuts = np.flatnonzero(np.diff(sizes.cumsum() // _BATCH_BYTES)) + 1
    for own, size, count in zip(*(np.split(each, cuts) for each in (starts, sizes, entries)), strict=True):
        data = np.empty(size.sum() - _ENTRY * count.sum() - _RECORD * len(own) + PADDING, np.uint8)
        batch = replace(like, records=np.empty(len(own), RECORD), entries=np.empty(count.sum(), ENTRY), data=data)
        _read(serial, own, *_parts_of(batch))
        yield batch


def _parts_of(batch: Batch) -> tuple[Table, Table, Bytes, Bytes, Bytes]:
    return batch.records, batch.entries, batch.records.view(np.uint8), batch.entries.view(np.uint8), batch.data


@inline
def _raw_length(record: np.record) -> int:
    return record.text_length * (record.cause > ACCEPTED)


@kernel
def _measure(
    records: Table, entries: Table, rows: Integers, priorities: Floats, sizes: Integers, buckets: Integers
) -> None:
    for number in range(len(rows)):
        r = records[rows[number]]
        size = _HEAD + _RECORD + _ENTRY * (r.stop - r.first) + text_size(r, entries) - r.text_length + _raw_length(r)
        sizes[number] = size + 15 & ~7  # whole words, and one that copying may spill into
        buckets[int(priorities[number] * len(buckets))] += sizes[number]


@kernel
def _write(
    records: Table,
    entries: Table,
    record_bytes: Bytes,
    entry_bytes: Bytes,
    data: Bytes,
    rows: Integers,
    priorities: Floats,
    sizes: Integers,
    ends: Integers,
    serial: Bytes,
) -> None:
    for number in range(len(rows)):
        r, bucket = records[rows[number]], int(priorities[number] * len(ends))
        top, ends[bucket] = ends[bucket], ends[bucket] + sizes[number]
        put_word(serial, top, sizes[number] << 24 | r.stop - r.first)
        put_word(serial, top + 8, bits_of_float(priorities[number]))  # which are in the same order as their bits
        top = copy_words(record_bytes, _RECORD * rows[number], _RECORD, serial, top + _HEAD)
        top = copy_words(entry_bytes, _ENTRY * r.first, _ENTRY * (r.stop - r.first), serial, top)
        top = copy_words(data, r.text_start, _raw_length(r), serial, top)
        top = copy_words(data, r.id_start, r.id_length, serial, top)
        top = copy_words(data, r.blamed_start, r.blamed_length, serial, top)
        top = copy_words(data, r.noted_start, r.noted_length, serial, top)
        for at in range(r.first, r.stop):
            entry = item(entries, at)
            top = copy_words(data, entry.start, entry.length * has_text(entry), serial, top)


@inline
def _head(serial: Bytes, at: int) -> tuple[int, int]:
    """A record's size, and how many entries it has."""
    return word_at(serial, at) >> 24, word_at(serial, at) & (1 << 24) - 1


@kernel
def _list(serial: Bytes, heads: Integers) -> int:
    """Each record's start, priority, size and entries. Returns how many there are."""
    at = count = 0
    while at < len(serial):
        size, entries = _head(serial, at)
        heads[count, 0], heads[count, 1], heads[count, 2], heads[count, 3] = at, word_at(serial, at + 8), size, entries
        at, count = at + size, count + 1
    return count


@kernel
def _read(
    serial: Bytes,
    starts: Integers,
    records: Table,
    entries: Table,
    record_bytes: Bytes,
    entry_bytes: Bytes,
    data: Bytes,
) -> None:
    used = top = 0
    for row in range(len(starts)):
        for line in range(0, 256, 64):
            prefetch(serial, starts[min(row + _LOOK_AHEAD, len(starts) - 1)] + line)
        (size, count), r = _head(serial, starts[row]), records[row]
        text = starts[row] + _HEAD + _RECORD + _ENTRY * count
        copy_words(serial, starts[row] + _HEAD, _RECORD, record_bytes, _RECORD * row)
        copy_words(serial, text - _ENTRY * count, _ENTRY * count, entry_bytes, _ENTRY * used)
        copy_words(serial, text, starts[row] + size - text, data, top)
        r.first, r.stop, r.text_length, used = used, used + count, _raw_length(r), used + count
        r.text_start, r.id_start = top, top + r.text_length
        r.blamed_start = r.id_start + r.id_length
        r.noted_start = r.blamed_start + r.blamed_length
        top = r.noted_start + r.noted_length
        for at in range(r.first, r.stop):
            entry = item(entries, at)
            if has_text(entry):
                entry.start, top = top, top + entry.length
