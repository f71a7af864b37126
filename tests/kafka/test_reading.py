"""What is read from a topic, against a stock consumer."""

import random

import msgspec
import pytest

from stream_logreg.errors import Refusal
from stream_logreg.formats.json.messages import JsonMessages
from stream_logreg.records.causes import NO_SCHEMA
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.choice import SAME_TOPIC, open_to_learn
from stream_logreg.sources.files.position import LABEL_FILE, FilePosition
from stream_logreg.sources.kafka.merge import CHUNK_BYTES
from stream_logreg.sources.kafka.position import TopicPosition
from stream_logreg.sources.kafka.reader import Reader
from stream_logreg.sources.kafka.wire.connection import Connection
from tests.formats.binary import cells_of
from tests.kafka.clients import (
    eventually,
    numbered,
    producer,
    read,
    records_of,
    stock_records,
    topic_source,
    values_of,
    write,
)


def assert_equals_stock(broker, topic):
    expected = stock_records(broker, topic)
    records, positions = read(broker.url(topic))
    assert sorted(records, key=lambda record: record.partition) == [r for r in expected if r.value is not None]
    entry = positions[f"kafka:{topic}"]
    assert entry.tombstones == sum(record.value is None for record in expected)
    assert {number: cursor.offset for number, cursor in entry.partitions.items()} == broker.ends(topic)
    assert msgspec.json.decode(msgspec.json.encode(entry), type=TopicPosition) == entry
    return records


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
@pytest.mark.parametrize("compressor", ["producer", "broker"])  # Java frames snappy in its own way.
def test_each_codec_with_keys_headers_and_tombstones(broker, codec, compressor):
    by_broker = compressor == "broker"
    configs = {"compression.type": codec.replace("none", "uncompressed"), "message.timestamp.type": "LogAppendTime"}
    topic = broker.create_topic(partitions=3, configs=configs if by_broker else None)
    client = producer(broker, compression_type="none" if by_broker else codec, batch_num_messages=70)
    for n, value in enumerate(numbered(1500)):
        value = None if n % 10 == 0 else b"" if n % 101 == 0 else value
        client.produce(topic, value, b"k%d" % n if n % 3 else None, n % 3, headers=[("h", b"x" * (n % 200))] * (n % 3))
    client.flush()
    assert len(assert_equals_stock(broker, topic)) == 1350


def test_only_committed_transactions_are_read_and_an_open_one_is_the_end(broker):
    topic = broker.create_topic(partitions=2)
    clients = [producer(broker, transactional_id=f"{topic}-{n}", retry_backoff_ms=10) for n in range(2)]
    for client in clients:
        client.init_transactions()

    def begin(client, value):
        client.begin_transaction()
        for n in range(6):
            client.produce(topic, value, partition=n % 2)
        client.flush()

    for fates in ((b"commit", b"abort"), (b"abort", b"abort"), (b"abort", b"commit"), (b"commit", b"abort")):
        for client, fate in zip(clients, fates, strict=True):
            begin(client, fate)
        for client, fate in zip(clients, fates, strict=True):
            client.commit_transaction() if fate == b"commit" else client.abort_transaction()
    eventually(lambda: broker.ends(topic) == {0: 32, 1: 32})
    begin(clients[0], b"open")
    write(broker, topic, [b"behind the open one"])
    assert values_of(assert_equals_stock(broker, topic)) == [b"commit"] * 18
    assert_resumes_anywhere(broker.url(topic))

    _, positions = read(broker.url(topic))
    clients[0].commit_transaction()
    eventually(lambda: broker.ends(topic) == {0: 37, 1: 36})
    assert sorted(values_of(read(broker.url(topic), positions)[0])) == [b"behind the open one"] + [b"open"] * 6


def test_a_compacted_topic(broker):
    configs = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    topic = broker.create_topic(configs=configs)
    client = producer(broker, batch_num_messages=30)
    keys = random.Random(1)
    for n, value in enumerate(numbered(600)):
        client.produce(topic, None if n % 7 == 0 else value, b"%d" % keys.randrange(100), timestamp=1000)
    client.flush()
    client.produce(topic, b"{}", b"rolls the segment")
    client.flush()
    eventually(lambda: len(read(broker.url(topic))[0]) <= 101)
    assert len(assert_equals_stock(broker, topic)) > 50


def assert_resumes_anywhere(url):
    everything, end = read(url)
    learned = []
    for chunk in list(topic_source(url, {}, until_end=True).read()):
        for count in range(len(chunk) + 1):
            rest, positions = read(url, chunk.position(count))
            assert sorted(learned + records_of(chunk)[:count] + rest) == sorted(everything)
            assert positions == end
        learned += records_of(chunk)


