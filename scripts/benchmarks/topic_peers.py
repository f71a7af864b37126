"""What people run in our place on a topic: `topic_peers.py FUNCTION ARGUMENT...`."""

import csv
import json
import sys
from itertools import islice
from pathlib import Path


def river(broker: str, topic: str, count: str) -> None:
    """A kafka-python loop that predicts, then learns. Its features are made in plain Python, which is quickest."""
    from kafka import KafkaConsumer, TopicPartition
    from river import linear_model

    consumer = KafkaConsumer(bootstrap_servers=broker, auto_offset_reset="earliest")
    consumer.assign([TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)])
    model = linear_model.LogisticRegression()
    for message in islice(consumer, int(count)):
        record = json.loads(message.value)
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
    {"river": river, "pipe": pipe, "publish": publish}[sys.argv[1]](*sys.argv[2:])
