"""One table of awkward values gives the same weights and predictions through every route. Kafka's are tested there."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import stream_logreg
from stream_logreg.river import LogisticRegression
from tests.features.awkward import OPTIONS, PANDAS, POLARS, ROWS, as_json, write_files
from tests.serve.running import serving
from tests.support import run, write

FILES = ["python.jsonl", "pandas.csv", "pandas.parquet", "polars.csv", "polars.jsonl", "polars.parquet"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("routes"))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("model") / "m.ckpt"


@pytest.fixture(scope="module")
def model(path):
    return stream_logreg.learn(ROWS, path, **OPTIONS)


def in_memory(files):
    as_read = pd.read_csv(files["pandas.csv"], index_col=0)
    return [ROWS, PANDAS, POLARS, PANDAS.to_dict("records"), PANDAS.astype(object), as_read, PANDAS.convert_dtypes()]


def test_each_value_has_one_name():
    model = stream_logreg.learn(ROWS, plain=True, **OPTIONS)
    assert model.summary["rejected"] == 0
    assert set(model.weights) == {
        *("user_id=12345678902", "user_id=12345678903", "user_id=7", "token_id=aB", "token_id=Ab", "token_id=x"),
        *("os=IOS", "os=Android", "city=Zürich", "price", "member=true", "member=false"),
        next(f"city={row['city']}" for row in ROWS if row["city"].lower().startswith("new")),
        next(f"city={row['city']}" for row in ROWS if row["city"].lower().startswith("stra")),
        *("seen=2024-01-02T03:04:05.25", "seen=1969-12-31", "sent=2024-01-01T23:00:00", "sent=2024-06-01T10:30:00"),
        *("day=2024-02-29", "day=1999-01-01", "opens=09:30:00", "opens=07:00:01.5"),
        *("rate=0.5", "rate=0.00001", "rate=2", "rate=1" + "0" * 22, "note~café", "note~olé", "note~again"),
    }


@pytest.mark.parametrize("name", FILES)
def test_a_file(files, model, path, name):
    assert stream_logreg.learn(files[name], **OPTIONS).weights == model.weights
    scores = pd.read_csv(io.StringIO(run("predict", path, files[name]).stdout))
    assert scores["probability"].tolist() == model.predict_proba(ROWS).tolist()


def test_records_in_memory(files, model):
    expected = model.predict_proba(ROWS).tolist()
    for data in in_memory(files):
        assert stream_logreg.learn(data, **OPTIONS).weights == model.weights
        assert model.predict_proba(data).tolist() == expected
    assert [model.predict_proba(row) for row in PANDAS.to_dict("records")] == expected


def test_the_river_adapter(model):
    one, many = LogisticRegression(**OPTIONS), LogisticRegression(**OPTIONS)
    for row in ROWS:
        one.learn_one({name: value for name, value in row.items() if name != "label"}, row["label"])
    many.learn_many(PANDAS.drop(columns="label"), PANDAS["label"])
    assert one.weights == many.weights == model.weights
    assert [many.predict_proba_one(row)[True] for row in ROWS] == model.predict_proba(ROWS).tolist()
    assert one.predict_proba_many(PANDAS)[True].tolist() == model.predict_proba(ROWS).tolist()


def test_http(model, path):
    with serving(path) as client:
        together = client.post("/predict", content=f"[{','.join(map(as_json, ROWS))}]").json()
        apart = [client.post("/predict", content=as_json(row)).json() for row in ROWS[:40]]
    assert [answer["probability"] for answer in together] == model.predict_proba(ROWS).tolist()
    assert apart == together[:40]


def test_numbers_that_are_declared_categorical_are_categories(tmp_path):
    frame = pd.DataFrame({"store": pd.Categorical([3, 14, None] * 20), "label": [0, 1, 1] * 20})
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (frame, tmp_path / "a.parquet", frame.assign(mixed=["a", 1, None] * 20), pa.table(frame)):
        assert {name for name in stream_logreg.learn(data, plain=True).weights if "mixed" not in name} == {
            "store=3",
            "store=14",
        }


def test_a_model_of_sparse_features_scores_their_names_alike_everywhere(tmp_path):
    source, path = write(tmp_path / "a.libsvm", "1 1:2 3:1\n-1 1:-1 2:4\n" * 50), tmp_path / "m.ckpt"
    model = stream_logreg.learn(source, path)
    expected = float(run("predict", path, "-", "--format", "libsvm", input="1 1:2\n").stdout.split()[1][:-2])
    assert expected > 0.9
    found = [model.predict_proba({"1": 2.0}), *model.predict_proba(pd.DataFrame({"1": [2.0]}))]
    found += [*model.predict_proba(np.array([[2.0, 0, 0]])), *model.predict_proba([{1: 2, 9: 1}])]
    for name, text in {"b.jsonl": '{"1": 2.0}\n', "b.csv": "1,2\n2.0,\n"}.items():
        found.append(float(run("predict", path, write(tmp_path / name, text)).stdout.split()[1][:-2]))
    with serving(path) as client:
        found += [client.post("/predict", json=body).json()["probability"] for body in ({"1": 2.0}, {"1": "2"})]
        assert "warning" in client.post("/predict", json={"instances": [{"1": 2.0}]}).json()
    assert found == pytest.approx([expected] * len(found), abs=1e-12)
