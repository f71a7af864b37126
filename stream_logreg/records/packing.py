"""Copies of chosen records that own their memory, for stages that hold records or reorder them."""

from collections.abc import Sequence

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word, item, prefetch
from stream_logreg.native.spans import copy_words, mix
from stream_logreg.records.batch import Batch
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.readings import BIN, PAIR

SAMPLE_STRIDE = 8
_AHEAD, _MOST_FETCHED = 24, 64  # records, and entries of one


def pack(batch: Batch, rows: Integers) -> Batch:
    """These records, in this order, with no position. Only a reject keeps its raw text."""
    records = batch.records.take(rows)
    records["text_length"] *= records["cause"] > ACCEPTED
    entries = np.empty((records["stop"] - records["first"]).sum(), batch.entries.dtype)
    data = np.empty(_copy_entries(records, batch.entries, entries) + PADDING, np.uint8)
    _copy_text(records, entries, batch.data, data)
    return Batch(records, entries, data, batch.fields, batch.origin, pass_number=batch.pass_number)


def concatenate(batches: Sequence[Batch]) -> Batch:
    """Packed batches, end to end."""
    records, entries, data = (joined([getattr(b, name) for b in batches]) for name in ("records", "entries", "data"))
    row = entry = byte = 0
    for batch in batches:
        _shift(records[row : row + len(batch)], entries[entry : entry + len(batch.entries)], entry, byte)
        row, entry, byte = row + len(batch), entry + len(batch.entries), byte + len(batch.data)
    return Batch(records, entries, data, batches[0].fields, batches[0].origin, pass_number=batches[0].pass_number)


def with_sampled_entries(batch: Batch) -> tuple[Table, Table]:
    """Records and entries in which only the records that `is_sampled` have any."""
    records = batch.records.copy()
    entries = np.empty(_empty_unsampled(records), batch.entries.dtype)
    _copy_entries(records, batch.entries, entries)
    return records, entries


@inline
def is_sampled(record: np.record) -> bool:
    """For the guard. It goes by a hash, so as not to keep step with a cycle."""
    return not mix(record.place, 0) & SAMPLE_STRIDE - 1


@inline
def fetch_sampled_ahead(records: Table, row: int, entries: Table) -> None:
    """The processor can't foresee which records' entries will be read."""
    prefetch(records, row + 2 * _AHEAD)
    later = item(records, min(row + _AHEAD, len(records) - 1))
    if is_sampled(later):
        for at in range(later.first, min(later.stop, later.first + _MOST_FETCHED), 2):
            prefetch(entries, at)


@kernel
def _empty_unsampled(records: Table) -> int:
    """Returns how many entries are left."""
    count = 0
    for row in range(len(records)):
        record = records[row]
        record.stop = record.stop if is_sampled(record) else record.first
        count += record.stop - record.first
    return count


@inline
def has_text(entry: np.record) -> bool:
    return not BIN <= entry.reading < PAIR


@inline
def text_size(r: np.record, entries: Table) -> int:
    """The bytes that a record and its entries refer to."""
    size = as_word(r.text_length + r.id_length + r.blamed_length + r.noted_length)
    for at in range(r.first, r.stop):
        size += item(entries, at).length * has_text(item(entries, at))
    return size


def joined(arrays: list[Table]) -> Table:
    """As bytes, since NumPy copies structured arrays field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


@kernel
def _copy_entries(records: Table, old: Table, entries: Table) -> int:
    """Returns how many bytes of text the records and their entries refer to."""
    used = size = 0
    for row in range(len(records)):
        record = records[row]
        first, stop = record.first, record.stop
        record.first, record.stop = used, used + stop - first
        for at in range(first, stop):
            entries[used] = item(old, at)
            used += 1
        size += text_size(record, entries)
    return size


@kernel
def _copy_text(records: Table, entries: Table, old: Bytes, data: Bytes) -> None:
    top = 0
    for row in range(len(records)):
        top = move_own_text(records[row], old, data, top)
    for at in range(len(entries)):
        entry = item(entries, at)
        if has_text(entry):
            entry.start, top = moved(old, entry.start, entry.length, data, top)


@inline
def move_own_text(r: np.record, old: Bytes, data: Bytes, top: int) -> int:
    r.text_start, top = moved(old, r.text_start, r.text_length, data, top)
    r.id_start, top = moved(old, r.id_start, r.id_length, data, top)
    r.blamed_start, top = moved(old, r.blamed_start, r.blamed_length, data, top)
    r.noted_start, top = moved(old, r.noted_start, r.noted_length, data, top)
    return top


@inline
def moved(old: Bytes, start: int, length: int, data: Bytes, top: int) -> tuple[int, int]:
    return top, copy_words(old, start, length, data, top)


@kernel
def _shift(records: Table, entries: Table, by_entries: int, by_bytes: int) -> None:
    for row in range(len(records)):
        r = records[row]
        r.first, r.stop = r.first + by_entries, r.stop + by_entries
        r.text_start, r.id_start = r.text_start + by_bytes, r.id_start + by_bytes
        r.blamed_start, r.noted_start = r.blamed_start + by_bytes, r.noted_start + by_bytes
    for at in range(len(entries)):
        entries[at].start += by_bytes * has_text(entries[at])
