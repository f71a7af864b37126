"""Record batches, sound and mutated, against kafka-python's parser. Run with NUMBA_BOUNDSCHECK=1 to check indexing."""

import os
import random
import struct
import tracemalloc

import pytest
from crc32c import crc32c
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.sources.kafka.address import parse_address
from stream_logreg.sources.kafka.merge import take_chunk
from stream_logreg.sources.kafka.partition import Partition
from stream_logreg.sources.kafka.position import PartitionPosition, TopicPosition
from stream_logreg.sources.kafka.runs import Oversized
from stream_logreg.sources.kafka.wire.batches import CONTROL, DAMAGED, OLD_FORMAT, TRANSACTIONAL
from tests.kafka.clients import Record, records_of

FUZZ_RECORDS = int(os.environ.get("FUZZ_RECORDS", 20_000))


def build(rng, first_offset, count, codec=0):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 20)
    for delta in range(count):
        value = None if rng.random() < 0.1 else b"v" * rng.randrange(150)
        key = rng.choice([None, rng.randbytes(3)])
        builder.append(delta, rng.randrange(1 << 41), key, value, [("h", b"x")] * rng.randrange(2))
    batch = builder.build()
    struct.pack_into(">q", batch, 0, first_offset)
    return batch


def seal(batch):
    struct.pack_into(">I", batch, 17, crc32c(batch[21:]))
    return batch


def expected(batches):
    records = [record for batch in batches for record in DefaultRecordBatch(bytes(batch))]
    return [Record(0, r.offset, r.timestamp, r.key or b"", r.value) for r in records if r.value is not None]


def unpack(fetched, aborted=(), offset=0, stop=None):
    partition = Partition(0, PartitionPosition(offset), stop)
    partition.receive(bytes(fetched), list(aborted), 0)
    partition.needs_fetch(1 << 30)
    chunk = take_chunk(parse_address("kafka://unused/topic"), JsonLines(), TopicPosition(), [partition])
    return records_of(chunk), partition


def cases(seed):
    rng = random.Random(seed)
    for _ in range(FUZZ_RECORDS // 30):
        yield rng, [build(rng, 10 * n, rng.randint(1, 9), rng.choice([0, 0, 0, 0, 1, 2, 3, 4])) for n in range(3)]


def test_a_cut_or_a_flipped_bit_leaves_exactly_the_batches_before_it():
    for rng, batches in cases(1):
        index = rng.randrange(3)
        at = rng.randrange(17, len(batches[index]))
        before = expected(batches[:index])
        records, partition = unpack(b"".join(batches[:index]) + batches[index][:at])
        assert (records, partition.fault) == (before, None)
        batches[index][at] ^= 1 << rng.randrange(8)
        records, partition = unpack(b"".join(batches))
        assert (records, partition.fault.state) == (before, DAMAGED)


def test_mutations_behind_a_valid_crc_stay_in_bounds_and_in_order():
    faults = 0
    for rng, batches in cases(2):
        before = expected(batches[:1])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(min(len(batches[1]), rng.choice([80, 10_000])))
            noise = rng.choice(
                [rng.randbytes(1), b"\0", b"\x7f", b"\xff" * rng.randint(1, 11), b"\xfe\xff\xff\xff\x0f"]
            )
            batches[1][at : at + len(noise)] = noise
        seal(batches[1])
        records, partition = unpack(b"".join(batches), [(-1, rng.randrange(10, 30))])
        offsets = [record.offset for record in records]
        assert records[: len(before)] == before
        assert offsets == sorted(set(offsets))
        assert all(offset < partition.taken.offset for offset in offsets)
        faults += partition.fault is not None
    assert faults


@pytest.mark.parametrize("attributes", [0, CONTROL | TRANSACTIONAL])
def test_a_batch_emptied_by_compaction_moves_the_position(attributes):
    batch = build(random.Random(3), 5, 4)[:61]
    struct.pack_into(">i", batch, 8, 49)
    struct.pack_into(">h", batch, 21, attributes)
    struct.pack_into(">i", batch, 57, 0)
    records, partition = unpack(seal(batch))
    assert (records, partition.fault, partition.taken.offset) == ([], None, 9)


def test_partitions_are_merged_by_the_earliest_time_to_come_and_a_tie_goes_to_the_first(monkeypatch):
    rng = random.Random(8)
    monkeypatch.setattr("stream_logreg.sources.kafka.merge.CHUNK_BYTES", 100)
    for count in list(range(1, 12)) * 5:
        partitions, ranked, found = [Partition(n, PartitionPosition(0), None) for n in range(count)], [], []
        for partition in partitions:
            times = [n + rng.randrange(6) for n in range(rng.randrange(20))]
            builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 20)
            for offset, time in enumerate(times):
                builder.append(offset, time, b"k" * (time % 3), value := b"%d" % rng.randrange(1000), [])
                ranked.append((min(times[offset:]), Record(partition.number, offset, time, b"k" * (time % 3), value)))
            partition.receive(bytes(builder.build()) if times else b"", [], 0)
            partition.needs_fetch(1 << 30)
        while any(partition.runs for partition in partitions):
            chunk = take_chunk(parse_address("kafka://unused/topic"), JsonLines(), TopicPosition(), partitions)
            assert 0 < chunk.size <= 100
            found += records_of(chunk)
        assert found == [record for _, record in sorted(ranked)]


def test_a_stop_inside_a_compacted_gap_is_reached():
    records, partition = unpack(build(random.Random(4), 20, 3), offset=5, stop=10)
    assert (records, partition.taken.offset, partition.exhausted) == ([], 10, True)


def test_small_sound_batches_are_checked_in_one_call(monkeypatch):
    calls = []
    monkeypatch.setattr("stream_logreg.sources.kafka.wire.batches.crc32c", lambda *a: calls.append(a) or crc32c(*a))
    rng = random.Random(6)
    batches = [build(rng, offset, 1) for offset in range(100)]
    assert unpack(b"".join(batches))[0] == expected(batches)
    assert len(calls) == 1


def test_an_old_format_is_told_from_damage():
    batch = build(random.Random(5), 0, 1)
    batch[16] = 1
    assert unpack(batch)[1].fault.state == OLD_FORMAT


@pytest.mark.parametrize("codec", [1, 2, 3, 4])
def test_unpacking_stops_at_the_limit_and_keeps_the_batches_before_it(codec, monkeypatch):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 30)
    for delta in range(3):
        builder.append(delta, 0, None, b"v" * (8 << 20), [])
    large = builder.build()
    struct.pack_into(">q", large, 0, 10)
    small = build(random.Random(7), 0, 5, codec)
    assert len(unpack(large)[0][0].value) == 8 << 20
    monkeypatch.setattr("stream_logreg.sources.kafka.wire.compression.MAX_BATCH_BYTES", 2 << 20)
    fetched = bytes(small + large)
    tracemalloc.start()
    records, partition = unpack(fetched)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (records, partition.fault) == (expected([small]), Oversized(10, 12))
    assert peak < 12 << 20
