import csv
import io
import math

import numpy as np
import pytest
from sklearn import metrics

from tests.support import POINTS, as_csv, as_jsonl, clicks, learn, run, run_json, write

RECORDS = clicks(3000)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    learn(write(folder / "a.csv", RECORDS), checkpoint=folder / "m", negative_rate=0.5, plain=True)
    return folder / "m"


def predictions(*arguments, **options):
    return list(csv.DictReader(io.StringIO(run("predict", *arguments, **options).stdout)))


def score_from_json(model, record):
    z = model["intercept"] + sum(model["weights"].get(f"{name}={value}", 0) for name, value in record.items())
    for name, number in model["numbers"].items():
        value = number["centre"] if record.get(name) is None else min(max(record[name], number["low"]), number["high"])
        z += model["weights"][name] * value
    return 1 / (1 + math.exp(-z))


def test_the_json_weights_reproduce_predict(tmp_path, model):
    records = [*clicks(200, seed=1, sites=80), {"price": 1e9, "age": None, "site": "s1"}, {}]
    exported, rows = run_json("weights", model), predictions(model, write(tmp_path / "new.jsonl", records))
    assert [float(row["probability"]) for row in rows] == pytest.approx(
        [score_from_json(exported, r) for r in records], abs=1e-9
    )


def test_the_known_point_of_the_textbook_model(tmp_path):
    run("learn", POINTS, "-c", tmp_path / "m", "--alpha", 0.05, "--init", 1, "--passes", 500)
    (row,) = predictions(tmp_path / "m", "-", input="x1,x2\n0.317029,14.739025\n")
    assert (float(row["probability"]), row["prediction"]) == (pytest.approx(1.29810e-08, rel=1e-5), "0")
    assert run_json("evaluate", tmp_path / "m", POINTS)["accuracy"] == 0.95


def test_one_row_for_each_record_with_ids_that_stay_text(model):
    ids = ["a,b", "=1+1", "@x(1)", "-5", "two\nlines", "\x1b[2J", 7]
    text = as_jsonl([{"id": id, "age": 30, "label": "?"} for id in ids]) + "broken\n" + '{"age": 1e999, "id": "late"}\n'
    rows = predictions(model, "-", "--id", "id", input=text)
    assert [row["id"] for row in rows] == ["a,b", "'=1+1", "'@x(1)", "-5", "two\\nlines", "\\x1b[2J", "7", "", "late"]
    assert [bool(row["probability"]) for row in rows] == [True] * 7 + [False] * 2


def test_a_missing_id_field_is_refused(tmp_path, model):
    assert (
        "no field 'serial'"
        in run("predict", model, "-", "--id", "serial", input=as_csv(RECORDS[:5]), fails=True).stderr
    )


def test_rows_without_a_header_may_leave_the_label_out(tmp_path):
    rows = [{"label": 0} | record for record in RECORDS[:300]]
    learn(write(tmp_path / "a", as_csv(rows, header=False)), checkpoint=tmp_path / "m", no_header=True, label="1")
    unlabelled = as_csv([{key: row[key] for key in list(row)[1:]} for row in rows], header=False)
    assert predictions(tmp_path / "m", "-", input=unlabelled) == predictions(tmp_path / "m", tmp_path / "a")


def test_explain_gives_the_log_odds_and_the_largest_parts(model):
    exported = run_json("weights", model)
    (row,) = predictions(model, "-", "--explain", input='{"price": 70, "device": "web", "site": "unseen"}')
    assert 1 / (1 + math.exp(-float(row["log_odds"]))) == pytest.approx(float(row["probability"]))
    assert [row[f"feature_{n}"] for n in (1, 2, 3)] == ["price", "device=web", ""]
    by_price = exported["weights"]["price"] * (70 - exported["numbers"]["price"]["centre"])
    assert [float(row[f"contribution_{n}"]) for n in (1, 2)] == pytest.approx(
        [by_price, exported["weights"]["device=web"]]
    )


def test_evaluate_agrees_with_scikit_learn(tmp_path, model):
    records = [record | {"price": round(record["price"], -1), "age": 40} for record in clicks(2000, seed=2)]  # ties
    source, y = write(tmp_path / "test.csv", records), [record["label"] for record in records]
    rows = predictions(model, source, "--threshold", 0.3)
    p, predicted = np.array([[float(row["probability"]), int(row["prediction"])] for row in rows]).T
    found = run_json("evaluate", model, source, "--threshold", 0.3)
    expected = {"records": 2000, "log_loss": metrics.log_loss(y, p), "auc": metrics.roc_auc_score(y, p)}
    expected |= {name: getattr(metrics, f"{name}_score")(y, predicted) for name in ("accuracy", "precision", "recall")}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert list(found["confusion"].values()) == metrics.confusion_matrix(y, predicted).ravel().tolist()
    assert "predicted 1" in run("evaluate", model, source).stdout
