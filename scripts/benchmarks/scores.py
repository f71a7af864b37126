"""A topic scored into another: a backlog against confluent-kafka round Vowpal Wabbit, and a quiet one's delay."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from scripts.benchmarks.harness import OURS, VW, Row, fresh_checkpoint, piped, process_seconds, versus
from scripts.benchmarks.shapes import data_file
from scripts.benchmarks.topics import PEERS, logs_of
from tests.kafka.broker import Broker
from tests.kafka.clients import producer

PARTITIONS, QUIET_EVENTS, QUIET_GAP = 6, 600, 0.05


def measure(folder: Path, records: int) -> Iterator[Row]:
    files = [data_file(folder, "clicks", records, suffix) for suffix in ("jsonl", "vw")]
    with tempfile.TemporaryDirectory(dir=folder) as data, Broker(Path(data)) as broker:
        model, vw_model, topics = fresh_checkpoint(folder), Path(data, "model.vw"), []
        process_seconds(*OURS, "learn", files[0], "-c", model)
        process_seconds(*VW, "-d", files[1], "-f", vw_model)
        for path in files:
            topics.append(broker.create_topic(partitions=PARTITIONS))
            process_seconds(*PEERS, "publish", broker.address, topics[-1], path, "{}")
        outputs = [broker.create_topic(partitions=PARTITIONS) for _ in range(6)]

        def ours() -> list[object]:
            return [*OURS, "predict", model, broker.url(topics[0]), "--to", broker.url(outputs.pop()), "--until-end"]

        def theirs() -> list[str]:
            scoring = [*VW, "-d", "/dev/stdin", "-t", "-i", vw_model, "-p", "stdout", "--link", "logistic"]
            back = [*PEERS, "publish", broker.address, outputs.pop(), "/dev/stdin", "{}"]
            return piped([*PEERS, "pipe", broker.address, topics[1], records], scoring, back)

        contenders = (logs_of(broker, topics[0]), ours), (logs_of(broker, topics[1]), theirs)
        row = versus("`predict --to`, clicks", records, *contenders, "confluent-kafka round VW")
        with files[0].open("rb") as file:
            median, worst = np.percentile(_delays(broker, model, file.readline()), [50, 99]) * 1000
        row.note = f"quiet: {median:.0f} ms from event to score in the median, and {worst:.0f} ms at p99"
        yield row


def _delays(broker: Broker, model: Path, event: bytes) -> list[float]:
    """From sending each event to a `read_committed` consumer having its score."""
    events, scores = (broker.create_topic(partitions=PARTITIONS) for _ in range(2))
    consumer = Consumer({"bootstrap.servers": broker.address, "group.id": "delays", "enable.auto.commit": False})
    consumer.assign([TopicPartition(scores, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
    client, delays = producer(broker, linger_ms=0), []
    command = [*OURS, "predict", str(model), broker.url(events), "--to", broker.url(scores)]
    with closing(consumer), subprocess.Popen(command, stderr=subprocess.DEVNULL) as scorer:
        for number in range(-20, QUIET_EVENTS):  # the first wait for it to start
            began = time.perf_counter()
            client.produce(events, event, partition=number % PARTITIONS)
            if not consumer.poll(120):
                raise RuntimeError("No score came.")
            delays += [time.perf_counter() - began] * (number >= 0)
            time.sleep(QUIET_GAP)
        scorer.terminate()
    return delays
