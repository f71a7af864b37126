import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripts.benchmarks import quality
from tests.memory import InMemory
from tests.support import clicks, needs_shared, weights


@needs_shared
def test_public_sets_beat_the_peers_with_no_tuning():
    losses = quality.public_losses()
    plain = quality.public_losses(plain=True)
    assert quality.ratio_to_vw(losses) <= 0.52 and quality.ratio_to_vw(plain) <= 0.68
    assert all(losses[name] <= min(best, 1.01 * plain[name]) for name, (_, _, best) in quality.SETS.items())


@needs_shared
def test_raw_sets_beat_offline_models_of_prepared_features(tmp_path):
    ratios = [quality.raw_losses(name, tmp_path)[1] / min(peers) for name, (_, *peers) in quality.RAW_SETS.items()]
    assert np.exp(np.log(ratios).mean()) <= 0.99 and max(ratios) <= 1.04


def test_badly_scaled_coefficients_are_recovered():
    errors = [quality.worst_coefficient_error(seed) for seed in range(10)]
    assert np.median(errors) <= 0.05
    assert max(errors) <= 0.10


def test_a_rare_class_is_calibrated():
    rate, share = quality.rare_class_calibration()
    assert rate == pytest.approx(0.005, rel=0.1)
    assert share == pytest.approx(1, abs=0.03)


def one_feature(count, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=count)
    return [
        {"x": 50 + 10 * v, "label": int(y)}
        for v, y in zip(x.tolist(), random.logistic(size=count) < 2 * x, strict=True)
    ]


@pytest.mark.parametrize("scale", ["zscore", "minmax"])
@pytest.mark.parametrize("wild", [1e9, -1e308])
@pytest.mark.parametrize("places", [[0], [0, 1, 2], [1, 7, 20, 60], [5000, 5001], range(0, 20_000, 1000)])
@pytest.mark.parametrize(("plain", "tolerance"), [(True, 0.05), (False, 0.12)])  # a curve is flatter where it is unsure
def test_wild_values_do_not_silence_a_feature(places, wild, scale, plain, tolerance):
    records, clean = one_feature(20_000), InMemory(scale=scale, plain=plain)
    clean.learn(records)
    for place in places:
        records[place]["x"] = wild
    model = InMemory(scale=scale, plain=plain)
    model.learn(records)
    assert weights(model.checkpoint)["x"] == pytest.approx(weights(clean.checkpoint)["x"], rel=tolerance)


def test_a_wild_first_value_does_not_silence_a_feature_that_is_mostly_zero():
    random = np.random.default_rng(0)
    flags = random.random(40_000) < 0.02
    records = [{"x": float(f), "label": int(random.logistic() < 2 * f - 1)} for f in flags]
    records[flags.argmax()]["x"] = 1e30
    model = InMemory()
    model.learn(records)
    assert weights(model.checkpoint)["x"] == pytest.approx(2, rel=0.2)


def test_words_given_as_keys_with_the_value_one_are_learned():
    random = np.random.default_rng(0)
    words = random.integers(0, 20, 10_000).tolist()
    model = InMemory()
    model.learn([{f"w{word}": 1, "label": word % 2} for word in words])
    assert model.checkpoint.summary()["recent"]["accuracy"] > 0.95


finite = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize("options", [{}, {"scale": "none"}, {"scale": "minmax"}, {"bins": True, "cross": ["a,b"]}])
@given(st.lists(st.tuples(finite, finite, st.booleans()), min_size=1, max_size=60))
def test_no_finite_number_makes_anything_infinite(options, rows):
    model, records = InMemory(**options), [{"a": a, "b": b, "label": y} for a, b, y in rows]
    assert np.isfinite([model.learn(records), model.score(records)]).all()
    json.dumps([model.checkpoint.weights().as_dict(), model.checkpoint.summary()], allow_nan=False)


def test_new_ids_do_not_grow_the_model_or_stop_it_learning():
    records = [record | {"user": f"u{number}"} for number, record in enumerate(clicks(60_000))]
    for record in records[-5000::10]:
        record["late"] = "good" if record["label"] else "bad"
    model = InMemory(max_features=1000)
    model.learn(records)
    found = weights(model.checkpoint)
    assert len(found) <= 1001
    assert found["late=good"] > 1 > -1 > found["late=bad"]
    assert all(f"site=s{site}" in found for site in range(50))


def test_ids_as_keys_are_still_learned_once_the_field_table_is_full():
    records = [{"seen": {f"u{n}": 2.5}, "label": n % 2} for n in range(62_000)]
    records += [{"late": {"kind": "ab"[n % 2]}, "leak": n % 2, "label": n % 2} for n in range(500)]
    model = InMemory(ignore=["leak"], max_features=5000)
    model.learn(records, at_once=100_000)
    found = weights(model.checkpoint)
    assert found["late.kind=b"] > 0.5
    assert "leak" not in found
