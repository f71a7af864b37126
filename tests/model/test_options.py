import math

import numpy as np
import pytest

from stream_logreg.errors import Refusal
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.records import causes
from tests.memory import InMemory
from tests.support import clicks, learn, weights, write


def model_of(records, **options):
    model = InMemory(**options)
    model.learn(records)
    return model


def loss(records, **options):
    return model_of(records, **options).checkpoint.summary()["recent"]["log_loss"]


def test_a_weight_scales_the_step():
    records = clicks(200)
    doubled = model_of([record | {"w": 2} for record in records], alpha=1e-4, weight="w")
    assert weights(doubled.checkpoint) == weights(model_of(records, alpha=2e-4).checkpoint)


@pytest.mark.parametrize("bad", [-1, "heavy", 1e300])
def test_a_bad_weight_is_a_reject(bad):
    assert InMemory(weight="w").features([{"x": 1, "w": bad, "label": 1}]) == [causes.BAD_WEIGHT]


def test_a_class_weight_moves_the_log_odds_by_its_logarithm():
    records = clicks(40_000)
    shift = model_of(records, positive_weight=4).score(records) - model_of(records).score(records)
    assert shift.mean() == pytest.approx(math.log(4), abs=0.15)


def test_sampled_negatives_give_calibrated_probabilities():
    records = clicks(100_000)
    sample = [record for number, record in enumerate(records) if record["label"] or number % 5 == 0]
    predicted = probabilities(model_of(sample, negative_rate=0.2).score(records)).mean()
    assert predicted == pytest.approx(np.mean([record["label"] for record in records]), rel=0.05)


def test_l2_shrinks_weights_but_not_the_intercept():
    assert weights(model_of([{"x": 2, "label": 1}], alpha=0.1, init=1, l2=0.5).checkpoint) == pytest.approx(
        {"x": 0.95 + 0.2 / (1 + math.exp(3)), "": 1 + 0.1 / (1 + math.exp(3))}
    )
    records = clicks(10_000)
    free, held = (weights(model_of(records, l2=l2).checkpoint)["site=s2"] for l2 in (0, 0.5))
    assert 0 < held < free / 2


@pytest.mark.parametrize("alpha", [None, 0.01])
def test_l1_gives_exact_zeros_for_noise_alone(alpha):
    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, 12))
    labels = random.logistic(size=len(x)) < x[:, 0] - x[:, 1]
    records = [
        {f"x{n}": v for n, v in enumerate(row)} | {"label": int(y)} for row, y in zip(x.tolist(), labels, strict=True)
    ]
    found = weights(model_of(records, l1=0.02, alpha=alpha).checkpoint)
    assert {name for name, weight in found.items() if weight} == {"", "x0", "x1"}


def test_bins_have_readable_names_and_catch_a_curve():
    found = InMemory(bins=True).features([{"age": value, "label": 1} for value in (41, 32, -3, 0, 2000)])
    names = ["age in [32, 45.3)", "age in [32, 45.3)", "age in (-4, -2.83]", "age is 0", "age in [1450, 2050)"]
    assert [list(features)[1] for features in found] == names
    records = [{"age": record["age"], "label": 32 <= record["age"] < 64} for record in clicks(20_000)]
    assert max(loss(records, bins=True, plain=True), loss(records)) < loss(records, plain=True) / 5


def test_crosses_are_named_and_catch_an_interaction():
    record = {"user": {"plan": "pro", "age": 3}, "tags": ["a", "b"], "other": 1, "label": 1}
    (found,) = InMemory(cross=["user,tags", "tags,tags"]).features([record])
    crossed = {"user.plan=pro & tags=a": 1, "user.plan=pro & tags=b": 1, "user.age & tags=a": 3, "user.age & tags=b": 3}
    assert {name: value for name, value in found.items() if "&" in name} == crossed | {"tags=a & tags=b": 1}
    pairs = np.random.default_rng(0).integers(0, 2, (12_000, 2)).tolist()
    records = [{"a": "xy"[a], "b": "xy"[b], "label": a ^ b} for a, b in pairs]
    assert loss(records, cross=["a,b"]) < 0.05 < 0.6 < loss(records)


def test_a_cross_past_the_limit_rejects_its_record_alone():
    big, small = ({"a": [f"v{n}" for n in range(size)], "label": 1} for size in (1000, 3))
    found = InMemory(cross=["a,a"]).features([small, big, small])
    assert (len(found[0]), found[1], len(found[2])) == (6, causes.TOO_MANY_FEATURES, 6)


def test_each_scale_gives_its_own_units():
    records = clicks(3000)
    numbers = {
        scale: model_of(records, scale=scale).checkpoint.weights().as_dict()["numbers"]
        for scale in ("zscore", "minmax", "none")
    }
    assert numbers["zscore"]["age"]["centre"] == pytest.approx(48.5, abs=2)
    assert numbers["minmax"]["age"]["centre"] == 18
    assert numbers["none"] == {}


@pytest.mark.parametrize(
    "change",
    [{"alpha": 0.1}, {"scale": "none"}, {"bins": True}, {"l1": 0.1}, {"category": ["age"]}],
)
def test_an_option_that_changes_what_weights_mean_is_refused_by_name(tmp_path, change):
    source = write(tmp_path / "a.jsonl", clicks(100))
    learn(source, checkpoint=tmp_path / "m")
    with pytest.raises(Refusal, match=f"--{next(iter(change))} would change"):
        learn(source, checkpoint=tmp_path / "m", **change)


def test_a_missing_weight_is_one_however_it_is_written():
    records = [{"x": n, "label": n % 2} for n in range(9)]
    for missing in ("NA", None):
        found = model_of([record | {"w": missing} for record in records], weight="w")
        assert weights(found.checkpoint) == weights(model_of(records).checkpoint)


def test_reading_options_are_remembered_and_may_change(tmp_path):
    renamed = [{"y": "won" if record.pop("label") else "lost"} | record for record in clicks(900)]
    learn(write(tmp_path / "a.csv", renamed[:300]), checkpoint=tmp_path / "m", label="y", positive=["won"])
    assert "age" in weights(learn(write(tmp_path / "b.jsonl", renamed[300:]), checkpoint=tmp_path / "m"))
    options = {"label": "label", "positive": ["1"], "ignore": ["age"], "max_features": 500}
    after = learn(write(tmp_path / "c.jsonl", clicks(100, seed=1)), checkpoint=tmp_path / "m", **options)
    assert (after.model.learned, after.rejected, "age" in weights(after)) == (1000, 0, False)
