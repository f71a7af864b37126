"""Avro and Protobuf topics, with a real registry."""

import json
import random
from datetime import datetime

import httpx
import pytest
from confluent_kafka.schema_registry import SchemaReference

import stream_logreg
from stream_logreg.errors import Refusal
from stream_logreg.features import parallel
from stream_logreg.features.decoder import Decoder
from stream_logreg.sources.kafka import merge
from stream_logreg.sources.kafka.http import basic
from tests import support
from tests.formats.binary import encoded, record_of
from tests.kafka.clients import write
from tests.kafka.commands import await_learned, messages, running, topic_with
from tests.kafka.registry import passed_on, running_registry, serving
from tests.kafka.serializers import avro_serializer, message_class, protobuf_serializer
from tests.support import clicks, learn, learned, program, run, run_json, wait_for, weights

USER = 'syntax = "proto3"; package shop; message User { int64 user_id = 1; repeated string tags = 2; }'
CLICK = """syntax = "proto3"; package shop; import "user.proto"; import "google/protobuf/timestamp.proto";
    message Unused { int32 x = 1; }
    message Click {
        enum Device { web = 0; ios = 1; android = 2; }
        double price = 1; int32 age = 2; string site = 3; Device device = 4; bool label = 5; User user = 6;
        map<string, int32> counts = 7; %s
    }"""
LATER = "google.protobuf.Timestamp at = 8; oneof from { string search = 9; int32 ad = 10; }"


@pytest.fixture(scope="module")
def registry(broker_tools, tmp_path_factory):
    program("mvn", "Maven")
    with running_registry(tmp_path_factory.mktemp("registry")) as url:
        yield url


def events(count):
    """The second half has more fields."""
    records = clicks(count)
    for n, record in enumerate(records):
        record |= {"label": bool(record["label"]), "user": {"user_id": 2**60 + n % 40, "tags": ["a", "b"][: n % 3]}}
        record["counts"] = {f"k{n % 3}": n % 4}
        if n >= count // 2:
            record |= {"at": f"2026-03-{n % 28 + 1:02}T{n % 24:02}:30:00Z"} | (
                {"search": "shoes"} if n % 2 else {"ad": n % 3}
            )
    return records


def as_avro(registry, topic, records):
    user = record_of("shop.User", user_id="long", tags={"type": "array", "items": "string"})
    httpx.post(
        f"{registry}/subjects/{topic}-user/versions", json={"schema": json.dumps(user)}, trust_env=False
    ).raise_for_status()
    device = {"type": "enum", "name": "Device", "symbols": ["web", "ios", "android"]}
    fields = {"price": "double", "age": "int", "site": "string", "device": device, "label": "boolean"}
    fields |= {"user": "shop.User", "counts": {"type": "map", "values": "int"}}
    later = {
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "search": ["null", "string"],
        "ad": ["null", "int"],
    }
    references = [SchemaReference("shop.User", f"{topic}-user", 1)]
    old, new = (
        avro_serializer(registry, topic, record_of("shop.Click", **each), references)
        for each in (fields, fields | later)
    )
    return [new(r | {"at": datetime.fromisoformat(r["at"])}) if "at" in r else old(r) for r in records]


def as_protobuf(registry, topic, records):
    kinds = (message_class({"user.proto": USER, "click.proto": CLICK % more}, "shop.Click") for more in ("", LATER))
    old, new = (protobuf_serializer(registry, topic, kind) for kind in kinds)
    return [(new if "at" in record else old)(record) for record in records]


@pytest.mark.parametrize("serialize", [as_avro, as_protobuf])
def test_a_schema_change_and_twenty_kills_give_the_bits_of_json(broker, registry, tmp_path, serialize):
    records, topic, path, chance = events(8000), broker.create_topic(), tmp_path / "m", random.Random(0)
    values = serialize(registry, topic, records)
    command = ["learn", broker.url(topic), "-c", path, "--schema-registry", registry]
    for kill in range(20):
        write(broker, topic, values[400 * kill : 400 * kill + 400])
        with running(*command, "--checkpoint-every", chance.randint(5, 50)) as learner:
            await_learned(learner, path, 400 * kill + chance.randrange(1, 300))
    assert run_json(*command, "--until-end")["rejected"] == 0
    source = support.write(tmp_path / "a.jsonl", records)
    assert weights(path) == weights(learn(source))
    found = run_json("evaluate", path, broker.url(topic), "--schema-registry", registry)
    assert found["already_learned"] == len(records)
    assert found | {"already_learned": 0, "warning": None} == run_json("evaluate", path, source)


@pytest.mark.parametrize("serialize", [as_avro, as_protobuf, lambda registry, topic, records: messages(records)])
def test_a_backlog_is_decoded_by_several_threads_with_the_bits_of_a_file(
    broker, registry, tmp_path, monkeypatch, serialize
):
    records, topic, adopted, adopt = events(6000), broker.create_topic(), [], Decoder.adopt
    write(broker, topic, serialize(registry, topic, records))
    expected = weights(learn(support.write(tmp_path / "a.jsonl", records)))
    monkeypatch.setattr(merge, "CHUNK_BYTES", 3000)
    monkeypatch.setattr(parallel, "cores", lambda: 4)
    monkeypatch.setattr(Decoder, "adopt", lambda self, *given: adopted.append(1) or adopt(self, *given))
    stream_logreg.learn(broker.url(topic), checkpoint=tmp_path / "m", schema_registry=registry, until_end=True)
    assert weights(tmp_path / "m") == expected
    assert len(adopted) > 50


