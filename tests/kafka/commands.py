"""The command against a topic."""

import json
import re
from contextlib import contextmanager

from tests.kafka.clients import write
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
