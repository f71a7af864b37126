"""What people run in our place on a topic: `topic_peers.py FUNCTION ARGUMENT...`."""

import csv
import json
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path


def river(broker: str, topic: str, count: str) -> None:
    """A kafka-python loop that predicts, then learns. Its features are made in plain Python, which is quickest."""
    from kafka import KafkaConsumer, TopicPartition

    consumer = KafkaConsumer(bootstrap_servers=broker, auto_offset_reset="earliest")
    consumer.assign([TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)])
    _learn(json.loads(message.value) for message in islice(consumer, int(count)))


def river_by_schema(broker: str, topic: str, count: str, registry: str, proto: str) -> None:
    """The same with confluent-kafka and its deserializer: Protobuf's if there is a `proto`, and otherwise Avro's."""
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer

    sys.path.insert(0, str(Path(__file__).parents[2]))
    from tests.kafka.serializers import message_class

    if proto:
        click = message_class({"click.proto": proto}, "Click")
        parse, names = ProtobufDeserializer(click), [field.name for field in click.DESCRIPTOR.fields]
    else:
        parse = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    consumer = Consumer({"bootstrap.servers": broker, "group.id": "peer", "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    records = (parse(consumer.poll().value(), None) for _ in range(int(count)))
    _learn(({name: getattr(each, name) for name in names} for each in records) if proto else records)
    consumer.close()


def _learn(records: Iterable[dict]) -> None:
    from river import linear_model

    model = linear_model.LogisticRegression()
    for record in records:
        label = bool(record.pop("label"))
        features = dict((f"{k}={v}", 1.0) if isinstance(v, str) else (k, v / 100) for k, v in record.items())
        model.predict_proba_one(features)
        model.learn_one(features, label)


def pipe(broker: str, topic: str, messages_wanted: str) -> None:
    """confluent-kafka writes each message to stdout, as a line."""
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

    settings = {"bootstrap.servers": broker, "group.id": "peer", "enable.auto.commit": False}
    # By default it rests for a second each time its queue is full.
    consumer = Consumer(settings | {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 10})
    partitions = consumer.list_topics(topic).topics[topic].partitions
    consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
    count = int(messages_wanted)
    while count:
        messages = consumer.consume(min(count, 1000), 1)
        sys.stdout.buffer.write(b"\n".join([*(message.value() for message in messages), b""]))
        count -= len(messages)
    consumer.close()


def publish(broker: str, topic: str, path: str, settings: str) -> None:
    """confluent-kafka sends each line, or each row as JSON. Its cells stay text, which saves it work."""
    import orjson
    from confluent_kafka import Producer

    producer = Producer({"bootstrap.servers": broker, "linger.ms": 20} | json.loads(settings))
    is_table = path.endswith(".csv")
    with Path(path).open("r" if is_table else "rb") as file:
        for message in map(orjson.dumps, csv.DictReader(file)) if is_table else map(bytes.rstrip, file):
            try:
                producer.produce(topic, message)
            except BufferError:
                producer.flush()
                producer.produce(topic, message)
    producer.flush()


if __name__ == "__main__":
    {"river": river, "river_by_schema": river_by_schema, "pipe": pipe, "publish": publish}[sys.argv[1]](*sys.argv[2:])
