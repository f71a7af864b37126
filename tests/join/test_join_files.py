import json
import logging
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint, write_checkpoint
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.description import Description
from stream_logreg.features.reader import Purpose
from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.pipeline.join import stream as join_stream
from stream_logreg.sources.files import text as text_file
from tests.join.files import OPTIONS, counts, following, join
from tests.join.offline import START, WAIT, closing, joined, traffic
from tests.support import as_jsonl, learn, run, run_json, wait_for, weights, write


def whole(count, **options):
    events, labels = traffic(count, **options)
    last_events, last_labels = closing(events)
    return events + last_events, labels + last_labels


def plain_weights(folder, records):
    return weights(learn(write(folder / "plain.jsonl", records)))


def at(seconds, name, **fields):
    return {"id": name, "at": START + round(1000 * seconds), **fields}


def small(folder, events, labels, **options):
    """With a positive and a negative before them, so that there is a model to save."""
    return join(folder, [at(0, "yes", x=1), at(0, "no", x=2), *events], [at(0, "yes"), *labels], **options)


@pytest.mark.parametrize(
    ("chunk_bytes", "jitter"), [(2 << 20, 0), (2 << 20, WAIT), (150_000, 0), (150_000, 500), (3000, WAIT // 2)]
)
def test_it_equals_an_offline_join_however_the_files_are_cut(tmp_path, monkeypatch, chunk_bytes, jitter):
    events, labels = whole(8000, jitter=jitter)
    records, expected = joined(events, labels)
    plain = plain_weights(tmp_path, records)
    monkeypatch.setattr(text_file, "CHUNK_BYTES", chunk_bytes)
    checkpoint = join(tmp_path, events, labels)
    assert checkpoint.summary()["join"] == expected
    assert all(count for name, count in expected.items() if name != "stragglers")
    assert weights(checkpoint) == plain


def test_every_checkpoint_resumes_to_the_same_model(tmp_path, monkeypatch):
    events, labels = whole(2500, jitter=300)
    events[700:700] = [{"at": START}] * 60
    labels[300:300] = [{"id": "e1", "at": "soon"}] * 60
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 20_000)
    saves = []

    def save(_, checkpoint):
        saves.append(tmp_path / f"{len(saves)}.saved")
        write_checkpoint(saves[-1], checkpoint)

    monkeypatch.setattr(CheckpointWriter, "save", save)
    unbroken = join(tmp_path, events, labels, every=53)
    assert unbroken.rejects == {"missing id": 60, "bad time": 60}
    assert len(saves) > 30
    monkeypatch.setattr(CheckpointWriter, "save", lambda *_: None)
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 70_000)
    for saved in saves:
        saved.replace(tmp_path / "m.ckpt")
        resumed = join(tmp_path, None, None)
        assert (counts(resumed), resumed.rejects) == (counts(unbroken), unbroken.rejects)
        assert weights(resumed) == weights(unbroken)


def test_a_files_last_events_stay_pending_until_the_next_files(tmp_path):
    events, labels = whole(4000)
    records, expected = joined(events, labels)
    cut = sum(label["at"] < events[2000]["at"] for label in labels)
    first = join(tmp_path, events[:2000], labels[:cut])
    assert counts(first)["pending"] == joined(events[:2000], labels[:cut])[1]["pending"] > 100
    second = join(tmp_path, events[2000:], labels[cut:])
    assert second.summary()["join"] == expected
    assert weights(second) == plain_weights(tmp_path, records)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_tables_with_dates(tmp_path, suffix):
    events, labels = traffic(2000)
    for name, records in (("events", events), ("labels", labels)):
        frame = pl.DataFrame(records).with_columns(pl.from_epoch("at", "ms"))
        getattr(frame, f"write_{suffix}")(tmp_path / f"{name}.{suffix}")
    checkpoint = join(tmp_path, None, None, suffix)
    assert weights(checkpoint) == plain_weights(tmp_path, joined(events, labels)[0])


def test_the_wait_includes_both_its_ends(tmp_path):
    events = [at(20, name) for name in "abcd"] + [at(99, "z"), at(99, "z")]
    labels = [at(9.999, "a"), at(10, "b"), at(30, "c"), at(30.001, "d"), at(99, "z")]
    found = counts(small(tmp_path, events, labels))
    assert found == {"matched": 3, "negatives": 3, "late": 1, "unmatched": 1, "pending": 2}


def test_labels_must_pass_the_deadline_since_more_may_tie_with_it(tmp_path):
    assert counts(small(tmp_path, [at(5, "a")], [at(15, "other")]))["pending"] == 1


def test_a_label_field_gives_the_value_and_the_last_word_in_the_wait_counts(tmp_path):
    events = [at(1, "a", label=0), at(1, "b"), at(1, "c")]
    labels = [at(2, "a", label=0), at(2, "b"), at(3, "a", label=1), at(4, "c", label=1), at(3.5, "c", label=0)]
    checkpoint = small(tmp_path, events, [*labels, at(5, "b", label=1), at(12, "b", label=0), at(50, "z")])
    assert counts(checkpoint) == {"matched": 4, "negatives": 1, "duplicate": 3, "late": 1}
    assert checkpoint.model.histogram.sum(axis=1).tolist() == [1, 4]


def test_a_named_label_field_must_be_there(tmp_path):
    with pytest.raises(Refusal, match="no field 'bought'"):
        small(tmp_path, [], [at(50, "z")], label="bought")


