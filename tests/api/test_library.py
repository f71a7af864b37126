import io
import math
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import stream_logreg
from stream_logreg import Refusal
from tests.support import clicks, environment, learn, run, weights, write

RECORDS = clicks(500)


def all_weights(model):
    return model.weights | {"": model.intercept}


def test_importing_the_package_is_light():
    code = "import sys, stream_logreg; stream_logreg.Refusal; assert not {'numba', 'numpy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], env=environment(), check=True)


def test_a_loaded_model_predicts_as_the_command_does_from_every_kind_of_input(tmp_path):
    source, path = write(tmp_path / "a.csv", RECORDS), tmp_path / "m.ckpt"
    stream_logreg.learn(source, path, bins=True, cross="site,device")
    expected = pd.read_csv(io.StringIO(run("predict", path, source).stdout))["probability"].to_numpy()
    model, frame = stream_logreg.load(path), pd.DataFrame(RECORDS)
    frames = frame, frame.iloc[:, ::-1].astype({"site": "category"}), pl.DataFrame(RECORDS), pa.table(frame)
    for data in (RECORDS, iter(RECORDS), *frames, frame[model.fields].to_numpy(), frame[model.fields].values.tolist()):
        assert model.predict_proba(data) == pytest.approx(expected, abs=1e-9)
    assert [model.predict_proba(record) for record in RECORDS] == pytest.approx(expected, abs=1e-9)
    assert model.predict(frame, threshold=0.3).tolist() == (expected >= 0.3).tolist()
    assert len(model.predict([])) == len(model.predict(frame[:0])) == 0


def test_in_a_matrix_nan_is_missing_and_an_absent_value_is_zero():
    model = stream_logreg.learn(RECORDS, only=["price", "age"])
    X = np.array([[0, 30], [12.5, np.nan], [0, 0]])
    expected = model.log_odds([{"price": 0, "age": 30}, {"price": 12.5}, {"price": 0, "age": 0}]).tolist()
    assert model.log_odds(X).tolist() == model.log_odds(sparse.csr_matrix(X)).tolist() == pytest.approx(expected)
    assert model.log_odds(X[:, ::-1], columns=["age", "price"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{}, {"scale": "minmax", "negative_rate": 0.3}, {"alpha": 1e-20, "init": 0.1}, {"max_features": 4}]
)
def test_columns_of_numbers_score_as_the_same_dicts_do(options):
    random = np.random.default_rng(0)
    X = random.standard_cauchy((600, 4)).round(2) * [1, 1e-4, 1e3, 0] + [0, 0, 1.7e9, 3]
    X[random.random(X.shape) < 0.1] = np.nan
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = stream_logreg.learn(frame.assign(label=X[:, 0] > 0)[:300], **options)
    expected = pytest.approx(model.log_odds(frame.to_dict("records")), rel=1e-12, abs=1e-12)
    wider = frame.assign(other="text").iloc[:, ::-1]
    for data in (frame, wider, frame.astype("Float64"), frame.astype(object), pl.from_pandas(frame), pa.table(frame)):
        assert model.log_odds(data) == expected
    for matrix in (X, np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], sparse.csr_array(X)):
        assert model.log_odds(matrix, list("abcd")) == expected
    many = np.tile(X, (900, 1))  # enough for several blocks and threads
    for matrix in (many, np.asfortranarray(many)):
        assert (model.log_odds(matrix, list("abcd")).reshape(900, -1) == model.log_odds(frame)).all()
    assert model.log_odds(frame[["a"]]) == pytest.approx(model.log_odds(frame[["a"]].to_dict("records")))
    X[7, 0] = np.inf
    for data in (X, np.asfortranarray(X), pd.DataFrame(X, columns=list("abcd"))):
        with pytest.raises(Refusal, match="infinit"):
            model.log_odds(data, list("abcd"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"price": math.inf}, "infinite value"),
        ([{"price": 1}, {"price": "dear"}], "Record 2 was rejected: not a number 'dear' in field 'price'"),
        (pl.DataFrame({"price": [1.0, math.inf]}), "Record 2"),
        (pd.DataFrame({"other": [1]}), "little in common"),
        (np.zeros((2, 3)), "3 columns"),
        (np.zeros(4), "a row for each record"),
        ("a.csv", "not a str"),
    ],
)
def test_what_cannot_be_scored_is_refused(data, message):
    with pytest.raises(Refusal, match=message):
        stream_logreg.learn(RECORDS, number="price").predict(data)


