"""A backlog of clicks in a real broker on this machine. Each contender is timed as a whole process."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from scripts.benchmarks.harness import OURS, VW, Contender, Row, fresh_checkpoint, piped, process_seconds, versus
from scripts.benchmarks.shapes import data_file
from stream_logreg.checkpoint.file import read_checkpoint
from tests.kafka.broker import Broker

PEERS = [sys.executable, str(Path(__file__).with_name("topic_peers.py"))]
PIPED = "confluent-kafka into VW"
RIVER_RECORDS, MOST_SMALL_BATCHES = 200_000, 1_000_000  # the broker takes a minute to accept that many
IDLE_SECONDS = 10


def measure(folder: Path, records: int) -> Iterator[Row]:
    files = [data_file(folder, "clicks", records, suffix) for suffix in ("jsonl", "vw")]
    with tempfile.TemporaryDirectory(dir=folder) as data, Broker(Path(data)) as broker:
        ours, theirs = (loaded(broker, path, records) for path in files)
        url, model, vw_model = broker.url(ours), folder / "benchmark.ckpt", Path(data, "model.vw")
        row = learning_topic("Kafka: `learn` clicks", broker, ours, theirs, records, model, vw_model)
        if records == MOST_SMALL_BATCHES:
            river = RIVER_RECORDS / process_seconds(*PEERS, "river", broker.address, ours, RIVER_RECORDS)
            peak = _peak_megabytes(*OURS, "learn", url, "-c", fresh_checkpoint(folder), "--until-end")
            row.note = f"{row.rate / river:.0f}× kafka-python with River, in {peak:.0f} MB; "
            row.note += f"idle, {_idle_share(url, model):.1%} of a core"
        yield row
        predicting = logs_of(broker, ours), lambda: [*OURS, "predict", model, url, "--until-end"]
        peer = _into_vw(broker, theirs, records, "-t", "-i", vw_model, "-p", "stdout")
        yield versus("Kafka: `predict` clicks", records, predicting, peer, PIPED)
        if records <= MOST_SMALL_BATCHES:
            ours, theirs = (loaded(broker, path, records, {"batch.num.messages": 1}) for path in files)
            yield learning_topic("Kafka: `learn` one-record batches", broker, ours, theirs, records, model, vw_model)
        for suffix in ("jsonl", "csv"):
            yield _publishing(broker, data_file(folder, "narrow", records, suffix), records)


def loaded(broker: Broker, path: Path, count: int, settings: dict[str, int] | None = None, partitions: int = 1) -> str:
    topic = broker.create_topic(partitions=partitions)
    process_seconds(*PEERS, "publish", broker.address, topic, path, json.dumps(settings or {}))
    if sum(broker.ends(topic).values()) != count:
        raise RuntimeError(f"The broker did not take all of {path}.")
    return topic


def logs_of(broker: Broker, topic: str) -> Path:
    """A pattern for its partitions' folders."""
    return broker.folder / "data" / f"{topic}-*"


def learning_topic(case: str, broker: Broker, ours: str, theirs: str, count: int, model: Path, vw_model: Path) -> Row:
    def command() -> list[object]:
        return [*OURS, "learn", broker.url(ours), "-c", fresh_checkpoint(model.parent), "--until-end"]

    row = versus(case, count, (logs_of(broker, ours), command), _into_vw(broker, theirs, count, "-f", vw_model), PIPED)
    if read_checkpoint(model).model.learned != count:
        raise RuntimeError(f"Not all of {ours} was learned.")
    return row


def _into_vw(broker: Broker, topic: str, count: int, *options: object) -> Contender:
    command = piped([*PEERS, "pipe", broker.address, topic, count], [*VW, "-d", "/dev/stdin", *options])
    return logs_of(broker, topic), lambda: command


def _publishing(broker: Broker, path: Path, count: int) -> Row:
    ours = path, lambda: [*OURS, "publish", path, broker.url(broker.create_topic())]
    theirs = path, lambda: [*PEERS, "publish", broker.address, broker.create_topic(), path, "{}"]
    return versus(f"Kafka: `publish` 5 fields, {path.suffix[1:]}", count, ours, theirs, "confluent-kafka")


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