@pytest.fixture(scope="module")
def mixed(broker, registry):
    """A topic of 300 records in three formats, and two bad ones."""
    records, topic = events(300), broker.create_topic()
    each = [as_avro(registry, topic, records), as_protobuf(registry, topic + "p", records), messages(records)]
    values = [each[n % 3][n] for n in range(300)]
    write(broker, topic, [*values[:100], b"\0\0\1\2\3abc", values[0][:-3], *values[100:]])
    return broker.url(topic)


def test_formats_may_be_mixed_and_an_unknown_id_is_a_reject(registry, mixed):
    model = stream_logreg.learn(mixed, schema_registry=registry, until_end=True)
    assert model.summary["rejects"] == {"unknown schema": 1, "broken syntax": 1}
    assert model.weights == stream_logreg.learn(events(300)).weights
    with pytest.raises(Refusal, match="unknown schema.*--schema-registry or --schema"):
        stream_logreg.learn(mixed, until_end=True)


def test_a_registry_that_is_down_is_waited_for(registry, mixed, tmp_path):
    is_up, path = [], tmp_path / "m"
    with serving(lambda request, _: passed_on(registry, request) if is_up else (503, b"")) as url:
        command = ["learn", mixed, "-c", path, "--schema-registry", url, "--checkpoint-every", "0.1s"]
        for is_mended in (False, True):
            with running(*command) as learner:
                while "Still retrying the schema registry" not in (line := learner.stderr.readline()):
                    assert line
                wait_for(lambda: "waiting for the schema registry" in run("status", path).stdout)
                assert (learned(path), run_json("status", path)["rejected"]) == (0, 0)
                is_up += [True] * is_mended
                await_learned(learner, path, 300 * is_mended)
                learner.terminate()
                assert learner.wait(10) == 0


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("basic.auth.user.info=me:pa:ss", basic("me", "pa:ss")),
        ("schema.registry.basic.auth.user.info=me:pass", basic("me", "pass")),
        ("bearer.auth.token=t0ken", "Bearer t0ken"),
    ],
)
def test_logins_and_tls(broker, registry, mixed, tmp_path, line, header):
    def gate(request, _):
        return passed_on(registry, request) if request.headers["Authorization"] == header else (401, b"{}")

    with serving(gate, broker.key_store) as url:
        lines = [f"schema.registry.url={url}", f"schema.registry.ssl.ca.location={broker.certificate}", line]

        def learn_with(*lines, **options):
            config = support.write(tmp_path / "client.properties", "\n".join(lines))
            return stream_logreg.learn(mixed, kafka_config=config, until_end=True, **options).summary["learned"]

        assert learn_with(*lines) == 300
        with pytest.raises(Refusal, match="not trusted"):
            learn_with(lines[0], line)
        with pytest.raises(Refusal, match="refused the login") as refusal:
            learn_with(*lines[:2], schema_registry=url.replace("//", "//me:hunter2@"))
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("status", [404, 302, 200])
def test_what_is_not_a_registry_rejects_no_record(mixed, status):
    with serving(lambda *_: (status, b"<html>")) as url, pytest.raises(Refusal, match="Check its URL"):
        stream_logreg.learn(mixed, schema_registry=url, until_end=True)


def test_an_import_can_not_leave_the_schemas_folder(mixed, tmp_path):
    reference = {"name": str(tmp_path / "x.proto"), "subject": "s", "version": 1}
    answer = json.dumps({"schemaType": "PROTOBUF", "schema": "message M {}", "references": [reference]}).encode()
    with serving(lambda *_: (200, answer)) as url, pytest.raises(Refusal, match="not a path within it"):
        stream_logreg.learn(mixed, schema_registry=url, until_end=True)
    assert not (tmp_path / "x.proto").exists()


def test_local_schemas(broker, tmp_path):
    records = [{"x": n % 5 / 2, "label": n % 3 == 0} for n in range(300)]
    proto, avsc = (
        'syntax = "proto3"; message M { double x = 1; bool label = 2; }',
        record_of("M", x="double", label="boolean"),
    )
    kind = message_class({"m.proto": proto}, "M")
    for name, text, values in [
        ("m.proto", proto, [kind(**record).SerializeToString() for record in records]),
        ("m.avsc", json.dumps(avsc), [encoded(avsc, record) for record in records]),
    ]:
        url, schema = topic_with(broker, values)[1], support.write(tmp_path / name, text)
        run("learn", url, "-c", path := tmp_path / f"{name}.ckpt", "--schema", schema, "--until-end")
        assert weights(path) == weights(learn(support.write(tmp_path / "a.jsonl", records)))
        assert len(run("predict", path, url, "--schema", schema, "--until-end").stdout.splitlines()) == 301


def test_a_missing_extra_gives_its_install_command(tmp_path):
    (tmp_path / "fastavro.py").write_text("raise ImportError")
    source, paths = support.write(tmp_path / "a.avro", b"Obj\1"), f"{tmp_path}:{support.ROOT}"
    assert (
        "pip install '.[avro]'"
        in run("learn", source, "-c", tmp_path / "m", fails=True, env={"PYTHONPATH": paths}).stderr
    )
