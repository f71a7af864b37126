"""Independent clients to write and read with, and our source's output in the same shape."""

import time
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import Producer
from kafka import KafkaConsumer, TopicPartition

from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.native.arrays import texts_of
from stream_logreg.settings import RunOptions
from stream_logreg.sinks.topic import send_messages
from stream_logreg.sources.kafka.source import TopicSource


class Record(NamedTuple):
    partition: int
    offset: int
    time: int
    key: bytes
    value: bytes


def numbered(count, first=0):
    return [b'{"n": %d}' % n for n in range(first, first + count)]


def producer(broker, **settings):
    names = {name.replace("_", "."): value for name, value in settings.items()}
    return Producer({"bootstrap.servers": broker.address, "enable.idempotence": True, "log_level": 0} | names)


def write(broker, topic, values, partitions=(0,), **settings):
    client = producer(broker, **settings)
    for index, value in enumerate(values):
        client.produce(topic, value, partition=partitions[index % len(partitions)])
    assert client.flush(20) == 0


def records_of(chunk):
    data, envelopes = chunk.data, chunk.envelopes
    keys = [data[start:end].tobytes() for start, end in zip(envelopes.key_starts, envelopes.key_ends, strict=True)]
    values = [data[start:end].tobytes() for start, end in zip(chunk.starts, chunk.ends, strict=True)]
    return list(
        map(
            Record,
            envelopes.partitions.tolist(),
            chunk.places.tolist(),
            envelopes.times.tolist(),
            keys,
            values,
            strict=True,
        )
    )


def topic_source(url, positions, config=None, partitions=lambda _: True, **options):
    return TopicSource(url, positions, RunOptions(kafka_config=config, **options), JsonLines(), partitions)


def seek(url, positions, to):
    return topic_source(url, positions).seek(to)[0]


def read(url, positions=None, **options):
    """All the records up to the end, and the positions after them."""
    records = []
    for chunk in topic_source(url, positions or {}, until_end=True, **options).read():
        records += records_of(chunk)
    return records, chunk.position(len(chunk))


def values_of(records):
    return [record.value for record in records]


def await_values(chunks, count, seconds=20):
    values, deadline = [], time.monotonic() + seconds
    while len(values) < count and time.monotonic() < deadline:
        values += values_of(records_of(next(chunks)))
    return values


def stock_records(broker, topic):
    """What kafka-python's consumer reads, tombstones included, by partition and offset."""
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest", "fetch_max_wait_ms": 20}
    with closing(KafkaConsumer(bootstrap_servers=broker.address, **options)) as consumer:
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        ends, found, deadline = consumer.end_offsets(partitions), [], time.monotonic() + 20
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            assert time.monotonic() < deadline
            found += [record for records in consumer.poll(50).values() for record in records]
    return sorted(Record(each.partition, each.offset, each.timestamp, each.key or b"", each.value) for each in found)


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def publish(url, messages, **options):
    return send_messages(url, [texts_of(list(messages))], **options)