def test_an_event_over_a_wait_out_of_order_is_skipped(tmp_path, caplog):
    events = [at(8, "a"), at(16, "b"), at(6, "c"), at(5.999, "d")]
    assert counts(small(tmp_path, events, [at(50, "z")])) == {"matched": 1, "negatives": 4, "stragglers": 1}
    assert "events.jsonl line 6" in caplog.text


def test_a_label_behind_one_that_is_past_its_deadline_is_late(tmp_path, caplog):
    labels = [*(at(second, "x") for second in range(1, 13)), at(3, "a"), at(50, "z")]
    assert counts(small(tmp_path, [at(1, "a")], labels))["late"] == 1
    assert "Labels are out of time order" in caplog.text


def test_one_wrong_timestamp_moves_no_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 3000)
    events, labels = whole(2000)
    expected = joined(events, labels)[1]
    events.insert(900, at(1e6, "odd"))
    labels.insert(200, at(1e6, "odder"))
    assert join(tmp_path, events, labels).summary()["join"] == expected | {
        "stragglers": 1,
        "unmatched": expected["unmatched"] + 1,
    }


def test_a_full_buffer_changes_no_label(tmp_path, monkeypatch):
    events, labels = whole(3000)
    records, expected = joined(events[:-2], labels)
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 3000)
    monkeypatch.setattr(join_stream, "MOST_EVENT_BYTES", 20_000)
    stopped = join(tmp_path, events[:-2], labels[:400])
    assert 0 < counts(stopped)["pending"] < 150
    finished = join(tmp_path, None, labels)
    assert counts(finished)["matched"] == expected["matched"]
    assert weights(finished) == plain_weights(tmp_path, records)


def test_too_many_labels_stop_the_run_and_lose_nothing(tmp_path, monkeypatch):
    events, labels = whole(3000)
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 1000)
    with monkeypatch.context() as patch, pytest.raises(Refusal, match="shorter --wait"):
        patch.setattr(join_stream, "MOST_LABELS", 50)
        join(tmp_path, events, labels)
    assert join(tmp_path, None, None).summary()["join"] == joined(events, labels)[1]


def test_a_flood_of_labels_for_one_id(tmp_path):
    found = counts(small(tmp_path, [at(1, "a")], [at(2, "a")] * 5000 + [at(50, "z")]))
    assert found == {"matched": 2, "negatives": 1, "duplicate": 4999}


def test_followed_files_wait_for_a_stalled_feed_and_end_like_a_replay(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    events, labels = whole(6000)
    records, expected = joined(events, labels)
    write(tmp_path / "events.jsonl", events)
    path = write(tmp_path / "labels.jsonl", labels[:300])
    with following(tmp_path) as report:
        wait_for(lambda: "stalled" in json.dumps(report()["sources"]))
        wait_for(lambda: report()["learned"] == len(joined(events, labels[:300])[0]))
        with path.open("a") as file:
            file.write(as_jsonl(labels[300:]))
        wait_for(lambda: report()["join"] == expected)
    assert "has stalled" in caplog.text
    assert weights(tmp_path / "m.ckpt") == plain_weights(tmp_path, records)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"shuffle": True}, "--shuffle"),
        ({"passes": 2}, "--passes"),
        ({"full_batch": True, "alpha": 0.1}, "--full-batch"),
        ({"wait": None}, "--wait"),
        ({"join_on": None}, "--join-on"),
        ({"time": None}, "--time"),
        ({"join_on": "key"}, "missing id"),
        ({"time": "site"}, "bad time"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, options, named):
    with pytest.raises(Refusal, match=named):
        join(tmp_path, *traffic(1500), **options)


def test_the_command_line(tmp_path):
    events, labels = whole(2000)
    source, late, path = write(tmp_path / "e.jsonl", events), write(tmp_path / "l.jsonl", labels), tmp_path / "m.ckpt"
    assert "needs --labels" in run("learn", source, "-c", path, "--join-on", "id", fails=True).stderr
    options = ["--labels", late, "--join-on", "id", "--wait", "10s", "--time", "at"]
    assert run_json("learn", source, "-c", path, *options)["join"] == joined(events, labels)[1]
    assert "--labels" in run("learn", source, "-c", path, fails=True).stderr
    assert run_json("learn", source, "-c", path, "--labels", late)["join"] == run_json("status", path)["join"]
    assert read_checkpoint(path).model.learned == len(joined(events, labels)[0])


def read_times(values):
    chunk = Chunk.of([json.dumps({"at": value}).encode() for value in values], "times", JsonLines())
    (batch,) = Decoder(Checkpoint.new(OPTIONS).settings, Description(), Purpose(joined=True)).decode(chunk)
    return batch.records["time"].tolist()


def test_times_agree_with_python():
    random = np.random.default_rng(0)
    for milliseconds in random.integers(2e11, 5e12, 300).tolist():
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=milliseconds)
        local = moment.astimezone(timezone(timedelta(minutes=15 * int(random.integers(-48, 56)))))
        spellings = [local.isoformat(), local.strftime("%Y-%m-%d %H:%M:%S.%f %z"), f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}"]
        spellings += [milliseconds / 1000, milliseconds, str(milliseconds), milliseconds * 1000, milliseconds * 10**6]
        assert set(read_times(spellings)) == {milliseconds}
    assert read_times(["1970-01-02", "1970-01-01 01:01", "1970-01-01T03:00+02"]) == [86_400_000, 3_660_000, 3_600_000]


def test_bad_times():
    bad = ["", None, "soon", -5, 1e30, "12:30", "2026-02-29", "2026-13-01", "2026-01-01T25:00", "2026-01-01T10:00 IST"]
    assert set(read_times(bad)) == {-1}
