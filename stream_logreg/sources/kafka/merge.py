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
from stream_logreg.sources.kafka.runs import position_after

CHUNK_BYTES = 4 << 20
_NONE = np.empty(0, np.int64)
_RUN_OUT = (1 << 63) - 1  # a rank after any record's
# A partition's waiting records: the next of them, its rank, their end, and whether more are known to follow.
_QUEUE = np.dtype([(name, np.int64) for name in ("next", "rank", "stop", "behind")])


def empty_chunk(address: Address, format: Format, position: PositionAfter) -> Chunk:
    return Chunk(new_buffer(0), 0, _NONE, _NONE, _NONE, address.url, format, position, Envelopes.of(_NONE))


def is_backlog(chunk: Chunk, lag: int | None) -> bool:
    """Whether at least a full chunk more is waiting, if its records are like these."""
    return (lag or 0) * chunk.size > CHUNK_BYTES * len(chunk)


def take_chunk(address: Address, format: Format, start: TopicPosition, partitions: list[Partition]) -> Chunk:
    """Remove the earliest records from `partitions`. In the chunk each is its key, value, a newline and its headers."""
    before = {partition.number: partition.taken for partition in partitions}
    owners, ends, own_rows = _choose(partitions)
    taken = {partition.number: partition.take(len(rows)) for partition, rows in zip(partitions, own_rows, strict=True)}
    after = {partition.number: partition.taken for partition in partitions}
    numbers = np.array(list(taken), np.int64)[owners]
    tables = {number: [run.records for run in runs] for number, runs in taken.items()}
    position = partial(_position, address.key, start, before, after, numbers, tables)
    if not len(owners):
        return empty_chunk(address, format, position)

    data, key_starts = new_buffer(int(ends[-1])), np.append(0, ends[:-1])
    starts, value_ends, offsets, times = np.empty((4, len(owners)), np.int64)
    for runs, rows in zip(taken.values(), own_rows, strict=True):
        for run in runs:
            _copy_records(run.data, run.records, rows, key_starts, data, starts, value_ends, offsets)
            times[rows[: len(run.times)]], rows = run.times, rows[len(run.times) :]
    envelopes = Envelopes(numbers, times, key_starts, starts, value_ends + 1, ends)
    return Chunk(data, int(ends[-1]), starts, value_ends, offsets, address.url, format, position, envelopes)


def _choose(partitions: list[Partition]) -> tuple[Integers, Integers, list[Integers]]:
    """For each record of the next chunk, its partition's index and its end there. And each partition's rows in it."""
    lengths = np.array([sum(len(run.records) for run in partition.runs) for partition in partitions], np.int64)
    queues = np.empty(len(partitions), _QUEUE)
    queues["stop"], queues["behind"] = lengths.cumsum(), [partition.behind for partition in partitions]
    queues["next"] = firsts = queues["stop"] - lengths
    if not lengths.any() or not lengths[queues["behind"] > 0].all():
        return _NONE, _NONE, [_NONE] * len(partitions)
    runs = [run for partition in partitions for run in partition.runs]
    ranks, sizes = np.concatenate([run.times for run in runs]), np.concatenate([run.sizes for run in runs])
    owners, ends, rows = np.empty((3, len(ranks)), np.int64)
    _rank(queues, ranks)
    count = _merge(queues, np.tile(np.arange(len(queues)), 2), ranks, sizes, CHUNK_BYTES, owners, ends, rows)
    spans = zip(firsts.tolist(), queues["next"].tolist(), strict=True)
    return owners[:count], ends[:count].copy(), [rows[first:stop] for first, stop in spans]


@kernel
def _rank(queues: Table, times: Integers) -> None:
    """A record ranks by the earliest time from it onwards.

    That keeps each partition in order, and one timestamp far in the future can't hold its partition back.
    """
    for queue in queues:
        earliest = _RUN_OUT - 1
        for at in range(queue.stop - 1, queue.next - 1, -1):
            times[at] = earliest = min(earliest, times[at])
        queue.rank = earliest if queue.next < queue.stop else _RUN_OUT


@kernel
def _merge(
    queues: Table,
    winners: Integers,
    ranks: Integers,
    sizes: Integers,
    room: int,
    owners: Integers,
    ends: Integers,
    rows: Integers,
) -> int:
    """Take records by rank, and return how many. `winners` is a tournament, whose second half lists the queues."""
    for match in range(len(queues) - 1, 0, -1):
        _play(queues, winners, match)
    size = 0
    for row in range(len(ranks)):
        owner = winners[1]
        queue = queues[owner]
        size += sizes[queue.next] + 1
        if size > room and row:
            return row
        owners[row], ends[row], rows[queue.next] = owner, size, row
        queue.next += 1
        if queue.next == queue.stop and queue.behind:  # its next record may be the earliest
            return row + 1
        rank = ranks[queue.next] if queue.next < queue.stop else _RUN_OUT
        match, queue.rank = (len(queues) + owner) // 2 if rank != queue.rank else 0, rank
        while match:
            _play(queues, winners, match)
            match //= 2
    return len(ranks)


@inline
def _play(queues: Table, winners: Integers, match: int) -> None:
    """A tie goes to the first partition."""
    first, second = min(winners[2 * match], winners[2 * match + 1]), max(winners[2 * match], winners[2 * match + 1])
    winners[match] = first if queues[first].rank <= queues[second].rank else second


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
    reached = {int(number): _position_among(tables[number], share) for number, share in learned}
    return {key: start.moved(before | reached)}


def _position_among(tables: list[Table], count: int) -> PartitionPosition:
    """After so many of their records."""
    for records in tables:
        if count <= len(records):
            break
        count -= len(records)
    return position_after(records[count - 1])


@kernel
def _copy_records(
    data: Bytes,
    records: Table,
    rows: Integers,
    key_starts: Integers,
    out: Bytes,
    starts: Integers,
    ends: Integers,
    offsets: Integers,
) -> None:
    for index in range(len(records)):
        record, row = records[index], rows[index]
        starts[row] = _copy(data, record["key_start"], record["key_size"], out, key_starts[row])
        ends[row] = _copy(data, record["value_start"], record["value_size"], out, starts[row])
        out[ends[row]], offsets[row] = NEWLINE, record["offset"]
        _copy(data, record["value_start"] + record["value_size"], record["header_size"], out, ends[row] + 1)


@inline
def _copy(data: Bytes, start: int, size: int, out: Bytes, at: int) -> int:
    source, target = data[start : start + size], out[at : at + size]  # Indexed from 0, the loop is vectorised.
    for i in range(size):
        target[i] = source[i]
    return at + size