def test_a_model_of_namespaces_does_not_pretend_to_score_dicts(tmp_path):
    model = stream_logreg.learn(write(tmp_path / "a.vw", "1 |user age:3\n-1 |user age:1\n" * 5))
    assert model.weights["user^age"]
    for method in (model.predict, model.explain):
        with pytest.raises(Refusal, match="namespaces"):
            method({"user": {"age": 3}})


def test_threads_may_share_a_model_and_it_pickles():
    model = pickle.loads(pickle.dumps(stream_logreg.learn(RECORDS)))
    expected = model.log_odds(RECORDS).tolist()

    def work(number):
        return model.log_odds(RECORDS).tolist() if number % 2 else [model.log_odds(r | {number: 1}) for r in RECORDS]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [expected] * 12


@pytest.mark.parametrize(
    "options", [{}, {"passes": 2, "shuffle": True}, {"full_batch": True, "alpha": 1e-5, "passes": 3}]
)
def test_records_in_memory_are_learned_as_a_file_is(tmp_path, options):
    expected = weights(learn(write(tmp_path / "a.jsonl", RECORDS), **options))
    for data in (RECORDS, pd.DataFrame(RECORDS), pl.DataFrame(RECORDS), pd.DataFrame(RECORDS, dtype=object)):
        assert all_weights(stream_logreg.learn(data, **options)) == expected


def test_a_file_is_resumed_and_progress_is_reported(tmp_path):
    source, path, seen = write(tmp_path / "a.jsonl", RECORDS[:300]), tmp_path / "m.ckpt", []
    stream_logreg.learn(source, path)
    model = stream_logreg.learn([write(source, RECORDS)], str(path), progress=seen.append)
    assert (seen[0]["learned"], seen[-1]["learned"]) == (300, 500)
    assert all_weights(model) == all_weights(stream_logreg.learn(iter(RECORDS)))


def test_an_endless_generator_is_stopped_and_saved(tmp_path):
    stop = threading.Event()

    def endless():
        while True:
            yield from RECORDS

    model = stream_logreg.learn(
        endless(), tmp_path / "m.ckpt", stop=stop, progress=lambda s: s["learned"] and stop.set()
    )
    assert stream_logreg.load(tmp_path / "m.ckpt").summary["learned"] == model.summary["learned"] > 0


def test_bad_records_are_counted_as_rejects():
    frame = pd.DataFrame([*RECORDS, {"price": "dear", "label": 1}, {"price": math.inf, "label": 0}])
    assert stream_logreg.learn(frame, number="price").summary["rejects"] == {"not a number": 1, "infinite value": 1}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (RECORDS, {"lable": "y"}, "no option named 'lable'"),
        (pd.DataFrame(RECORDS), {"label": "lable"}, "Did you mean 'label'"),
        (iter(RECORDS), {"passes": 2}, "iterator"),
        (RECORDS, {"workers": 2}, "need a file or a topic"),
        (RECORDS, {"passes": 1.5}, "--passes can't be 1.5"),
        (RECORDS, {"bins": "no"}, "--bins can't be 'no'"),
        (RECORDS[0], {}, "not a dict"),
        (np.zeros((2, 2)), {}, "no field names"),
        ([], {}, "no records"),
        (sorted(RECORDS, key=lambda record: record["label"]), {}, "sorted by label"),
    ],
)
def test_what_cannot_be_learned_is_refused(data, options, message):
    with pytest.raises(Refusal, match=message):
        stream_logreg.learn(data, **options)


def test_options_of_another_type_give_a_checkpoint_that_opens(tmp_path):
    options = {"max_features": 1e6, "shuffle": 1, "passes": np.int64(2), "l2": np.float32(0.5)}
    stream_logreg.learn(RECORDS, checkpoint=tmp_path / "odd.ckpt", **options)
    plain = stream_logreg.learn(RECORDS, max_features=1_000_000, shuffle=True, passes=2, l2=0.5)
    assert stream_logreg.load(tmp_path / "odd.ckpt").weights == plain.weights


@pytest.mark.parametrize("slots", [False, True])
def test_an_infinity_inside_a_dataclass_is_rejected(slots):
    basket = make_dataclass("Basket", ["price", "_note"], slots=slots)
    model = stream_logreg.learn([record | {"basket": basket(number % 7, 1)} for number, record in enumerate(RECORDS)])
    assert "basket.price" in model.weights and "basket._note" not in model.weights
    with pytest.raises(Refusal, match="infinite value"):
        model.predict_proba(RECORDS[0] | {"basket": basket(np.inf, 1)})
