"""What the default rule makes of raw values."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import stream_logreg
from stream_logreg.model.effects import curve_of
from stream_logreg.model.names import names_of
from stream_logreg.river import LogisticRegression
from tests.memory import InMemory
from tests.support import learn, weights, write


def labelled(z, seed=1, **columns):
    labels = np.random.default_rng(seed).logistic(size=len(z)) < z
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), labels.tolist(), strict=True)
    return [
        {name: value for name, value in zip([*columns, "label"], row, strict=True) if value is not None} for row in rows
    ]


def excess_loss(records, z, **options):
    """Over the true model's, in the second half."""
    signs, half = np.array([1 - 2 * record["label"] for record in records]), len(records) // 2
    return (np.logaddexp(0, signs * InMemory(**options).learn(records)) - np.logaddexp(0, signs * z))[half:].mean()


def raw_events(count):
    random = np.random.default_rng(0)
    age, store = random.uniform(18, 80, count).round(1), random.integers(100, 140, count)
    income = np.where(random.random(count) < 0.3, None, random.lognormal(10, 1, count).round(2))
    columns = {"row": np.arange(count), "request": [f"r{n:x}z" for n in random.permutation(count)]}
    z = 1 - ((age - 50) / 20) ** 2 + np.sin(store * 12.99) + np.equal(income, None)
    return labelled(z, age=age, store=store, income=income, **columns), z


def test_curves_codes_and_absences_are_learned():
    records, z = raw_events(20_000)
    assert excess_loss(records, z) < 0.006
    assert excess_loss(records, z, plain=True) > 0.08


def test_a_narrow_range_far_from_zero_has_a_curve():
    pressure = np.random.default_rng(0).normal(1015, 7, 10_000).round(1)
    z = abs(pressure - 1015) / 4 - 1.5
    assert excess_loss(labelled(z, pressure=pressure), z) < 0.006


def test_quotes_and_a_missing_first_value_change_nothing():
    records, _ = raw_events(2000)
    quoted = [{name: str(value) for name, value in record.items()} for record in records]
    first = {"store": 100, "label": 1}
    found = stream_logreg.learn([first | {"age": "n/a"}, *quoted]).weights
    assert found == stream_logreg.learn([first, *records]).weights and "age" in found


@pytest.mark.parametrize("options", [{}, {"plain": True}, {"alpha": 0.05, "scale": "zscore"}])
def test_numbers_among_codes_get_no_slope(options):
    codes = [*(f"{n}.8" for n in range(250, 280)), "V27", "V45", "V58", "E88"]
    chosen = np.random.default_rng(0).integers(len(codes), size=5000)
    model = stream_logreg.learn(labelled(2.0 * (chosen == 0) - 1, diagnosis=np.take(codes, chosen)), **options)
    assert not model.summary["rejected"] and "diagnosis" not in model.weights
    assert max(model.weights, key=model.weights.get) == "diagnosis=250.8"
    assert model.predict_proba(np.array([[250.8]]))[0] == model.predict_proba({"diagnosis": "250.8"})


def test_a_word_for_unknown_leaves_a_number_its_slope():
    x = np.random.default_rng(0).normal(size=10_000).round(3)
    records = labelled(np.where(x > 1, -2, x), x=[value if value <= 1 else "unknown" for value in x.astype(object)])
    model = stream_logreg.learn(records)
    assert model.weights["x"] == pytest.approx(1, rel=0.15)
    assert model.log_odds({"x": "unknown"}) == pytest.approx(-2, abs=0.3)


def test_unique_ids_do_not_fill_the_model_but_are_taken_up_if_they_recur():
    random, model = np.random.default_rng(0), InMemory()
    model.learn(labelled(np.zeros(60_000), user=[f"u{n}" for n in range(60_000)]))
    assert model.checkpoint.model.size < 2500
    users = random.integers(20_000, size=140_000)
    model.learn(labelled(np.sin(users * 12.99), user=[f"v{n}" for n in users]))
    assert model.checkpoint.model.size > 15_000


@pytest.mark.parametrize("jitter", [0, 50])
def test_a_counter_has_no_slope_to_run_away_with(jitter):
    random = np.random.default_rng(0)
    x, counter = random.normal(size=8000), 10**6 + np.arange(8000) + jitter * random.normal(size=8000)
    model = stream_logreg.learn(labelled(x - 1 + np.linspace(0, 0.5, 8000), x=x, counter=counter))
    assert model.weights["counter"] == 0
    assert model.predict_proba({"x": 0, "counter": 5e6}) == model.predict_proba({"x": 0, "counter": -5e6})


def test_a_new_or_absent_value_scores_as_a_typical_one():
    random = np.random.default_rng(0)
    x, plan = random.normal(size=20_000), random.choice(["a", "b", "c"], 20_000)
    model = stream_logreg.learn(labelled(x - 2.5, x=x, plan=plan, store=random.integers(5, size=20_000)))
    usual = np.mean([model.log_odds({"x": 0.3, "plan": plan, "store": store}) for plan in "abc" for store in range(5)])
    assert model.log_odds([{"x": 0.3, "plan": "new"}, {"x": 0.3}]) == pytest.approx([usual] * 2, abs=0.03)
    assert all(abs(model.weights[f"plan={each}"]) < 0.1 for each in "abc") and next(iter(model.weights)) == "x"


