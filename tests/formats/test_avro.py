"""Against fastavro."""

import base64
import datetime as dt
import decimal
import io
import json
import math
import random
import uuid

import fastavro
import pytest

from stream_logreg.errors import Refusal
from stream_logreg.formats.binary.messages import AvroRecords, of_schema_file
from stream_logreg.jobs.seek import seek
from stream_logreg.records import causes
from stream_logreg.settings import RunOptions
from tests.formats.binary import as_json, cells_of, encoded, mutated, record_of
from tests.support import clicks, learn, run, weights, write

LOGICAL = {"date": "int", "time-millis": "int", "time-micros": "long", "timestamp-millis": "long"}
LOGICAL |= {"timestamp-micros": "long", "local-timestamp-micros": "long", "uuid": "string"}
PLAIN = ["null", "boolean", "int", "long", "float", "double", "string", "bytes"]


def any_type(chance, depth):
    """A schema, and a function that makes a value of it."""
    name, kind = f"n{chance.getrandbits(40)}", chance.choice([*PLAIN, *LOGICAL, "decimal", "fixed", "enum"])
    if depth and chance.random() < 0.5:
        kind, parts = chance.choice(["record", "array", "map", "union"]), [any_type(chance, depth - 1) for _ in "abc"]
        (inner, make), few = parts[0], lambda: range(chance.choice([0, 1, 3]))
        if kind == "union" and inner != "null" and not isinstance(inner, list):
            return ["null", inner], lambda: make() if chance.random() < 0.7 else None
        if kind == "array":
            return {"type": "array", "items": inner}, lambda: [make() for _ in few()]
        if kind == "map":
            return {"type": "map", "values": inner}, lambda: {chance.choice(["k", "é", "kk"]): make() for _ in few()}
        fields = dict(zip("abc", parts, strict=True))
        return record_of(name, **{key: part[0] for key, part in fields.items()}), lambda: {
            k: p[1]() for k, p in fields.items()
        }
    if kind == "decimal":
        scale = chance.randrange(12)
        schema = {"type": "bytes"} if chance.random() < 0.5 else {"type": "fixed", "name": name, "size": 16}
        digits = lambda: chance.choice([-1, 1]) * chance.getrandbits(chance.randrange(1, 90))  # noqa: E731
        return schema | {"logicalType": kind, "precision": 28, "scale": scale}, lambda: decimal.Decimal(
            digits()
        ).scaleb(-scale)

    def moment():
        days, seconds = chance.randrange(70_000), chance.choice([0, chance.randrange(86_400)])
        return dt.datetime(1900, 1, 1) + dt.timedelta(days, seconds, chance.choice([0, 250_000, 1]))

    def of_time():
        return (
            moment().time()
            if kind.startswith("time-")
            else moment().replace(tzinfo=None if "local" in kind else dt.UTC)
        )

    makers = {
        "null": lambda: None,
        "boolean": lambda: chance.random() < 0.5,
        "int": lambda: chance.randrange(-(2**31), 2**31) >> chance.randrange(32),
        "long": lambda: chance.choice([-(2**63), chance.randrange(-(2**63), 2**63) >> chance.randrange(64)]),
        "float": lambda: chance.gauss(0, 9),
        "double": lambda: chance.choice([math.nan, 1e300, chance.gauss(0, 9)]),
        "string": lambda: "".join(chance.choices('ab é"{', k=chance.randrange(5))),
        "bytes": lambda: chance.randbytes(chance.randrange(6)),
        "fixed": lambda: chance.randbytes(3),
        "enum": lambda: chance.choice("XYZ"),
        "date": lambda: moment().date(),
        "uuid": lambda: uuid.UUID(int=chance.getrandbits(128)),
    }
    if kind in LOGICAL:
        return {"type": LOGICAL[kind], "logicalType": kind}, makers.get(kind, of_time)
    named = {"fixed": {"size": 3}, "enum": {"symbols": list("XYZ")}}
    return {"type": kind, "name": name} | named[kind] if kind in named else kind, makers[kind]


def plain(value):
    """As JSON, with times as we spell them."""
    if isinstance(value, dict | list):
        return {key: plain(item) for key, item in value.items()} if isinstance(value, dict) else list(map(plain, value))
    if isinstance(value, dt.datetime | dt.time):
        text = value.replace(tzinfo=None).isoformat().removesuffix("T00:00:00")
        return text.rstrip("0") if "." in text else text
    if isinstance(value, decimal.Decimal):
        return float(value) if value.as_tuple().exponent else int(value)
    if isinstance(value, bytes):
        return value.decode() if value.decode(errors="ignore").encode() == value else base64.b64encode(value).decode()
    return str(value) if isinstance(value, dt.date | uuid.UUID) else value


def decoded(schema, message):
    """None unless it is one whole record."""
    try:
        record = fastavro.schemaless_reader(file := io.BytesIO(message), schema)
    except Exception:
        return None
    return plain(record) if file.tell() == len(message) else None


def any_record(chance):
    parts = {f"f{n}": any_type(chance, 3) for n in range(6)}
    schema = record_of("top", **{name: part[0] for name, part in parts.items()})
    return schema, [encoded(schema, {name: part[1]() for name, part in parts.items()}) for _ in range(20)]


