"""A backlog of clicks in a real broker on this machine. Each contender is timed as a whole process."""

import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import psutil
from confluent_kafka import Producer

from scripts.benchmarks.harness import OURS, VW, Row, fresh_checkpoint, process_seconds
from scripts.benchmarks.shapes import data_file
from stream_logreg.checkpoint.file import read_checkpoint
from tests.kafka.broker import Broker

PEERS = [sys.executable, str(Path(__file__).with_name("topic_peers.py"))]
PIPED = "confluent-kafka into VW"
RIVER_RECORDS = 200_000
IDLE_SECONDS = 10


def measure(folder: Path, records: int) -> Iterator[Row]:
    lines, vw_lines = (data_file(folder, "clicks", records, suffix) for suffix in ("jsonl", "vw"))
    with tempfile.TemporaryDirectory(dir=folder) as data, Broker(Path(data)) as broker:
        backlog, vw_backlog = _load(broker, lines, records), _load(broker, vw_lines, records)
        url, few = broker.url(backlog), min(records, RIVER_RECORDS)
        # Once untimed, so that the kernels are compiled and the broker's JIT has run for everyone.
        peak = _peak_megabytes(*OURS, "learn", url, "-c", fresh_checkpoint(folder), "--until-end")
        rate = _learn_rate(url, folder, records)
        model, vw_model = folder / "benchmark.ckpt", Path(data, "model.vw")
        piped = _piped_rate(broker, vw_backlog, records, "-f", vw_model)
        yield Row("learn a topic", records, rate, PIPED, piped, f"peak memory {peak:.0f} MB")
        river = few / process_seconds(*PEERS, "river", broker.address, backlog, few)
        note = f"River on {few:,} records; idle, we use {_idle_share(url, model):.1%} of a core"
        yield Row("learn a topic", records, rate, "kafka-python + River", river, note)

        predict = [*OURS, "predict", model, url, "--until-end"]
        process_seconds(*predict)
        piped = _piped_rate(broker, vw_backlog, records, "-t", "-i", vw_model, "-p", "/dev/null")
        yield Row("predict a topic", records, records / process_seconds(*predict), PIPED, piped)

        count, alone = max(records // 4, 1), {"batch.num.messages": 1}
        rate = _learn_rate(broker.url(_load(broker, lines, count, alone)), folder, count)
        piped = _piped_rate(broker, _load(broker, vw_lines, count, alone), count, "-f", vw_model)
        yield Row("learn a topic of one-record batches", count, rate, PIPED, piped)


def _load(broker: Broker, path: Path, count: int, settings: dict[str, int] | None = None) -> str:
    topic = broker.create_topic()
    producer = Producer({"bootstrap.servers": broker.address, "linger.ms": 20} | (settings or {}))
    with path.open("rb") as file:
        for number, line in enumerate(islice(file, count), 1):
            producer.produce(topic, line.rstrip())
            if number % 50_000 == 0:
                producer.flush()
    producer.flush()
    if broker.ends(topic) != {0: count}:
        raise RuntimeError(f"The broker did not take all of {path}.")
    return topic


def _learn_rate(url: str, folder: Path, count: int) -> float:
    path = fresh_checkpoint(folder)
    taken = process_seconds(*OURS, "learn", url, "-c", path, "--until-end")
    if read_checkpoint(path).model.learned != count:
        raise RuntimeError(f"Not all of {url} was learned.")
    return count / taken


def _piped_rate(broker: Broker, topic: str, count: int, *options: object) -> float:
    commands = [*PEERS, "pipe", broker.address, topic, count], [*VW, "-d", "/dev/stdin", *options]
    pipeline = " | ".join(shlex.join(map(str, command)) for command in commands)
    return count / process_seconds("bash", "-o", "pipefail", "-c", pipeline)


def _peak_megabytes(*command: object) -> float:
    """Sampled, since the system's own figure would count this process's memory from before the exec."""
    process, peak = psutil.Popen(list(map(str, command)), stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    return peak / 1e6


def _idle_share(url: str, model: Path) -> float:
    with psutil.Popen([*OURS, "learn", url, "-c", str(model)], stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"lag 0" in line)
        share = process.cpu_percent(IDLE_SECONDS) / 100
        process.kill()
    return share
