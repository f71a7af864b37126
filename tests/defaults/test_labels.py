"""Labels and orders of records that would give a wrong model under the default settings."""

import numpy as np
import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.jobs.evaluate import evaluate
from stream_logreg.settings import RunOptions
from tests.support import learn, learned, run, write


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


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_field_that_vanishes_does_not_end_as_negatives(tmp_path, is_resumed):
    good = write(tmp_path / "a.jsonl", [{"x": x, "status": "bad" if y else "ok"} for x, y in outcomes(5000)])
    lacking = write(tmp_path / "b.jsonl", [{"x": x} for x, _ in outcomes(5000, 1)])
    options = {"checkpoint": tmp_path / "m", "positive_when": ["status=bad"]}
    if is_resumed:
        learn(good, **options)
    with pytest.raises(Refusal, match=r"last 5,0\d\d records .*'status'"):
        learn(good, lacking, **options)
    assert learned(tmp_path / "m") == 5000 * is_resumed
    recent = learn(good, lacking, where=["status!="], **options).summary()["recent"]
    assert recent["predicted_rate"] == pytest.approx(0.35, abs=0.04)


def test_a_stop_advises_a_command_that_can_be_pasted(tmp_path):
    records = [{"x": x, "label": "Yes." if y and n > 500 else int(y)} for n, (x, y) in enumerate(outcomes(6000))]
    write(tmp_path / "a b.csv", records)
    assert "seek m.ckpt 'a b.csv' --to" in run("learn", "a b.csv", "-c", "m.ckpt", cwd=tmp_path, fails=True).stderr
