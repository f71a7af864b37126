"""Fill the cache of compiled kernels, by running each command on a little data in each format."""

import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from io import BytesIO, TextIOWrapper
from pathlib import Path
from unittest.mock import patch

import fastavro
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from stream_logreg.cli.main import app
from stream_logreg.features.reader import Purpose
from stream_logreg.formats.format import Chunk
from stream_logreg.jobs.publish import messages_of
from stream_logreg.jobs.score import Scoring
from stream_logreg.native.arrays import Texts, texts_of
from stream_logreg.native.texts import joined
from stream_logreg.serve.models import Models
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sinks.scores import score_messages
from stream_logreg.sources.choice import open_source
from stream_logreg.sources.kafka.merge import take_chunk
from stream_logreg.sources.kafka.partition import Partition
from stream_logreg.sources.kafka.position import PartitionPosition, TopicPosition
from stream_logreg.sources.kafka.source import TopicSource
from stream_logreg.sources.kafka.wire.encoding import record_batch

RECORDS = [
    {"id": f"e{n}", "at": 1_700_000_000_000 + 1000 * n, "price": n % 97 / 4, "site": f"s{n % 300}"}
    | {"day": f"{28 - n % 28}/03/2026", "note": f"some words, {n % 7} of them", "label": int(n % 3 == 0)}
    for n in range(12_000)
]
TOPICS = "kafka://127.0.0.1:1"  # never connected to: see `read_without_broker`
FILES = ["a.jsonl", "a.json", "a.csv", "a.parquet", "a.avro", "a.vw", "a.libsvm", "lake"]
JOIN = "--labels a.csv --join-on id --time at --wait 10s"
LEARNED = [
    *FILES,
    *(f"a.jsonl {each}" for each in ("--shuffle", "--max-features 100", JOIN)),
    *(f"a.jsonl --alpha 1e-5 --scale zscore {each}" for each in ("", "--full-batch")),
    f"{TOPICS}/json --until-end --category @key",
    f"{TOPICS}/avro --until-end --schema a.avsc",
    f"{TOPICS}/protobuf --until-end --schema a.proto",
]
COMMANDS = [
    *(f"learn {source} -c {number}.ckpt" for number, source in enumerate(LEARNED)),
    *(f"predict {number}.ckpt {file}" for number, file in enumerate(FILES)),
    "learn a.csv -c 0.ckpt --ignore site",
    "predict 0.ckpt a.jsonl --id id --explain",
    "evaluate 0.ckpt a.jsonl --by site --against 1.ckpt",
    "export 0.ckpt --to python",
    "report 0.ckpt",
    "demo",
]


def write_inputs() -> dict[str, list[bytes]]:
    """Writes the files, and returns each topic's messages."""
    lines, table = [json.dumps(record) for record in RECORDS], pa.Table.from_pylist(RECORDS)
    kinds = {str: "string", int: "long", float: "double"}
    fields = [{"name": name, "type": kinds[type(value)]} for name, value in RECORDS[0].items()]
    schema = {"type": "record", "name": "M", "fields": fields}
    texts = {
        "a.jsonl": "\n".join([*lines, "{broken", ""]),
        "a.json": json.dumps(RECORDS),
        "a.vw": "1 |a x:1 y\n-1 |a x:2 z\n" * 100,
        "a.libsvm": "1 1:1 3:2\n-1 2:1\n" * 100,
        "a.avsc": json.dumps(schema),
        "a.proto": 'syntax = "proto3"; message M { int32 x = 1; bool label = 2; }',
        "lake/region=a/a.jsonl": "\n".join([*lines[::2], ""]),
        "lake/region=b/a.jsonl": "\n".join([*lines[1::2], ""]),
    }
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    pyarrow.csv.write_csv(table, "a.csv")
    pyarrow.parquet.write_table(table, "a.parquet")
    with Path("a.avro").open("wb") as file:
        fastavro.writer(file, schema, RECORDS)

    def as_avro(record: dict[str, object]) -> bytes:
        fastavro.schemaless_writer(message := BytesIO(), schema, record)
        return message.getvalue()

    return {
        "json": [line.encode() for line in lines[:100]],
        "avro": list(map(as_avro, RECORDS[:100])),
        "protobuf": [bytes([0x08, n, 0x10, n % 2]) for n in range(100)],
    }


def read_without_broker(source: TopicSource, messages: list[bytes]) -> Iterator[Chunk]:
    """A build has no broker, so the batch that we would send to one stands for its answer."""
    values, partition = texts_of(messages[:10]), Partition(0, PartitionPosition(0), None)
    partition.receive(record_batch(values, values, (1, 0), 0, False), [(2, 0)], len(messages))
    partition.needs_fetch(1 << 20)
    yield take_chunk(source._address, source._scope.format, TopicPosition(), [partition])


def send_and_serve() -> None:
    """What `publish`, `predict --to` and `serve` do before they need a network."""
    for name in ("a.jsonl", "a.csv"):
        for texts in messages_of(open_source(name, Settings(), RunOptions()), Settings()):
            record_batch(texts, Texts(texts.data, texts.starts, texts.starts), (1, 0), 0, False)
    for scored in Scoring(Path("0.ckpt"), f"{TOPICS}/json", {}, RunOptions(until_end=True), Purpose(copied="id")):
        joined([score_messages(scored, 0.5, False)])
    Models(Path("0.ckpt"))


def main() -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(TextIOWrapper(BytesIO())):
        topics = write_inputs()
        with patch.object(TopicSource, "read", lambda self, *_: read_without_broker(self, topics[self._address.topic])):
            for command in COMMANDS:
                if app(command.split(), standalone_mode=False):
                    raise SystemExit(f"stream-logreg {command} failed.")
            send_and_serve()


if __name__ == "__main__":
    main()
