"""Records from all partitions as one chunk, roughly in time order."""

from functools import partial

import numpy as np

from stream_logreg.formats.format import Chunk, Format
from stream_logreg.native.arrays import Bytes, Integers, Table, new_buffer
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.spans import NEWLINE
from stream_logreg.records.batch import Envelopes
from stream_logreg.records.positions import Moves, PositionAfter
from stream_logreg.sources.kafka.address import Address
from stream_logreg.sources.kafka.partition import Partition
from stream_logreg.sources.kafka.position import PartitionPosition, TopicPosition
from stream_logreg.sources.kafka.runs import Run, position_after

CHUNK_BYTES = 4 << 20


def empty_chunk(address: Address, format: Format, position: PositionAfter) -> Chunk:
    none = np.empty(0, np.int64)
    return Chunk(new_buffer(0), 0, none, none, none, address.url, format, position, Envelopes.of(none))


def take_chunk(address: Address, format: Format, start: TopicPosition, partitions: list[Partition]) -> Chunk:
    """Remove the earliest records from `partitions`. In the chunk each is its key, value, a newline and its headers."""
    before = {partition.number: partition.taken for partition in partitions}
    order, owners, sizes = _choose(partitions)
    counts = np.bincount(owners, minlength=len(partitions)).tolist()
    taken = {partition.number: partition.take(count) for partition, count in zip(partitions, counts, strict=True)}
    after = {partition.number: partition.taken for partition in partitions}
    numbers = np.array(list(taken), np.int64)[owners]
    tables = {number: [run.records for run in runs] for number, runs in taken.items()}
    position = partial(_position, address.key, start, before, after, numbers, tables)
    if not len(order):
        return empty_chunk(address, format, position)

    runs = [run for runs in taken.values() for run in runs]
    rows = np.bincount(order).cumsum()[order] - 1  # `order`, among the taken records alone
    ends = sizes.cumsum()
    key_starts = ends - sizes
    starts = key_starts + _column(runs, "key_size")[rows]
    data = new_buffer(int(ends[-1]))
    destinations = np.empty_like(key_starts)
    destinations[rows] = key_starts
    for run in runs:
        _copy_records(run.data, run.records, data, destinations)
        destinations = destinations[len(run.records) :]
    header_starts = ends - _column(runs, "header_size")[rows]
    envelopes = Envelopes(numbers, _column(runs, "time")[rows], key_starts, starts, header_starts, ends)
    return Chunk(
        data,
        int(ends[-1]),
        starts,
        header_starts - 1,
        _column(runs, "offset")[rows],
        address.url,
        format,
        position,
        envelopes,
    )


def _choose(partitions: list[Partition]) -> tuple[Integers, Integers, Integers]:
    """For each record of the next chunk: its place among all that wait, its partition's index, and its size."""
    # A record ranks by the earliest time from it onwards. That keeps each partition in order, and one
    # timestamp far in the future can't hold its partition back.
    ranks = [np.minimum.accumulate(_column(list(p.runs), "time")[::-1])[::-1] for p in partitions]
    lengths = np.array([len(rank) for rank in ranks], np.int64)
    behind = np.array([partition.behind for partition in partitions], bool)
    none = np.empty(0, np.int64)
    if not lengths.any() or not lengths[behind].all():
        return none, none, none
    order = np.argsort(np.concatenate(ranks), kind="stable")
    # Stop where a partition with a backlog runs out, since its next record may be the earliest.
    runs_out = np.zeros(len(order), bool)
    runs_out[lengths.cumsum()[behind] - 1] = True
    if behind.any():
        order = order[: runs_out[order].argmax() + 1]
    runs = [run for partition in partitions for run in partition.runs]
    sizes = (_column(runs, "key_size") + _column(runs, "value_size") + _column(runs, "header_size") + 1)[order]
    count = max(1, int(np.searchsorted(sizes.cumsum(), CHUNK_BYTES, side="right")))
    return order[:count], np.repeat(np.arange(len(partitions)), lengths)[order[:count]], sizes[:count]


def _column(runs: list[Run], name: str) -> Integers:
    return np.concatenate([np.empty(0, np.int64), *(run.records[name] for run in runs)])


def _position(
    key: str,
    start: TopicPosition,
    before: dict[int, PartitionPosition],
    after: dict[int, PartitionPosition],
    numbers: Integers,
    tables: dict[int, list[Table]],
    count: int,
) -> Moves:
    if count == len(numbers):
        return {key: start.moved(after)}
    learned = zip(*np.unique(numbers[:count], return_counts=True), strict=True)
    reached = {int(number): position_after(np.concatenate(tables[number])[share - 1]) for number, share in learned}
    return {key: start.moved(before | reached)}


@kernel
def _copy_records(data: Bytes, records: Table, out: Bytes, destinations: Integers) -> None:
    for index in range(len(records)):
        record = records[index]
        at = _copy(data, record["key_start"], record["key_size"], out, destinations[index])
        at = _copy(data, record["value_start"], record["value_size"], out, at)
        out[at] = NEWLINE
        _copy(data, record["value_start"] + record["value_size"], record["header_size"], out, at + 1)


@inline
def _copy(data: Bytes, start: int, size: int, out: Bytes, at: int) -> int:
    source, target = data[start : start + size], out[at : at + size]  # Indexed from 0, the loop is vectorised.
    for i in range(size):
        target[i] = source[i]
    return at + size
