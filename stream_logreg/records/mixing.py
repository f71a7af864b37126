"""Batches that have ranks, as one batch in order of rank."""

from dataclasses import replace

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Integers, Table, as_blocks
from stream_logreg.native.jit import kernel
from stream_logreg.native.machine import item
from stream_logreg.records.batch import ENTRY, RECORD, Batch
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.packing import has_text, move_own_text, moved, text_size
from stream_logreg.records.positions import Moves


def mixed(batches: list[Batch]) -> Batch:
    """Those of one queue must be in order. Equal ranks stay in the order given."""
    ranks = np.concatenate([batch.turn.ranks for batch in batches if batch.turn])
    order = np.argsort(ranks, kind="stable")
    sources = np.repeat(np.arange(len(batches)), list(map(len, batches)))[order]
    positions = [batch.position for batch in batches]

    def position(count: int) -> Moves:
        counts = np.bincount(sources[:count], minlength=len(positions)).tolist()
        begun = (after(own) for after, own in zip(positions, counts, strict=True) if own or count == len(sources))
        return {key: each for moves in begun for key, each in moves.items()}

    if not (full := [batch for batch in batches if len(batch)]):
        return Batch.empty(position)
    records = np.concatenate([as_blocks(batch.records) for batch in full]).take(order).view(RECORD)
    records["text_length"] *= records["cause"] > ACCEPTED
    stops, rows = (records["stop"] - records["first"]).cumsum(), np.empty_like(order)
    rows[order] = np.arange(len(order))
    owns = np.split(rows, np.cumsum(list(map(len, full)))[:-1])
    size = sum(_text_size(records, own, batch.entries) for batch, own in zip(full, owns, strict=True))
    entries, data, top = np.empty(stops[-1], ENTRY), np.empty(size + PADDING, np.uint8), 0
    for batch, own in zip(full, owns, strict=True):
        top = _copy(records, own, stops, batch.entries, batch.data, entries, data, top)
    origins = np.array([batch.origin for batch in batches], object)[sources]
    return replace(full[0], records=records, entries=entries, data=data, position=position, turn=None, origins=origins)


@kernel
def _text_size(records: Table, rows: Integers, entries: Table) -> int:
    size = 0
    for row in rows:
        size += text_size(records[row], entries)
    return size


@kernel
def _copy(
    records: Table, rows: Integers, stops: Integers, old: Table, old_data: Bytes, entries: Table, data: Bytes, top: int
) -> int:
    for row in rows:
        record = records[row]
        first, count = record.first, record.stop - record.first
        record.first, record.stop = stops[row] - count, stops[row]
        top = move_own_text(record, old_data, data, top)
        for at in range(count):
            entries[record.first + at] = item(old, first + at)
            entry = item(entries, record.first + at)
            if has_text(entry):
                entry.start, top = moved(old_data, entry.start, entry.length, data, top)
    return top
