"""Which field of a label record is its value."""

import polars as pl
import pytest

from stream_logreg.errors import Refusal
from tests.join.files import counts, join
from tests.join.truth import START, clicked_events
from tests.support import learn, write

EVENTS, CLICKS = clicked_events(2000, 600, longest_delay=9)
POSITIVES = len(CLICKS) - 1
END = {"id": "end", "at": START + 700_000}


def reviews(name, yes, no):
    values = [{"id": event["id"], "at": event["at"], name: yes if event["truth"] == "yes" else no} for event in EVENTS]
    return [*values, END | {name: no}]


def positives(checkpoint):
    return checkpoint.model.histogram.sum(axis=1)[1]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize(("name", "yes", "no"), [("fraud", True, False), ("won", 1, 0), ("status", "bad", "fine")])
def test_a_field_that_looks_like_the_label_is_a_question(tmp_path, suffix, name, yes, no):
    for side, records in (("events", EVENTS), ("labels", reviews(name, yes, no))):
        getattr(pl.DataFrame(records), f"write_{suffix.replace('jsonl', 'ndjson')}")(tmp_path / f"{side}.{suffix}")
    with pytest.raises(Refusal, match=f"(?s)Is '{name}' the label.*--label {name}.*--ignore {name}"):
        join(tmp_path, None, None, suffix)
    assert positives(join(tmp_path, None, None, suffix, label=name, positive=[str(yes)])) == POSITIVES


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_the_answer_may_be_that_it_is_not(tmp_path, suffix):
    clicks = [click | {"mobile": n % 2 == 0} for n, click in enumerate([*CLICKS, END])]
    assert positives(join(tmp_path, EVENTS, clicks, suffix, ignore=["mobile"])) == POSITIVES
    with pytest.raises(Refusal, match="no field 'truht'"):
        join(tmp_path, [*EVENTS, END | {"truth": "no"}], None, suffix, ignore=["truht"])


def test_an_ignored_name_covers_what_it_would_among_the_events(tmp_path):
    clicks = [click | {"Items": [{"new": n % 2 == 0}] * 2} for n, click in enumerate([*CLICKS, END])]
    assert positives(join(tmp_path, EVENTS, clicks, ignore=["items[].new"])) == POSITIVES


@pytest.mark.parametrize(("positive", "words"), [([], "1, true, yes, y or absent"), (["won"], "won or absent")])
def test_the_target_names_the_values_that_count(tmp_path, positive, words):
    assert join(tmp_path, EVENTS, [*CLICKS, END], positive=positive).target().endswith(f"label is {words}")


def test_other_fields_raise_no_question(tmp_path):
    clicks = [click | {"slot": n % 5, "clicked": True, "page": f"p{n % 2}"} for n, click in enumerate([*CLICKS, END])]
    assert positives(join(tmp_path, EVENTS, clicks)) == POSITIVES


@pytest.mark.parametrize("again", [{}, {"label": "fraud"}])
@pytest.mark.parametrize("labels", [[*CLICKS, END], reviews("fraud", "yes", "no")], ids=["clicks", "reviews"])
def test_a_join_goes_on_from_a_labelled_backfill(tmp_path, labels, again):
    past = [event | {"id": f"old{n}", "fraud": event["truth"]} for n, event in enumerate(EVENTS)]
    learn(write(tmp_path / "past.csv", past), checkpoint=tmp_path / "m.ckpt", label="fraud", shuffle=True)
    for count in (1000, 2000):
        found = join(tmp_path, EVENTS[:count], labels, **again, shuffle=None)
    assert (positives(found), found.model.learned, found.rejected) == (2 * POSITIVES, 4000, 0)


def test_a_named_field_stays_needed_when_it_is_remembered(tmp_path):
    labels = reviews("fraud", True, False)
    join(tmp_path, EVENTS[:1000], labels[:1000], label="fraud")
    found = join(tmp_path, EVENTS, [*labels[:1000], {"id": "e1000", "at": labels[1000]["at"]}, *labels[1001:]])
    assert found.rejects == {"missing label": 1} and counts(found)["negatives"] == 1


def test_the_two_sources_may_name_the_id_and_the_time_differently(tmp_path):
    labels = [{"id": f"cb{n}", "of": click["id"], "when": click["at"]} for n, click in enumerate([*CLICKS, END])]
    assert positives(join(tmp_path, EVENTS, labels, join_on="id=of", time="at=when")) == POSITIVES


def test_a_field_that_vanishes_from_the_labels_is_not_to_be_mended_by_a_shuffle(tmp_path):
    labels = reviews("status", "bad", "fine")[:1000] + reviews("state", "bad", "fine")[1000:]
    with pytest.raises(Refusal, match="(?s)'status' vanishes.*--labels-where") as refusal:
        join(tmp_path, EVENTS, labels, positive_when=["status=bad"])
    assert "--shuffle" not in str(refusal.value)


def test_events_that_are_sorted_by_label_are_not_told_to_shuffle_the_join(tmp_path):
    labels = [{"id": each["id"], "at": each["at"], "label": number < 1000} for number, each in enumerate(EVENTS)]
    with pytest.raises(Refusal, match=r"sorted by label.*\nSave its labelled records as a file"):
        join(tmp_path, EVENTS, [*labels, END | {"label": False}])