def test_a_straight_number_sheds_its_curve_and_a_bent_one_keeps_it():
    straight, bent = np.random.default_rng(0).normal(size=(2, 70_000))
    model = InMemory()
    model.learn(labelled(straight + bent**2 / 2 - 1, straight=straight, bent=bent))
    names = names_of(model.checkpoint.model, np.arange(model.checkpoint.model.size))
    assert {name.split()[0] for name in names if " near " in name} == {"bent"}
    assert weights(model.checkpoint)["straight"] == pytest.approx(1, rel=0.05)


def test_the_curve_that_is_shown_is_the_one_that_scores():
    random, model = np.random.default_rng(0), InMemory()
    x = (20 * random.normal(size=3000)).round()
    model.learn(labelled(abs(x) / 15 - 1, x=x))
    values = np.r_[random.normal(0, 40, 200), -3:4, 1e9]
    shown, scored = (
        curve_of(model.checkpoint.model, 1, values),
        model.score([{"x": v, "label": 1} for v in values.tolist()]),
    )
    assert shown - shown[0] == pytest.approx(scored - scored[0], abs=1e-9)


def test_reviews_do_not_depend_on_batches_or_resuming(tmp_path):
    records, _ = raw_events(9000)
    whole, pieces, adapter = InMemory(), InMemory(), LogisticRegression()
    assert np.array_equal(whole.learn(records), pieces.learn(records, at_once=37))
    for record in records:
        adapter.learn_one({name: value for name, value in record.items() if name != "label"}, record["label"])
    for count in (50, 64, 1000, 4096, 9000):
        resumed = learn(write(tmp_path / "a.jsonl", records[:count]), checkpoint=tmp_path / "m")
    assert weights(resumed) == weights(whole.checkpoint) == adapter.weights | {"": adapter.intercept}


def test_arrays_frames_and_sparse_matrices_score_as_dicts_do(tmp_path):
    random = np.random.default_rng(0)
    X = random.integers(-3, 4, (3000, 3)) * (random.random((3000, 3)) < 0.7) * [1, 1.5, 100]
    y = random.logistic(size=3000) < abs(X[:, 0]) - 1
    dump_svmlight_file(X, y, str(tmp_path / "a.libsvm"), zero_based=False)
    model = stream_logreg.learn(tmp_path / "a.libsvm")
    expected = model.log_odds([dict(enumerate(row, 1)) for row in X.tolist()])
    assert model.log_odds(sparse.csr_array(X)) == pytest.approx(expected) and model.log_odds(X) == pytest.approx(
        expected
    )
    X[::5, 1] = np.nan
    frame = pd.DataFrame(X, columns=list("abc"))
    model = stream_logreg.learn(frame.assign(label=y))
    expected = model.log_odds(frame.to_dict("records"))
    assert model.log_odds(frame) == pytest.approx(expected) and model.log_odds(X) == pytest.approx(expected)


@pytest.mark.parametrize("order_matters", [False, True])
def test_pairs_of_words_stay_only_if_they_help(order_matters):
    words, model = np.random.default_rng(0).integers(40, size=(40_000, 3)), InMemory()
    z = np.sin(words * 12.99).sum(axis=1) / 2 + order_matters * np.sin(words[:, 0] * 40.0 + words[:, 1])
    model.learn(labelled(z, note=[f"w{a} w{b} w{c}" for a, b, c in words]))
    assert ("note~w1 w2" in weights(model.checkpoint)) == order_matters


def test_records_that_all_weigh_a_lot_keep_their_curves():
    records, z = raw_events(10_000)
    heavy = [record | {"w": 1000} for record in records]
    assert excess_loss(heavy, z, weight="w") < excess_loss(heavy, z, weight="w", plain=True) / 2


def test_a_reject_does_not_bring_a_review_forward():
    records, (clean, spoiled) = raw_events(1024)[0], (InMemory(), InMemory())
    clean.learn(records)
    spoiled.learn([*records, {"label": "pending"}])
    assert weights(clean.checkpoint) == weights(spoiled.checkpoint)


@pytest.mark.parametrize("digits", [6, 8, 12])
def test_hex_ids_that_are_all_digits_get_no_slope(digits):
    random = np.random.default_rng(0)
    ids = [f"{number:0{digits}x}" for number in random.integers(16**digits, size=2000)]
    model = stream_logreg.learn(labelled(np.zeros(10_000), device=random.choice(ids, 10_000)))
    assert any(each.isdecimal() for each in ids) and "device" not in model.weights and not model.summary["rejected"]


def test_a_thousand_idle_numbers_do_little_harm():
    X = np.random.default_rng(0).normal(size=(1000, 4000))
    z = 2 * X[0] + 1.5 * abs(X[1]) + X[1] - 1
    frame = pd.DataFrame(X.T).add_prefix("x").assign(label=np.random.default_rng(1).logistic(size=len(z)) < z)
    model = stream_logreg.learn(frame)
    assert model.summary["log_loss"] < 0.8 * stream_logreg.learn(frame, plain=True).summary["log_loss"]
    assert model.summary["features"] < 20_000
