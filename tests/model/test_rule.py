import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import datasets, linear_model, optim

from stream_logreg.errors import Refusal
from stream_logreg.model.metrics import learning_curve
from tests.memory import InMemory
from tests.reference import DefaultRule, sigmoid
from tests.support import POINTS, clicks, learn, learned, weights, write


def assert_follows_river(stream, alpha):
    ours = InMemory(alpha=alpha)
    river = linear_model.LogisticRegression(optimizer=optim.SGD(alpha), intercept_lr=alpha)
    for x, y in stream:
        if abs(ours.learn([x | {"label": y}])[0]) >= 18:
            return  # River approximates the gradient from here on
        river.learn_one(x, y)
        assert weights(ours.checkpoint) == pytest.approx(river.weights | {"": river.intercept}, abs=1e-9)


@pytest.mark.parametrize("dataset", [datasets.Phishing, datasets.Bananas])
def test_weights_equal_rivers_after_every_record(dataset):
    assert_follows_river(dataset(), 0.05)


sparse_records = st.dictionaries(st.sampled_from("abcdefghij"), st.floats(-3, 3), max_size=5)


@given(st.lists(st.tuples(sparse_records, st.booleans()), max_size=40), st.floats(0.001, 0.5))
def test_weights_equal_rivers_on_sparse_streams(stream, alpha):
    assert_follows_river(stream, alpha)


def test_constant_alpha_is_the_textbook_rule_far_from_zero_too():
    records, theta = clicks(300), {}
    for record in records:
        x = {"": 1, "price": record["price"], "age": record["age"], f"device={record['device']}": 1}
        z = sum(theta.setdefault(name, 2.0) * value for name, value in x.items())
        theta |= {name: theta[name] + 1e-4 * (record["label"] - sigmoid(z)) * value for name, value in x.items()}
    model = InMemory(alpha=1e-4, init=2, ignore=["site"])
    assert model.learn(records).max() > 100
    assert weights(model.checkpoint) == pytest.approx(theta, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_rule_equals_its_plain_reference(seed):
    records = clicks(1500, seed)
    for number, record in enumerate(records):
        record |= {"rare": float(number % 97 == 50), "age": None if number % 7 == 3 else record["age"]}
    records[seed * 400]["price"] = 1e6
    reference = DefaultRule()
    assert InMemory(plain=True).learn(records) == pytest.approx(
        [reference.learn(record) for record in records], abs=1e-5
    )


@pytest.mark.parametrize(
    ("options", "expected", "tolerance"),
    [
        ({"passes": 1}, (1.6242245263264155, 0.6779662182719608, -0.5378148476403707), {"abs": 1e-12}),
        ({"passes": 500}, (17.52606118599169, 1.6157334530843188, -2.4559342206405756), {"abs": 1e-9}),
        ({"passes": 500, "full_batch": True}, (40.0615, 2.75333, -5.50358), {"rel": 1e-3}),
    ],
)
def test_known_answers(options, expected, tolerance):
    found = weights(learn(POINTS, alpha=0.05, init=1, **options))
    assert (found[""], found["x1"], found["x2"]) == pytest.approx(expected, **tolerance)


@pytest.mark.parametrize(
    ("scale", "expected"), [("zscore", (1.601589, 1.445810, -9.152452)), ("minmax", (9.277697, 5.331607, -20.823055))]
)
def test_known_answers_of_scaled_full_batch(scale, expected):
    found = learn(POINTS, alpha=0.05, init=1, passes=500, full_batch=True, scale=scale).weights().as_dict()
    scaled = [found["numbers"][name]["scaled_weight"] for name in ("x1", "x2")]
    assert (found["scaled_intercept"], *scaled) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("full_batch", [False, True])
def test_more_passes_go_on_from_those_done(tmp_path, full_batch):
    options = {"alpha": 0.05, "full_batch": full_batch}
    learn(POINTS, checkpoint=tmp_path / "m", passes=3, **options)
    learn(POINTS, checkpoint=tmp_path / "m", passes=7)
    learn(POINTS, checkpoint=tmp_path / "m")
    assert weights(tmp_path / "m") == weights(learn(POINTS, passes=7, **options))


@pytest.mark.parametrize("wild", [1e9, 1e200])
def test_divergence_stops_and_keeps_the_last_good_checkpoint(tmp_path, wild):
    learn(write(tmp_path / "good.jsonl", clicks(500)), checkpoint=tmp_path / "m", alpha=1e-3)
    bad = [record | {"price": record["price"] * wild} for record in clicks(3000, seed=1)]
    with pytest.raises(Refusal, match="--alpha 0.001 diverged"):
        learn(write(tmp_path / "bad.jsonl", bad), checkpoint=tmp_path / "m")
    assert learned(tmp_path / "m") == 500
    assert np.isfinite(list(weights(tmp_path / "m").values())).all()


@pytest.mark.parametrize("count", [100, 2048, 2049, 50_000])
def test_the_learning_curve_is_bounded_and_adds_up_to_the_lifetime_loss(tmp_path, count):
    checkpoint = learn(write(tmp_path / "data.jsonl", clicks(count)))
    curve = learning_curve(checkpoint.model)
    assert 3 <= len(curve) <= 128 and curve[-1]["until"] == count == sum(point["records"] for point in curve)
    loss = sum(point["records"] * point["log_loss"] for point in curve) / count
    assert loss == pytest.approx(checkpoint.summary()["log_loss"])
    middle = curve[len(curve) // 2]["until"]
    first = learn(write(tmp_path / "first.jsonl", clicks(count)[:middle])).summary()["log_loss"]
    assert first * middle == pytest.approx(sum(p["records"] * p["log_loss"] for p in curve if p["until"] <= middle))
