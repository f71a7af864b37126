"""Labels and orders of records that would give a wrong model under the default settings."""

import numpy as np
import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.jobs.evaluate import evaluate
from stream_logreg.settings import RunOptions
from tests.support import as_jsonl, learn, learned, run, weights, write


def outcomes(count, seed=0):
    random = np.random.default_rng(seed)
    xs = random.normal(size=count).round(3)
    return zip(xs.tolist(), (random.logistic(size=count) < 2 * xs - 1).tolist(), strict=True)


def customers(seed=0):
    return [{"x": x, "churn": int(y), "upsell": int(not y)} for x, y in outcomes(500, seed)]


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize(
    "options", [{"label": "upsell"}, {"label": "upsell", "ignore": ["churn"]}, {"positive_when": ["upsell=1"]}]
)
def test_a_model_is_not_relabelled_as_another_outcome(tmp_path, options, is_new, kind):
    first, path = write(tmp_path / f"a.{kind}", customers()), tmp_path / "m"
    learn(first, checkpoint=path, label="churn", ignore=["upsell"])
    before = path.read_bytes()
    with pytest.raises(Refusal, match="predicts whether churn is"):
        learn(write(tmp_path / f"b.{kind}", customers(1)) if is_new else first, checkpoint=path, **options)
    assert path.read_bytes() == before


def test_another_positive_needs_new_records(tmp_path):
    learn(source := write(tmp_path / "a.csv", customers()), checkpoint=tmp_path / "m", label="churn", only=["x"])
    with pytest.raises(Refusal, match="no new records"):
        learn(source, checkpoint=tmp_path / "m", positive=["0"])


def test_a_renamed_label_goes_on(tmp_path):
    learn(write(tmp_path / "a.csv", customers()), checkpoint=tmp_path / "m", label="churn", ignore=["upsell"])
    renamed = write(tmp_path / "b.csv", [{"x": x, "left": int(y)} for x, y in outcomes(500, 1)])
    for _ in range(2):
        learn(renamed, checkpoint=tmp_path / "m", label="left")
    saved = read_checkpoint(tmp_path / "m")
    assert (saved.model.learned, saved.settings.label, saved.label_change) == (1000, "left", None)


def payments(count, pending_every):
    return [
        {"x": x, "status": "pending" if n % pending_every == 0 else "chargeback" if y else "paid"}
        for n, (x, y) in enumerate(outcomes(count))
    ]


