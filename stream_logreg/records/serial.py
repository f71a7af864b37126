"""Records as runs of bytes that can be put in any order: a size and a priority, the record and its entries.

Records of one source are much alike, so only the words that differ from those of a *template* record are kept.
A record then takes about as much room as its text did.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Floats, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import bits_of_float, item, prefetch, put, put_word, word_at
from stream_logreg.native.spans import copy_words
from stream_logreg.records.batch import ENTRY, RECORD, Batch
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.packing import has_text, text_size

_HEAD = 16  # bytes
_RECORD_WORDS, _ENTRY_WORDS = RECORD.itemsize // 8, ENTRY.itemsize // 8
_MOST_FOR_RECORD, _MOST_FOR_ENTRY = _HEAD + RECORD.itemsize + 16, ENTRY.itemsize + 1  # bytes, besides text
_BATCH_BYTES = 12 << 20
_LOOK_AHEAD = 8  # records


def _masks(dtype: np.dtype, *left_out: list[str]) -> Integers:
    """For each list of fields, words that have all their bits set but those fields'."""
    rows = np.full((len(left_out), dtype.itemsize // 8), -1, np.int64)
    for row, names in zip(rows, left_out, strict=True):
        for name in names:
            row.view(dtype)[name] = 0
    return rows.ravel()


# Places in a batch mean nothing in another. Only a reject keeps its raw text.
_PLACES = ["first", "stop", "text_start", "id_start", "blamed_start", "noted_start"]
_RECORD_MASKS = _masks(RECORD, [*_PLACES, "text_length"], _PLACES)
_ENTRY_MASKS = _masks(ENTRY, [], ["start"])  # without text, and with


class Template(NamedTuple):
    """The words of one record and of its entries. The last entry stands for any further ones."""

    record: Integers
    entries: Integers

    @classmethod
    def of(cls, batch: Batch, row: int) -> Template:
        record = batch.records[row : row + 1]
        entries = batch.entries[record["first"].item() : record["stop"].item()].copy()
        entries["start"] = 0
        spare = np.zeros(_ENTRY_WORDS * (not len(entries)), np.int64)
        return cls(record.view(np.int64) & _RECORD_MASKS[:_RECORD_WORDS], np.append(entries.view(np.int64), spare))


class _Arrays(NamedTuple):
    """A batch's, and its tables as words."""

    records: Table
    entries: Table
    record_words: Integers
    entry_words: Integers
    data: Bytes

    @classmethod
    def of(cls, batch: Batch) -> _Arrays:
        return cls(batch.records, batch.entries, batch.records.view(np.int64), batch.entries.view(np.int64), batch.data)


def serialised(
    batch: Batch, rows: Integers, priorities: Floats, buckets: int, template: Template
) -> tuple[Bytes, Integers]:
    """These records in so many buckets, by priorities from 0 to 1, and the edges of the buckets."""
    unsorted = np.empty(_most_bytes(batch.records, batch.entries, rows) + PADDING, np.uint8)
    edges = np.zeros(buckets + 1, np.int64)
    _write(_Arrays.of(batch), rows, priorities, template, unsorted, edges[1:])
    serial = np.empty(edges.cumsum(out=edges)[-1], np.uint8)
    _deal(unsorted, priorities, edges[:-1].copy(), serial)
    return serial, edges


def in_order(serial: Bytes, like: Batch, template: Template) -> Iterator[Batch]:
    """By priority, with the fields, origin and pass of `like`. `serial` has padding after its records."""
    starts, priorities, heads = np.empty((3, len(serial) // _HEAD), np.int64)
    order = _sorting(priorities[: _list(serial, starts, priorities, heads)])
    starts, heads = starts[order], heads[order]
    sizes, entries = heads >> 24, heads & (1 << 24) - 1
    cuts = np.flatnonzero(np.diff((sizes + RECORD.itemsize + ENTRY.itemsize * entries).cumsum() // _BATCH_BYTES)) + 1
    for own, size, count in zip(*(np.split(each, cuts) for each in (starts, sizes, entries)), strict=True):
        data = np.empty(size.sum() + PADDING, np.uint8)
        batch = replace(like, records=np.empty(len(own), RECORD), entries=np.empty(count.sum(), ENTRY), data=data)
        _read(serial, own, template, _Arrays.of(batch))
        yield batch


def _sorting(priorities: Integers) -> Integers:
    """A stable order. NumPy's quickest sort is not stable, but ties are rare."""
    order = priorities.argsort()
    return order if np.diff(priorities[order]).all() else priorities.argsort(kind="stable")


@kernel
def _most_bytes(records: Table, entries: Table, rows: Integers) -> int:
    size = 0
    for row in rows:
        r = item(records, row)
        size += _MOST_FOR_RECORD + _MOST_FOR_ENTRY * (r.stop - r.first) + text_size(r, entries)
    return size


@inline
def _like(template: Template, number: int) -> int:
    """Where the template's words for a record's entry with that number start."""
    return min(_ENTRY_WORDS * number, len(template.entries) - _ENTRY_WORDS)


@inline
def _put_changes(
    words: Integers, first: int, count: int, masks: Integers, mask: int, usual: Integers, like: int, out: Bytes, at: int
) -> int:
    """A bit for each word, and then those that differ from the `usual` ones. Returns their end."""
    changed, end = 0, at + (count + 7) // 8
    for number in range(count):
        word = item(words, first + number) & item(masks, mask * count + number)
        differs = word != item(usual, like + number)
        put_word(out, end, word)
        changed, end = changed | differs << number, end + 8 * differs
    for byte in range((count + 7) // 8):
        out[at + byte] = changed >> 8 * byte & 0xFF
    return end


@inline
def _take_changes(serial: Bytes, at: int, usual: Integers, like: int, words: Integers, first: int, count: int) -> int:
    changed, at = word_at(serial, at), at + (count + 7) // 8
    for number in range(count):
        differs = changed >> number & 1
        put(words, first + number, word_at(serial, at) & -differs | item(usual, like + number) & differs - 1)
        at += 8 * differs
    return at


@kernel
def _write(
    batch: _Arrays, rows: Integers, priorities: Floats, template: Template, out: Bytes, bucket_sizes: Integers
) -> None:
    start, data = 0, batch.data
    for number in range(len(rows)):
        r, first = item(batch.records, rows[number]), _RECORD_WORDS * rows[number]
        is_reject = int(r.cause > ACCEPTED)
        at = _put_changes(
            batch.record_words, first, _RECORD_WORDS, _RECORD_MASKS, is_reject, template.record, 0, out, start + _HEAD
        )
        at = copy_words(data, r.text_start, r.text_length * is_reject, out, at)
        at = copy_words(data, r.id_start, r.id_length, out, at)
        at = copy_words(data, r.blamed_start, r.blamed_length, out, at)
        at = copy_words(data, r.noted_start, r.noted_length, out, at)
        for index in range(r.first, r.stop):
            entry, first, like = item(batch.entries, index), _ENTRY_WORDS * index, _like(template, index - r.first)
            is_text = int(has_text(entry))
            at = _put_changes(
                batch.entry_words, first, _ENTRY_WORDS, _ENTRY_MASKS, is_text, template.entries, like, out, at
            )
            at = copy_words(data, entry.start, entry.length * is_text, out, at)
        size = at - start + 7 & ~7  # whole words, which can be copied without spilling
        put_word(out, start, size << 24 | r.stop - r.first)
        put_word(out, start + 8, bits_of_float(priorities[number]))  # which are in the same order as their bits
        bucket_sizes[int(priorities[number] * len(bucket_sizes))] += size
        start += size


@kernel
def _deal(unsorted: Bytes, priorities: Floats, ends: Integers, serial: Bytes) -> None:
    at = 0
    for priority in priorities:
        size, bucket = word_at(unsorted, at) >> 24, int(priority * len(ends))
        ends[bucket], at = copy_words(unsorted, at, size, serial, ends[bucket]), at + size


@kernel
def _list(serial: Bytes, starts: Integers, priorities: Integers, heads: Integers) -> int:
    """A head has a record's size, and how many entries it has. Returns how many records there are."""
    at = count = 0
    while at < len(serial) - PADDING:
        starts[count], priorities[count], heads[count] = at, word_at(serial, at + 8), word_at(serial, at)
        at, count = at + (word_at(serial, at) >> 24), count + 1
    return count


@kernel
def _read(serial: Bytes, starts: Integers, template: Template, batch: _Arrays) -> None:
    used = top = 0
    for row in range(len(starts)):
        for line in range(0, 192, 64):
            prefetch(serial, starts[min(row + _LOOK_AHEAD, len(starts) - 1)] + line)
        at, r = starts[row], item(batch.records, row)
        count = word_at(serial, at) & (1 << 24) - 1
        at = _take_changes(
            serial, at + _HEAD, template.record, 0, batch.record_words, _RECORD_WORDS * row, _RECORD_WORDS
        )
        r.first, r.stop, r.text_start, r.id_start = used, used + count, top, top + r.text_length
        r.blamed_start = r.id_start + r.id_length
        r.noted_start = r.blamed_start + r.blamed_length
        length = r.noted_start + r.noted_length - top
        top, at = copy_words(serial, at, length, batch.data, top), at + length
        for number in range(count):
            like, entry = _like(template, number), item(batch.entries, used)
            at = _take_changes(serial, at, template.entries, like, batch.entry_words, _ENTRY_WORDS * used, _ENTRY_WORDS)
            if has_text(entry):
                entry.start = top
                top, at = copy_words(serial, at, entry.length, batch.data, top), at + entry.length
            used += 1
