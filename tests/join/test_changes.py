"""Changes to a checkpoint while events wait in it."""

import pytest

import stream_logreg
from stream_logreg import Refusal
from stream_logreg.jobs.recover import rollback
from tests.support import clicks, run, write

EVENTS = [row | {"id": n, "at": 1e9 + n, "label": None} for n, row in enumerate(clicks(600))]
LABELS = [{"id": n if n % 3 == 0 else -1, "at": 1e9 + n} for n in range(600)]
OPTIONS = {"join_on": "id", "time": "at", "wait": "20s"}


def join(folder, events, labels, **options):
    sources = write(folder / "events.jsonl", events), write(folder / "labels.jsonl", labels)
    return stream_logreg.learn(sources[0], folder / "m", labels=sources[1], **OPTIONS, **options)


def test_the_advice_about_an_edited_label_file_works(tmp_path):
    join(tmp_path, EVENTS[:300], LABELS[:300])
    edited = LABELS[:200] + [label | {"note": 1} for label in LABELS[200:]]
    with pytest.raises(Refusal, match=r"seek CHECKPOINT \S*labels.jsonl"):
        join(tmp_path, EVENTS, edited)
    assert "after line 300" in run("seek", tmp_path / "m", tmp_path / "labels.jsonl", "--to", 301).stdout
    counts = join(tmp_path, EVENTS, edited).summary["join"]
    assert counts["matched"] + counts["negatives"] + counts["skipped"] + counts["pending"] == 600
    assert counts["matched"] == pytest.approx(counts["negatives"] / 2, abs=2) and counts["matched"] > 180


@pytest.mark.parametrize("is_new", [False, True])
def test_events_whose_labels_are_skipped_do_not_become_negatives(tmp_path, is_new):
    join(tmp_path, EVENTS[:300], LABELS[:300])
    name, labels = ("later.jsonl", LABELS[300:]) if is_new else ("labels.jsonl", LABELS)
    run("seek", tmp_path / "m", write(tmp_path / name, labels), "--to", len(labels) - 99)
    model = stream_logreg.learn(write(tmp_path / "events.jsonl", EVENTS), tmp_path / "m", labels=tmp_path / name)
    counts = model.summary["join"]
    assert counts["skipped"] > 200 and counts["matched"] == pytest.approx(counts["negatives"] / 2, abs=2)


def test_waiting_events_do_not_bring_an_ignored_field_back(tmp_path):
    options = {"bins": True, "cross": ["site,device", "age,price", "device,price"]}
    assert join(tmp_path, EVENTS[:300], LABELS[:50], **options).summary["join"]["pending"] > 250
    names = set(join(tmp_path, EVENTS, LABELS, ignore=["site", "age"]).weights)
    (tmp_path / "m").unlink()
    assert names == set(join(tmp_path, EVENTS, LABELS, ignore=["site", "age"], **options).weights)


def test_waiting_events_keep_their_later_fields_through_a_rollback(tmp_path):
    events = EVENTS[:280] + [event | {"late": "x"} for event in EVENTS[280:300]] + EVENTS[300:]
    join(tmp_path, events[:200], LABELS[:200])
    join(tmp_path, events[:300], LABELS[:280])
    rollback(tmp_path / "m", skip=True)
    assert "late=x" in join(tmp_path, events, LABELS).weights


def test_an_id_that_has_become_a_float_still_finds_its_label(tmp_path):
    events = [event | {"id": 1e10 + event["id"]} for event in EVENTS]
    labels = [label | {"id": 10**10 + label["id"]} for label in LABELS]
    assert join(tmp_path, events, labels).summary["join"]["matched"] > 180
