import copy
import datetime
import decimal
import math
import pickle
from collections import OrderedDict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, datasets, evaluate, linear_model, metrics, optim, preprocessing

import stream_logreg
from stream_logreg import Refusal
from stream_logreg.features.reader import Purpose
from stream_logreg.jobs.score import Scoring
from stream_logreg.river import LogisticRegression
from stream_logreg.settings import RunOptions
from tests.support import clicks, learn, run_json, weights, write


def pairs(records):
    return [({name: value for name, value in record.items() if name != "label"}, record["label"]) for record in records]


def taught(examples, **options):
    model = LogisticRegression(**options)
    for x, y in examples:
        model.learn_one(x, y)
    return model


def awkward(count):
    """Records that make the model grow, bring new fields, and outgrow the single-record buffers."""
    records = clicks(count, sites=3000)
    for n, record in enumerate(records):
        record |= {"title": f"Some words w{n % 700}", "user": {"plan": "ab"[n % 2]}, "tags": ["a", "b", "a"][: n % 4]}
        record |= {"v": [n % 5, 0.5], "item_ids": [n % 3, 7], f"late{n // 500}": n % 7, "gap": None if n % 3 else 1.5}
        if n % 900 == 10:
            record["title"] = " ".join(f"long{word % 50}" for word in range(9000))
    return records


def test_passes_rivers_checks():
    checks.check_estimator(LogisticRegression())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 0.001, "l1": 0.01, "l2": 0.01, "init": 0.1},
        {"bins": True, "cross": ["site,device", "age,tags"], "negative_rate": 0.5, "positive_weight": 2.0},
        {"max_features": 300, "ignore": ["price"], "category": ["age"]},
    ],
)
def test_one_record_at_a_time_gives_the_same_bits_as_a_file(tmp_path, options):
    records, options = awkward(2500), options | {"text": ["title"]}
    model = LogisticRegression(**options)
    for x, y in pairs(records):
        model.predict_proba_one(x)
        model.learn_one(x, y)
    expected = learn(write(tmp_path / "a.jsonl", records), **options)
    assert model.weights | {"": model.intercept} == weights(expected)
    model.save(tmp_path / "m.ckpt")
    assert stream_logreg.load(tmp_path / "m.ckpt").summary["log_loss"] == expected.summary()["log_loss"]
    scored = Scoring(tmp_path / "m.ckpt", str(write(tmp_path / "b.jsonl", records[:50])), {}, RunOptions(), Purpose())
    in_a_batch = np.concatenate([part.log_odds for part in scored])
    assert stream_logreg.Model(expected).log_odds(records[:50]).tolist() == in_a_batch.tolist()
    assert [model.predict_proba_one(x)[True] for x, _ in pairs(records[:50])] == pytest.approx(
        1 / (1 + np.exp(-in_a_batch)), rel=1e-12
    )


def test_flat_dicts_give_the_same_bits_as_their_json():
    random = np.random.default_rng(0)
    numbers = [0, -7, 2**53 + 1, -(2**63), 2**70, 0.1, -0.0, 1e300, np.float64(2.5), math.nan, None, "", "3.5", "NA"]
    words = ["a", "TRUE", True, False, 41, 41.0, -3, 2**63 - 1, 'é"\\\n', "日本 語", "", None, "x" * 4000]
    fields = {"n": numbers, 'é"': numbers, "a.b": numbers, "c": words, "user_id": words, "t": words, "": words}
    records = [{"n": 1, 'é"': 1, "a.b": 1, "c": "a", "user_id": 5, "label": 0}]
    for _ in range(1500):
        names = random.permutation(list(fields))[: random.integers(8)].tolist()
        values = [fields[name][random.integers(len(fields[name]))] for name in names]
        records.append(dict(zip(names, values, strict=True)) | {"label": int(random.integers(2))})
    model, expected = taught(pairs(records), text="t"), stream_logreg.learn(records, text="t")
    assert expected.summary["rejected"] == 0
    assert (model.weights, model.intercept) == (expected.weights, expected.intercept)
    assert expected.log_odds(records).tolist() == expected.log_odds(map(OrderedDict, records)).tolist()


def test_a_constant_step_agrees_with_river():
    theirs = linear_model.LogisticRegression(optim.SGD(0.05), intercept_lr=0.05)
    for x, y in datasets.Phishing():
        theirs.learn_one(x, y)
    assert taught(datasets.Phishing(), alpha=0.05).weights == pytest.approx(theirs.weights, rel=1e-9)


def test_works_in_a_pipeline():
    pipeline = preprocessing.StandardScaler() | LogisticRegression()
    assert evaluate.progressive_val_score(datasets.Phishing(), pipeline, metrics.Accuracy()).get() > 0.87


