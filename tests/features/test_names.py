"""Which field a name means, in the input and in options."""

import re

import numpy as np
import pandas as pd
import pytest

import stream_logreg
from stream_logreg import Refusal
from stream_logreg.features.description import numbers_are_single_entries
from stream_logreg.records import causes
from stream_logreg.settings import Settings
from tests.memory import InMemory
from tests.serve.running import serving
from tests.support import as_jsonl, clicks, learn, run, run_json, weights, write

RECORDS = clicks(2000)
SHOUTED = [{name.upper(): value for name, value in record.items()} for record in RECORDS]
LEAKY = [
    record | {"dwell": 10 * record["label"] + n % 3, "end": "xy"[record["label"]]} for n, record in enumerate(RECORDS)
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    learn(write(folder / "a.csv", RECORDS), checkpoint=folder / "m")
    return folder / "m"


def test_names_match_whatever_their_case(tmp_path, path):
    model = stream_logreg.load(path)
    expected = model.predict_proba(RECORDS).tolist()
    assert model.predict_proba(SHOUTED).tolist() == model.predict_proba(pd.DataFrame(SHOUTED)).tolist() == expected
    assert model.predict_proba(SHOUTED[0]) == expected[0]
    for name in ("a.csv", "a.jsonl"):
        assert (
            run("predict", path, write(tmp_path / name, SHOUTED)).stdout
            == run("predict", path, path.parent / "a.csv").stdout
        )
    assert weights(
        learn(write(tmp_path / "b.csv", RECORDS[:900]), write(tmp_path / "c.csv", SHOUTED[900:]))
    ) == weights(path)
    numbers = stream_logreg.learn(RECORDS, only=["price", "age"])
    assert numbers.log_odds(pd.DataFrame(SHOUTED)) == pytest.approx(numbers.log_odds(RECORDS))


def test_case_matters_once_a_record_has_had_both():
    records = [{"x": 1, "label": 1}, {"X": 2, "label": 1}, {"X": 3, "x": 4, "Label": "a", "label": 0}]
    records += [{"X": 5, "label": 1}, {"Label": "b", "LABEL": 1}, {"Label": "b"}]
    found = InMemory().features(records)
    assert found[:4] == [{"x": 1}, {"x": 2}, {"X": 3, "x": 4, "Label=a": 1}, {"X": 5}]
    assert found[4:] == [causes.NO_LABEL] * 2
    assert InMemory(ignore=["Age"]).features([{"Age": 1, "age": 2, "label": 1}, {"age": 3, "label": 1}]) == [
        {"age": 2},
        {"age": 3},
    ]


def test_a_twin_of_a_field_does_not_count_as_well(path):
    model = stream_logreg.load(path)
    assert model.predict_proba(RECORDS[0] | {"AGE": 99}) == model.predict_proba(RECORDS[0])


@pytest.mark.parametrize("options", [{}, {"bins": True, "cross": ["site,end", "dwell,device"]}])
def test_an_ignored_field_leaves_the_model_and_stays_out(tmp_path, options):
    path = tmp_path / "m"
    learn(write(tmp_path / "a.jsonl", LEAKY[:1000]), checkpoint=path, **options)
    learn(write(tmp_path / "b.jsonl", LEAKY[1000:1500]), checkpoint=path, ignore=["dwell", "END"])
    learn(write(tmp_path / "c.jsonl", LEAKY[1500:]), checkpoint=path, ignore=["age"])
    assert not [name for name in weights(path) if re.search("dwell|end|age", name)]
    assert stream_logreg.load(path).fields == ["price", "site", "device"]
    assert run_json("evaluate", path, tmp_path / "c.jsonl", "--ignore", "site")["auc"] < 0.85
    learn(write(tmp_path / "d.jsonl", clicks(100, seed=1)), checkpoint=path, category=["age"])
    assert any(name.startswith("age=") for name in weights(path))


def test_dropping_a_field_keeps_the_average_prediction(tmp_path):
    rare = [record | {"plan": "ab"[n % 2], "label": int(n % 23 == 0)} for n, record in enumerate(RECORDS)]
    source, path = write(tmp_path / "a.csv", rare), tmp_path / "m"
    before = stream_logreg.learn(source, path).log_odds(rare).mean()
    assert stream_logreg.learn(source, path, ignore="plan").log_odds(rare).mean() == pytest.approx(before)
    assert "plan" not in stream_logreg.load(path).fields


def test_a_mistake_drops_nothing(tmp_path):
    path = tmp_path / "m"
    learn(write(tmp_path / "a.csv", RECORDS[:500]), checkpoint=path)
    saved, more = path.read_bytes(), write(tmp_path / "b.csv", RECORDS[500:])
    for options in ({"only": ["pirce"]}, {"only": ["age", "pirce"]}, {"label": "site", "positive": ["s0"]}):
        with pytest.raises(Refusal):
            learn(more, checkpoint=path, **options)
        assert path.read_bytes() == saved


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"category": ["site,device"]}, "Repeat it for each"),
        ({"ignore": ["customer"]}, "no field 'customer'"),
        ({"cross": ["site,devise"]}, "Did you mean 'device'"),
        ({"weight": "count"}, "no field 'count'"),
    ],
)
def test_an_option_that_names_no_field_is_an_error(tmp_path, name, options, message):
    with pytest.raises(Refusal, match=message):
        learn(write(tmp_path / name, RECORDS), checkpoint=tmp_path / "m", **options)
    assert not (tmp_path / "m").exists()