@pytest.mark.parametrize(("count", "pending_every"), [(6000, 2), (6000, 3), (40, 4)])
def test_the_first_record_does_not_choose_between_two_common_negatives(tmp_path, count, pending_every):
    source, options = write(tmp_path / "a.jsonl", payments(count, pending_every)), {"positive": ["chargeback"]}
    with pytest.raises(Refusal, match="(?s)'paid'.*--negative"):
        learn(source, checkpoint=tmp_path / "m", label="status", **options)
    assert not learned(tmp_path / "m")
    found = learn(source, label="status", negative=["paid"], where=["status!=pending"], **options)
    assert (found.model.learned, found.rejected) == (count - count // pending_every, 0)


def test_a_rare_third_value_is_only_rejected(tmp_path):
    records = payments(6000, 100)[1:]
    found = learn(write(tmp_path / "a.jsonl", records), label="status", positive=["chargeback"])
    assert (found.model.learned, found.rejected) == (5940, 59)


def people(count, seed, digits):
    random = np.random.default_rng(seed)
    ages = random.uniform(18, 80, count).round(digits)
    labels = random.logistic(size=count) < (ages - 50) / 10
    return [{"age": age, "z": random.random(), "label": int(y)} for age, y in zip(ages.tolist(), labels, strict=True)]


@pytest.mark.parametrize(("digits", "reverse"), [(2, False), (0, False), (9, True)])
def test_a_file_sorted_by_a_number_that_matters_is_refused_until_shuffled(tmp_path, digits, reverse):
    source = write(tmp_path / "a.csv", sorted(people(10_000, 0, digits), key=lambda r: r["age"], reverse=reverse))
    with pytest.raises(Refusal, match="(?s)sorted by 'age'.*--shuffle"):
        learn(source, checkpoint=tmp_path / "m")
    assert not learned(tmp_path / "m")
    learn(source, checkpoint=tmp_path / "m", shuffle=True)
    assert (
        evaluate(tmp_path / "m", str(write(tmp_path / "b.csv", people(3000, 1, digits))), {}, RunOptions())["auc"]
        > 0.84
    )


@pytest.mark.parametrize(("name", "step"), [("visit", 1), ("elapsed", 0.37)])
def test_drift_along_a_counter_or_a_clock_is_learned(tmp_path, name, step):
    drifting = sorted(people(10_000, 0, 2), key=lambda record: record["age"])
    records = [{name: n * step, "z": each["z"], "label": each["label"]} for n, each in enumerate(drifting)]
    assert learn(write(tmp_path / "a.csv", records)).model.learned == 10_000


def statuses(count, seed=0, name="status", negative="ok", positive="bad"):
    return [{"x": x, name: positive if y else negative} for x, y in outcomes(count, seed)]


BAD = {"positive_when": ["status=bad"]}


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_a_field_that_vanishes_does_not_end_as_negatives(tmp_path, is_resumed, kind):
    good = write(tmp_path / f"a.{kind}", statuses(5000))
    lacking = write(tmp_path / f"b.{kind}", [{"x": x, "z": 1} for x, _ in outcomes(500, 1)])
    options = {"checkpoint": tmp_path / "m"} | BAD
    if is_resumed:
        learn(good, **options)
    with pytest.raises(Refusal, match=rf"'status' vanishes at \S*b.{kind} line [12]\b"):
        learn(good, lacking, **options)
    assert learned(tmp_path / "m") == 5000
    found = learn(good, lacking, where=["status!="], **options)
    assert (found.model.learned, found.filtered) == (5000, 500)


@pytest.mark.parametrize("negative", ["ok", None])
@pytest.mark.parametrize(("before", "after", "back"), [(2000, 2000, 0), (30_000, 600, 5000), (300, 300, 0)])
def test_a_renamed_field_stops_the_run_at_its_line_and_nothing_is_lost(tmp_path, before, after, back, negative):
    parts = statuses(before, 0, "status", negative), statuses(after, 1, "state", negative), statuses(back, 2)
    parts[0][-1]["status"] = "bad"
    source, path = write(tmp_path / "a.jsonl", [record for part in parts for record in part]), tmp_path / "m"
    with pytest.raises(Refusal, match=f"line {before + 1}, where 'state' begins"):
        learn(source, checkpoint=path, **BAD)
    assert learned(path) == before
    if not back:
        whole = learn(write(tmp_path / "b.jsonl", parts[0] + statuses(after, 1, "status", negative)), **BAD)
        assert weights(learn(source, checkpoint=path, positive_when=["state=bad"])) == weights(whole)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(("name", "what"), [("status", "vanishes"), ("state", "only begins")])
def test_either_name_of_a_renamed_field_is_refused(tmp_path, name, what, shuffle):
    source = write(tmp_path / "a.jsonl", statuses(1000) + statuses(1000, 1, "state"))
    with pytest.raises(Refusal, match=rf"'{name}' {what} at \S* line 1001, .* renamed"):
        learn(source, checkpoint=tmp_path / "m", positive_when=[f"{name}=bad"], shuffle=shuffle)
    assert learned(tmp_path / "m") == 1000 * (name == "status" and not shuffle)


def test_a_pipe_stops_where_the_field_is_renamed(tmp_path):
    text = as_jsonl(statuses(3000) + statuses(3000, 1, "state"))
    result = run("learn", "-", "-c", tmp_path / "m", "--positive-when", "status=bad", input=text, fails=True)
    assert "'status' vanishes at stdin line 3001" in result.stderr and learned(tmp_path / "m") == 3000


@pytest.mark.parametrize("share", [0.002, 0.2, 0.95])
def test_records_that_lack_the_field_here_and_there_are_negatives(tmp_path, share):
    has = np.random.default_rng(1).random(60_000) < share
    records = [record if own else {"x": record["x"]} for record, own in zip(statuses(60_000), has, strict=True)]
    labelled = [{"x": record["x"], "label": int(record.get("status") == "bad")} for record in records]
    found = learn(write(tmp_path / "a.jsonl", records), **BAD)
    assert weights(found) == weights(learn(write(tmp_path / "b.jsonl", labelled)))


def test_true_negatives_at_the_end_may_be_shuffled_in(tmp_path):
    source = write(tmp_path / "a.jsonl", statuses(1000) + [{"x": x} for x, _ in outcomes(1000, 1)])
    assert learn(source, shuffle=True, **BAD).model.learned == 2000


def test_a_positive_value_that_vanishes_does_not_end_as_negatives(tmp_path):
    source = write(tmp_path / "a.jsonl", statuses(50_000) + statuses(5000, 1, positive="fraud"))
    with pytest.raises(Refusal, match=r"last 5,0\d\d records .*'status'"):
        learn(source, checkpoint=tmp_path / "m", **BAD)


def test_a_stop_advises_a_command_that_can_be_pasted(tmp_path):
    records = [{"x": x, "label": "Yes." if y and n > 500 else int(y)} for n, (x, y) in enumerate(outcomes(6000))]
    write(tmp_path / "a b.csv", records)
    assert "seek m.ckpt 'a b.csv' --to" in run("learn", "a b.csv", "-c", "m.ckpt", cwd=tmp_path, fails=True).stderr