def test_predicting_does_not_settle_a_fields_kind():
    model = LogisticRegression()
    assert model.predict_proba_one({"size": "large"}) == {False: 0.5, True: 0.5}
    model.predict_proba_many(pd.DataFrame({"size": ["large"]}))
    model.learn_one({"size": 3}, True)
    assert list(model.weights) == ["size"]


@pytest.mark.parametrize(
    ("x", "y", "w", "message"),
    [
        ({"a": math.inf}, 1, 1, "infinite"),
        ({"b": {"c": [np.float32("-inf")]}}, 1, 1, "infinite"),
        ({"s": "\ud800"}, 1, 1, "UTF-8"),
        ({"\ud800": 1}, 1, 1, "UTF-8"),
        ([1, 2], 1, 1, "broken"),
        ({"a": 1}, "spam", 1, "label"),
        ({"a": 1}, None, 1, "label"),
        ({"a": 1}, 1, -1, "weight"),
        ({"a": 1}, 1, math.nan, "weight"),
    ],
)
def test_a_bad_record_is_refused_and_not_learned(x, y, w, message):
    model = taught([({"a": 1}, 0), ({"a": 2}, 1)])
    before = model.weights, model.intercept
    with pytest.raises(Refusal, match=message):
        model.learn_one(x, y, w)
    assert (model.weights, model.intercept) == before


def test_python_values_become_features():
    day = datetime.datetime(2024, 1, 2, 3)
    x = {0: np.int8(3), (1, 2): decimal.Decimal("1.5"), "on": np.True_, "at": day, "big": 10**30, "set": {"b"}}
    x |= {"stamp": pd.Timestamp(day), "nan": math.nan, "na": pd.NA, "nat": pd.NaT, "v": np.arange(4.0)[::2]}
    names = {"0", "(1, 2)", "on=true", "big", "set=b"}
    names |= {f"{name}@{part}" for name in ("at", "stamp") for part in ("hour=3", "weekday=Tue", "month=Jan")}
    assert {name for name in taught([(x, 1)]).weights if " is 0" not in name} == names | {"v[0]", "v[1]"}


def test_a_feature_may_be_named_label(tmp_path):
    model = taught([({"label": "ab"[n % 2]}, n % 2) for n in range(50)])
    assert model.predict_one({"label": "b"}) and not model.predict_one({"label": "a"})
    model.save(tmp_path / "m.ckpt")
    assert stream_logreg.load(tmp_path / "m.ckpt").predict([{"label": "b"}, {"label": "a"}]).tolist() == [True, False]


def test_a_copy_goes_on_as_the_original_does():
    examples = pairs(clicks(400))
    half = taught(examples[:200])
    for twin in (pickle.loads(pickle.dumps(half)), copy.deepcopy(half), half):
        for x, y in examples[200:]:
            twin.learn_one(x, y)
        assert twin.weights == taught(examples).weights


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_learn_many_is_learn_one_on_each_row(frame):
    xs, ys = zip(*pairs(clicks(300)), strict=True)
    many, one = LogisticRegression(), taught(zip(xs, ys, strict=True))
    many.learn_many(frame(list(xs)), ys)
    assert many.weights == one.weights
    assert list(many.predict_many(frame(list(xs)))) == [one.predict_one(x) for x in xs]


def test_learn_many_says_when_the_weights_do_not_match_the_rows():
    with pytest.raises(Refusal, match=r"shape \(2,\), but there are 3 rows"):
        LogisticRegression().learn_many(pd.DataFrame({"a": [1, 2, 3]}), [0, 1, 0], [1, 2])


@pytest.mark.parametrize("rows", [[{"a": 1}], np.ones((1, 1))])
def test_the_methods_for_many_rows_ask_for_a_frame(rows):
    model = LogisticRegression()
    for method in (lambda X: model.learn_many(X, [1]), model.predict_many, model.predict_proba_many):
        with pytest.raises(Refusal, match="frame"):
            method(rows)


def test_a_step_that_diverges_is_refused():
    with pytest.raises(Refusal, match="diverged"):
        taught(pairs(clicks(3000)), alpha=100.0)


def test_the_command_resumes_a_saved_model(tmp_path):
    records = clicks(400)
    taught(pairs(records[:200])).save(tmp_path / "m.ckpt")
    assert run_json("learn", write(tmp_path / "b.csv", records[200:]), "-c", tmp_path / "m.ckpt")["learned"] == 400
    assert stream_logreg.load(tmp_path / "m.ckpt").weights == taught(pairs(records)).weights


def test_saving_leaves_a_file_of_another_kind_alone(tmp_path):
    with pytest.raises(Refusal, match="not a stream-logreg checkpoint"):
        LogisticRegression().save(write(tmp_path / "data.csv", "a,b\n"))
    assert (tmp_path / "data.csv").read_text() == "a,b\n"
