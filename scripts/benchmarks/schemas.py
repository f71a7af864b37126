"""The same clicks as JSON, Avro and Protobuf in a real broker, with a real registry; and `--where` on a file."""

import tempfile
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path

import fastavro
import orjson

from scripts.benchmarks.harness import OURS, Contender, Row, fresh_checkpoint, learning, process_seconds, race
from scripts.benchmarks.shapes import data_file
from scripts.benchmarks.topics import PEERS, logs_of
from stream_logreg.checkpoint.file import read_checkpoint
from tests.kafka.broker import Broker
from tests.kafka.clients import publish
from tests.kafka.registry import running_registry
from tests.kafka.serializers import avro_serializer, message_class, protobuf_serializer

RIVER_RECORDS = 100_000


def measure(folder: Path, records: int) -> Iterator[Row]:
    source = data_file(folder, "clicks", records, "jsonl")
    with (
        tempfile.TemporaryDirectory(dir=folder) as data,
        Broker(Path(data)) as broker,
        running_registry(Path(data)) as registry,
    ):
        topics = {name: broker.create_topic() for name in ("JSON", "Avro", "Protobuf")}
        encoders, proto = _encoders(source, registry, topics)
        for name, encode in encoders.items():
            with source.open("rb") as lines:
                _send(broker, topics[name], map(encode, lines))

        def ours(topic: str) -> Contender:
            options = ["--until-end", "--schema-registry", registry]
            return logs_of(broker, topic), lambda: [
                *OURS,
                "learn",
                broker.url(topic),
                "-c",
                fresh_checkpoint(folder),
                *options,
            ]

        times = race({name: ours(topic) for name, topic in topics.items()}, 5)
        if read_checkpoint(folder / "benchmark.ckpt").model.learned != records:
            raise RuntimeError("Not every record was learned.")
        for name in ("Avro", "Protobuf"):
            count = min(records, RIVER_RECORDS)
            river = count / process_seconds(
                *PEERS, "river_by_schema", broker.address, topics[name], count, registry, proto * (name == "Protobuf")
            )
            yield Row(f"clicks, {name}", records, records / times[name], "our JSON", records / times["JSON"])
            yield Row(f"clicks, {name}", records, records / times[name], "confluent-kafka with River", river)
    yield _filtering(source, records)


def _encoders(source: Path, registry: str, topics: dict[str, str]) -> tuple[dict[str, Callable[[bytes], bytes]], str]:
    """confluent-kafka registers each schema and gives its prefix. The libraries alone write the rest more quickly."""
    with source.open("rb") as lines:
        first = orjson.loads(next(lines))
    kinds = {name: "string" if isinstance(value, str) else "long" for name, value in first.items()}
    schema = {
        "type": "record",
        "name": "Click",
        "fields": [{"name": name, "type": kind} for name, kind in kinds.items()],
    }
    fields = (f"{kind.replace('long', 'int64')} {name} = {n};" for n, (name, kind) in enumerate(kinds.items(), 1))
    proto = f'syntax = "proto3"; message Click {{ {" ".join(fields)} }}'
    click, parsed = message_class({"click.proto": proto}, "Click"), fastavro.parse_schema(schema)
    avro_prefix = avro_serializer(registry, topics["Avro"], schema)(first)[:5]
    protobuf_prefix = protobuf_serializer(registry, topics["Protobuf"], click)(first)[:6]

    def as_avro(line: bytes) -> bytes:
        fastavro.schemaless_writer(file := BytesIO(), parsed, orjson.loads(line))
        return avro_prefix + file.getvalue()

    def as_protobuf(line: bytes) -> bytes:
        return protobuf_prefix + click(**orjson.loads(line)).SerializeToString()

    return {"JSON": bytes.rstrip, "Avro": as_avro, "Protobuf": as_protobuf}, proto


def _send(broker: Broker, topic: str, messages: Iterator[bytes]) -> None:
    while some := list(islice(messages, 200_000)):
        publish(broker.url(topic), some)


def _filtering(source: Path, records: int) -> Row:
    typed = source.with_name(f"typed-{source.name}")
    with source.open("rb") as lines, typed.open("wb") as file:
        file.writelines(b'{"type":"%s",' % (b"view" if n % 10 else b"buy") + line[1:] for n, line in enumerate(lines))
    times = race({"all": learning(typed), "some": learning(typed, "--where", "type=buy")}, 5)
    return Row(
        "clicks, nine in ten dropped by `--where`",
        records,
        records / times["some"],
        "learning all",
        records / times["all"],
    )
