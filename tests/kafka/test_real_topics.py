"""Keys and headers, several topics, and one topic as both sides of a join."""

import json
import random

import pytest

import stream_logreg
from stream_logreg import Refusal
from stream_logreg.checkpoint.file import read_checkpoint
from tests.join.truth import START, accounted, clicked_events, false_negatives
from tests.kafka.commands import await_learned, fill_topic, running
from tests.support import clicks, learn, run, run_json, weights, write


def topic_of(broker, messages, partitions=1):
    fill_topic(broker, topic := broker.create_topic(partitions=partitions), messages, partitions)
    return broker.url(topic)


def test_the_key_and_headers_are_fields_when_they_are_named(broker, tmp_path):
    records, messages = clicks(900), []
    for n, record in enumerate(records):
        headers = [("type", b"x"), ("type", b"click" if n % 3 else b"ping"), ("none", None), ("os", record["device"])]
        key = [b"u1", b'"u2"', (3).to_bytes(8), b"\xff\0"][n % 4]
        messages.append({"price": record["price"], "@key": key, "@headers": [*headers, ("won", str(record["label"]))]})
    url, options = (
        topic_of(broker, messages),
        {"until_end": True, "label": "@headers.won", "where": "@headers.type=click"},
    )
    assert list(stream_logreg.learn(url, **options).weights) == ["price"]
    stream_logreg.learn(url, tmp_path / "m", category=["@headers.os", "@key"], **options)
    keys = ["u1", "u2", "3", "/wA="]
    plain = [
        {"price": r["price"], "@headers.os": r["device"], "@key": keys[n % 4], "label": r["label"]}
        for n, r in enumerate(records)
        if n % 3
    ]
    assert weights(tmp_path / "m") == pytest.approx(
        weights(learn(write(tmp_path / "a.jsonl", plain), category=["@headers.os", "@key"]))
    )
    rows = run("predict", tmp_path / "m", url, "--until-end", "--id", "@headers.type").stdout.splitlines()
    assert [row.split(",")[0] for row in rows[:3]] == ["'@headers.type", "ping", "click"]


def test_several_topics_are_merged_by_time_and_each_record_counts_once(broker, tmp_path):
    records, chance = clicks(60_000), random.Random(0)
    timed = [record | {"@time": START + n} for n, record in enumerate(records)]
    urls = [
        topic_of(broker, [record for record in timed if record["label"] == label], 1 + 2 * label) for label in (0, 1)
    ]
    for kill in range(4):
        with running("learn", *urls, "-c", tmp_path / "m", "--checkpoint-every", chance.randint(300, 900)) as learner:
            await_learned(learner, tmp_path / "m", 10_000 * kill + 1)
    both = urls[0] + "," + urls[1].rpartition("/")[2]
    assert run_json("learn", both, "-c", tmp_path / "m", "--until-end")["learned"] == len(records)
    assert weights(tmp_path / "m") == weights(learn(write(tmp_path / "a.jsonl", records)))


def test_a_reject_names_its_own_topic_and_a_topic_can_be_added(broker, tmp_path):
    first, second = topic_of(broker, clicks(100)), topic_of(broker, [*clicks(51), {"label": "?"}], 2)
    run("learn", first, "-c", tmp_path / "m", "--until-end")
    said = run("learn", first, second, "-c", tmp_path / "m", "--until-end").stderr
    assert f"Rejected {second} partition 1 offset 25" in said and "151 in all" in said
    assert json.loads((tmp_path / "m.rejects.jsonl").read_text())["source"] == second
    with pytest.raises(Refusal, match="same name"):
        stream_logreg.learn([first, first], until_end=True)


EVENTS, CLICKS = clicked_events(3000, 600, longest_delay=9)
CLICKS = [*CLICKS, {"id": "end", "at": START + 900_000}]


def test_a_join_of_several_topics_on_the_key_is_learned_and_evaluated(broker, tmp_path):
    messages = [{"truth": event["truth"], "@key": event["id"], "@time": event["at"]} for event in EVENTS]
    urls = [topic_of(broker, messages[half::2], 2 + half) for half in (0, 1)]
    labels = topic_of(broker, [{"id": n, "of": click["id"], "@time": click["at"]} for n, click in enumerate(CLICKS)])
    model = stream_logreg.learn(urls, tmp_path / "m", labels=labels, join_on="@key=of", wait="10s", until_end=True)
    assert model.summary["learned"] == 3000 and model.summary["join"]["matched"] == len(CLICKS) - 2
    found = run_json("evaluate", tmp_path / "m", urls[0], "--labels", labels)
    assert (found["records"], found["auc"]) == (1500, 1)
    assert found["confusion"]["true_positive"] == sum(event["truth"] == "yes" for event in EVENTS[::2])


def test_one_topic_has_both_the_events_and_their_labels(broker, tmp_path):
    messages = [event | {"type": "view"} for event in EVENTS] + [click | {"type": "click"} for click in CLICKS]
    messages += [event | {"type": "scroll", "at": event["at"] + 5} for event in EVENTS[::2]]
    url = topic_of(broker, sorted(messages, key=lambda message: message["at"]))
    command = ["learn", url, "-c", tmp_path / "m", "--labels", url, "--join-on", "id", "--time", "at", "--wait", "10s"]
    assert "--labels-where" in run(*command, fails=True).stderr
    command += ["--where", "type=view", "--labels-where", "type=click"]
    with running(*command, "--checkpoint-every", 100) as learner:
        await_learned(learner, tmp_path / "m", 500)
    run(*command, "--until-end")
    found = read_checkpoint(tmp_path / "m")
    assert (accounted(found), found.model.learned, false_negatives(found)) == (3000, 3000, 0)
    assert found.summary()["join"]["matched"] == len(CLICKS) - 2
