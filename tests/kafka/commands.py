"""The command against a topic."""

import json
import re
from contextlib import contextmanager

from tests.kafka.clients import producer, write
from tests.support import learned, run, start, wait_for

OFTEN = ("--checkpoint-every", "0.2s")


def messages(records):
    return [json.dumps(record).encode() for record in records]


def topic_with(broker, values, partitions=1):
    """A new topic's name and URL."""
    topic = broker.create_topic(partitions=partitions)
    write(broker, topic, values, range(partitions))
    return topic, broker.url(topic)


@contextmanager
def running(*arguments, **options):
    with start(*arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def await_learned(process, path, count):
    def reached():
        assert process.poll() is None, process.stderr.read()
        return path.exists() and learned(path) >= count

    wait_for(reached)


def follow_advice(stderr, path):
    """Run the `seek` that an error prints."""
    return run(*re.search(r"`stream-logreg (seek .*?)`", stderr)[1].replace("CHECKPOINT", str(path)).split())


def fill_topic(broker, topic, messages, partitions=1):
    """Each message is a record, with any of `@key`, `@headers` and `@time` beside its fields."""
    client = producer(broker)
    for number, message in enumerate(messages):
        value = json.dumps({name: each for name, each in message.items() if name[0] != "@"})
        envelope = {
            "key": message.get("@key"),
            "headers": message.get("@headers", []),
            "timestamp": message.get("@time", 0),
        }
        client.produce(topic, value, partition=number % partitions, **envelope)
    assert client.flush(60) == 0