def test_resuming_after_any_record_reads_exactly_the_rest(broker):
    topic = broker.create_topic(partitions=3)
    values = [None if n % 4 == 0 else value for n, value in enumerate(numbered(41))]
    write(broker, topic, values, partitions=(0, 1, 2), batch_num_messages=5)
    assert_resumes_anywhere(broker.url(topic))


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_a_backlog_comes_in_bounded_chunks_in_time_order(broker, codec):
    topic = broker.create_topic(partitions=4)
    client = producer(broker, compression_type=codec)
    partitions = random.Random(2).choices(range(3), [1, 3, 9], k=20_000)  # The fourth stays empty.
    for n, partition in enumerate(partitions):
        client.produce(topic, b"%1000d" % n, partition=partition, timestamp=1 + n)
    client.flush()
    source = topic_source(broker.url(topic), {}, until_end=True)
    chunks = list(source.read())
    assert max(chunk.size for chunk in chunks) <= CHUNK_BYTES
    assert [int(record.value) for chunk in chunks for record in records_of(chunk)] == list(range(20_000))
    assert source.health(chunks[0].position(0)).lag == 20_000
    assert source.health(chunks[-1].position(len(chunks[-1]))).lag == 0


def test_batches_larger_than_a_fetch_are_read(broker):
    topic = broker.create_topic(partitions=2, configs={"max.message.bytes": "20000000"})
    values = [bytes([65 + n]) * 5_000_000 for n in range(4)]
    write(broker, topic, values, partitions=(0, 1), message_max_bytes=20_000_000)
    assert sorted(values_of(read(broker.url(topic))[0])) == values


def test_until_end_leaves_what_arrives_after_the_start(broker):
    topic = broker.create_topic()
    write(broker, topic, [b"x" * 1000] * 20_000)
    chunks = topic_source(broker.url(topic), {}, until_end=True).read()
    next(chunks)
    write(broker, topic, numbered(5))
    assert sum(map(len, chunks)) == 20_000


def test_a_start_time_applies_to_a_new_source_only(broker):
    topic = broker.create_topic(partitions=2)
    client = producer(broker)
    for second in range(1, 7):
        client.produce(topic, b"%d" % second, partition=int(second > 2), timestamp=1000 * second)
    client.flush()
    records, positions = read(broker.url(topic), start="1970-01-01T00:00:05")
    assert values_of(records) == [b"5", b"6"]
    assert read(broker.url(topic), positions, start="earliest")[0] == []


def test_latest_is_pinned_by_the_first_chunk(broker):
    topic = broker.create_topic(partitions=2)
    write(broker, topic, numbered(3))
    chunks = topic_source(broker.url(topic), {}, start="latest").read()
    first = next(chunks)
    chunks.close()
    write(broker, topic, numbered(4, 3), partitions=(0, 1))
    assert len(first) == 0
    assert sorted(values_of(read(broker.url(topic), first.position(0), start="latest")[0])) == numbered(4, 3)


def test_a_predicate_picks_the_partitions(broker, monkeypatch):
    topic = broker.create_topic(partitions=3)
    write(broker, topic, numbered(9), partitions=(0, 1, 2))
    records, positions = read(broker.url(topic), partitions=lambda number: number == 1)
    assert [record.partition for record in records] == [1] * 3
    assert sorted(record.partition for record in read(broker.url(topic), positions)[0]) == [0] * 3 + [2] * 3
    monkeypatch.setattr(Reader, "_fetch", lambda _: pytest.fail("There is nothing to wait for."))
    assert read(broker.url(topic), partitions=lambda _: False)[0] == []


def test_a_schema_prefix_is_stripped_from_json_only(broker):
    topic = broker.create_topic()
    prefix = b"\0\0\0\0\x07"
    write(broker, topic, [prefix + b'{"a": 1}', prefix + b' {"a": 2}', prefix + b"\x06avro", b"{}"])
    found = cells_of(JsonMessages(), values_of(read(broker.url(topic))[0]))
    assert found == [[("a", 1, False)], [("a", 2, False)], NO_SCHEMA, []]


@pytest.mark.parametrize("version", range(4, 13))
def test_a_broker_that_offers_only_an_old_fetch(broker, monkeypatch, version):
    def greet(connection, host):
        usual(connection, host)
        connection._versions.api_versions[1] = 0, version

    topic, usual = broker.create_topic(partitions=2), Connection._greet
    write(broker, topic, numbered(50), partitions=(0, 1), compression_type="gzip")
    monkeypatch.setattr(Connection, "_greet", greet)
    assert sorted(values_of(read(broker.url(topic))[0])) == sorted(numbered(50))


def test_the_events_own_topic_can_take_over_from_a_file_of_labels(broker):
    url, positions = broker.url(broker.create_topic()), {f"{LABEL_FILE}1": FilePosition("labels.csv", known="1")}
    with pytest.raises(Refusal, match="Say where the topic takes over"):
        open_to_learn([url], Settings(), RunOptions(), positions, SAME_TOPIC)
    (source,) = open_to_learn([url], Settings(), RunOptions(start="earliest"), positions, SAME_TOPIC)
    assert source.key.startswith(SAME_TOPIC + "kafka:")