def test_an_option_may_name_a_field_that_comes_later_or_has_gone(tmp_path):
    first, second = write(tmp_path / "a.csv", RECORDS[:500]), write(tmp_path / "b.csv", LEAKY[500:900])
    learn(first, second, checkpoint=tmp_path / "m", ignore=["dwell", "end"])
    assert (
        learn(write(tmp_path / "c.csv", RECORDS[900:]), checkpoint=tmp_path / "m", ignore=["dwell"]).model.learned
        == 2000
    )


def test_a_mistyped_option_does_not_pass_when_scoring(path):
    assert (
        "Did you mean 'site'"
        in run("evaluate", path, "-", "--ignore", "sit", input=as_jsonl(RECORDS), fails=True).stderr
    )


def test_input_without_the_models_fields_is_refused(tmp_path, path):
    wrapped = [{"payload": record} for record in RECORDS[:50]]
    assert "little in common" in run("predict", path, write(tmp_path / "a.jsonl", wrapped), fails=True).stderr
    for data in (wrapped, pd.DataFrame(wrapped)):
        with pytest.raises(Refusal, match="little in common"):
            stream_logreg.load(path).predict(data)


def test_an_important_field_that_is_absent_throughout_is_named(tmp_path, path, caplog):
    renamed = [{("cost" if name == "price" else name): value for name, value in row.items()} for row in RECORDS[:50]]
    empty = [record | {"price": None} for record in RECORDS[:50]]
    for name, records in {"a.jsonl": renamed, "a.csv": empty}.items():
        assert "has 'price', which the model" in run("evaluate", path, write(tmp_path / name, records)).stderr
    assert "which the model" not in run("predict", path, write(tmp_path / "b.jsonl", renamed + RECORDS[:1])).stderr
    numbers = stream_logreg.learn(RECORDS, only=["price", "age"])
    for data in (renamed, pd.DataFrame(renamed), pd.DataFrame(empty, dtype=object), np.array([[np.nan, 30]] * 50)):
        caplog.clear()
        numbers.predict(data)
        assert "has 'price', which the model" in caplog.text
    with serving(path) as client:
        assert all("'price'" in answer["warning"] for answer in client.post("/predict", json=renamed).json())


def test_a_model_of_sparse_keys_scores_records_that_have_few_of_them():
    model = stream_logreg.learn([{f"w{n % 40}": 1, f"v{n % 30}": 1, "label": n % 2} for n in range(500)])
    assert len(model.predict([{"new": 1, "other": 1}, {"more": 1, "again": 1, "w1": 1}])) == 2
    with pytest.raises(Refusal, match="little in common"):
        model.predict([{"new": 1}] * 50)


def test_an_option_that_short_cuts_do_not_know_turns_them_off():
    assert numbers_are_single_entries(Settings(alpha=0.1, ignore=["a"]))
    assert not numbers_are_single_entries(Settings(bins=True))
    assert not numbers_are_single_entries(Settings(cross=["a,b"]))


def test_fields_keep_the_order_of_the_columns_whichever_has_a_value_first(tmp_path):
    records = [RECORDS[0] | {"price": None, "site": None}, *RECORDS[1:200]]
    for data in (records, pd.DataFrame(records), write(tmp_path / "a.csv", records)):
        assert stream_logreg.learn(data).fields == ["price", "age", "site", "device"]
