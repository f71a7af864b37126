"""`learn` on a long backlog of clicks, in one partition and in six, with the broker on the same cores."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from scripts.benchmarks.harness import Row
from scripts.benchmarks.shapes import data_file
from scripts.benchmarks.topics import learning_topic, loaded
from tests.kafka.broker import Broker


def measure(folder: Path, records: int) -> Iterator[Row]:
    files = [data_file(folder, "clicks", records, suffix) for suffix in ("jsonl", "vw")]
    for partitions, name in {1: "one partition", 6: "six partitions"}.items():
        with tempfile.TemporaryDirectory(dir=folder) as data, Broker(Path(data)) as broker:
            ours, theirs = (loaded(broker, path, records, partitions=partitions) for path in files)
            models = folder / "benchmark.ckpt", Path(data, "model.vw")
            yield learning_topic(f"Kafka: clicks, {name}", broker, ours, theirs, records, *models)