@pytest.mark.parametrize("seed", range(4))
def test_any_record_has_the_cells_of_its_json(seed):
    chance = random.Random(seed)
    for _ in range(60):
        schema, messages = any_record(chance)
        expected = as_json(decoded(schema, message) for message in messages)
        assert cells_of(AvroRecords(json.dumps(schema), "test"), messages) == expected, schema


def test_a_mutated_record_is_rejected_or_read_as_fastavro_reads_it():
    chance, outcomes = random.Random(0), []
    item = record_of("item", n=["null", "long"], e={"type": "enum", "name": "e", "symbols": list("XY")})
    schema = record_of(
        "top",
        s="string",
        items={"type": "array", "items": item},
        m={"type": "map", "values": "int"},
        x="double",
        next=["null", "top"],
    )
    record = {
        "s": "héllo",
        "items": [{"n": 300, "e": "X"}, {"n": None, "e": "Y"}],
        "m": {"a": 1, "b": 2},
        "x": 0.5,
        "next": None,
    }
    messages = [mutated(chance, encoded(schema, record | {"next": record})) for _ in range(20_000)]
    for message, found in zip(messages, cells_of(AvroRecords(json.dumps(schema), "test"), messages), strict=True):
        expected = decoded(schema, message)
        if isinstance(found, list) and "Infinity" not in json.dumps(expected):
            assert sorted(found, key=repr) == sorted(as_json([expected])[0], key=repr), message
        outcomes.append((isinstance(found, list), expected is not None))
    # fastavro takes a negative index from the end, where the specification has none.
    assert outcomes.count((True, True)) > 1000 and outcomes.count((False, True)) < 0.02 * len(messages)


@pytest.mark.parametrize(
    ("kind", "message", "expected"),
    [
        ({"type": "array", "items": "null"}, b"\xfe" + b"\xff" * 7 + b"\x01\x00", causes.TOO_MANY_FEATURES),
        ({"type": "array", "items": "int"}, b"\x03\x04\x02\x04\x00", [("a[0]", 1, True), ("a[1]", 2, True)]),
        ({"type": "map", "values": "int"}, b"\x04\x02k\x02\x02k\x04\x00", [("a.k", 2, False)]),
        (["null", "top"], b"\x02" * 63 + b"\x00", []),
        (["null", "top"], b"\x02" * 64 + b"\x00", causes.TOO_DEEP),
        ("string", b"\x02\xff", causes.NOT_UTF8),
        ("string", b"\x82\x80\x80\x08" + bytes(8 << 20), causes.TOO_LARGE),
        (
            {"type": "fixed", "name": "u", "size": 16, "logicalType": "uuid"},
            bytes(range(16)),
            [("a", str(uuid.UUID(bytes=bytes(range(16)))), False)],
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_limits_and_rare_encodings(kind, message, expected):
    assert cells_of(AvroRecords(json.dumps(record_of("top", a=kind)), "test"), [message]) == [expected]


CLICK = record_of("click", price="double", age="int", site="string", device=["null", "string"], label="int")


def test_a_schema_file_reads_messages_with_a_prefix_or_without(tmp_path):
    records = [{"price": 0.0, "age": 0, "site": "", "device": None, "label": 0}, *clicks(20)]
    format = of_schema_file(str(write(tmp_path / "a.avsc", json.dumps(CLICK))))
    for prefix in (b"", b"\0\0\0\0\7"):
        assert cells_of(format, [prefix + encoded(CLICK, record) for record in records]) == as_json(records)
    with pytest.raises(Refusal, match="not a whole Avro schema"):
        of_schema_file(str(write(tmp_path / "a.avsc", '{"type": "recrod"}')))


def container(path, records, **options):
    with path.open("wb") as file:
        fastavro.writer(file, CLICK, records, sync_interval=3000, **options)
    return path


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz", "lz4"])
def test_a_container_file_gives_the_same_bits_as_json(tmp_path, monkeypatch, codec):
    monkeypatch.setattr("stream_logreg.sources.files.avro._CHUNK_BYTES", 7000)
    records, options = clicks(3000), {"category": ["price"]}
    found = learn(container(tmp_path / "a.avro", records, codec=codec), checkpoint=tmp_path / "m", **options)
    assert weights(found) == weights(learn(write(tmp_path / "a.jsonl", records), **options))
    seek(tmp_path / "m", str(tmp_path / "a.avro"), "2500", RunOptions())
    assert learn(tmp_path / "a.avro", checkpoint=tmp_path / "m").model.learned == 3501


def test_a_cut_off_container_is_refused_and_a_whole_one_is_scored(tmp_path):
    whole = container(tmp_path / "a.avro", clicks(3000))
    with pytest.raises(Refusal, match="not a whole Avro file"):
        learn(write(tmp_path / "b.avro", whole.read_bytes()[:-100]))
    learn(write(tmp_path / "a.jsonl", clicks(3000)), checkpoint=tmp_path / "m")
    assert run("predict", tmp_path / "m", whole).stdout == run("predict", tmp_path / "m", tmp_path / "a.jsonl").stdout
