"""A value that could be read in two ways gives the clean result or says so, and never passes for a typical one."""

import datetime
import json
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stream_logreg
from stream_logreg import Refusal
from stream_logreg.river import LogisticRegression
from stream_logreg.sources.files import text
from tests.export.databases import in_duckdb
from tests.export.test_export import assert_same, module_of, predicted
from tests.serve.running import serving
from tests.support import clicks, learn, run, weights, write

CLEAN = [record | {"price": round(100 * record["price"])} for record in clicks(2000)]
UNCLEAR = ["2,500", "$2,500", "12 kg", "12kg", "1250kg", "<5", "about 12", "25 ZAR", "1.2.3"]


def priced(spell):
    return [record | {"price": spell(record["price"])} for record in CLEAN]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    stream_logreg.learn([*CLEAN, CLEAN[0] | {"price": "unknown"}], path := tmp_path_factory.mktemp("model") / "m")
    return path


@pytest.mark.parametrize(("written", "number"), [("2,5", 2.5), ("1250,50 €", 1250.5), ("0,125", 0.125), ("0900", 900)])
def test_a_number_whose_meaning_is_clear_scores_as_itself(path, written, number):
    model = stream_logreg.load(path)
    assert model.predict_proba(CLEAN[0] | {"price": written}) == model.predict_proba(CLEAN[0] | {"price": number})


@pytest.mark.parametrize("written", UNCLEAR)
def test_the_library_does_not_score_an_unclear_number(path, written):
    model, odd = stream_logreg.load(path), CLEAN[0] | {"price": written}
    for data in (odd, [*CLEAN, odd], pd.DataFrame([*CLEAN, odd])):
        with pytest.raises(Refusal, match=r"unclear number .* in field 'price' \(write it plainly"):
            model.predict_proba(data)
    assert module_of(model._checkpoint)(odd) is None
    assert in_duckdb(model.export("sql"), pa.Table.from_pylist([odd])) == [None]


def test_nor_does_the_command_or_the_server(path):
    odd = CLEAN[0] | {"price": "2,500"}
    scored = run("predict", path, "-", input=json.dumps(odd) + "\n" + json.dumps(CLEAN[0]))
    assert "unclear number '2,500'" in scored.stderr and "--decimal" in scored.stderr
    settled = run("predict", path, "-", "--decimal", ".", input=json.dumps(odd)).stdout.split()[1].split(",")[0]
    assert float(settled) == stream_logreg.load(path).predict_proba(odd | {"price": 2500})
    with serving(path) as client:
        alone, (among,) = client.post("/predict", json=odd), client.post("/predict", json=[odd]).json()
    assert alone.status_code == 422 and "unclear number" in alone.text and "unclear number" in among["error"]


def test_words_and_codes_among_numbers_are_still_scored(path):
    assert 0 < stream_logreg.load(path).predict_proba(CLEAN[0] | {"price": "A12"}) < 1
    model = stream_logreg.learn(priced(lambda price: "3+" if price > 5000 else price % 3))
    assert model.summary["rejected"] == 0 and 0 < model.predict_proba(CLEAN[0] | {"price": "4+"}) < 1


def test_a_decimal_comma_is_learned_as_a_point_is():
    commas = priced(lambda price: f"{price / 100:.2f}".replace(".", ","))
    assert stream_logreg.learn(commas).weights == stream_logreg.learn(priced(lambda price: price / 100)).weights


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize("written", ["12 kg", "12kg", "1.5GB", "1250ms", "1000mb"])
def test_a_stray_unclear_number_is_rejected(tmp_path, suffix, written):
    records = [*CLEAN[:1500], CLEAN[0] | {"price": written}, *CLEAN[1500:]]
    checkpoint = learn(write(tmp_path / f"a.{suffix}", records))
    assert checkpoint.rejects == {"unclear number": 1}
    assert weights(checkpoint) == weights(learn(write(tmp_path / "clean.csv", CLEAN)))


def test_a_code_that_starts_with_digits_is_no_unclear_number():
    model = stream_logreg.learn([*CLEAN, *(CLEAN[0] | {"price": code} for code in ("221B", "15056BL", "12kgx", "kg"))])
    assert model.summary["rejected"] == 0


def test_many_are_refused_until_an_option_settles_them():
    with pytest.raises(Refusal, match="Pass --decimal"):
        stream_logreg.learn(commas := priced("{:,}".format))
    clean = stream_logreg.learn(CLEAN).weights
    assert stream_logreg.learn(commas, decimal=".").weights == clean
    points = priced(lambda price: f"{price:,}".replace(",", "."))
    model = stream_logreg.learn(points, decimal=",")
    assert model.weights == clean
    for records in (points[:50], priced(lambda price: price / 1000)[:50]):
        expected = predicted(model._checkpoint, records)
        assert_same(list(map(module_of(model._checkpoint), records)), expected, records)
        assert_same(in_duckdb(model.export("sql"), pa.Table.from_pylist(records)), expected, records)


def test_a_field_whose_values_all_have_units_is_a_category():
    assert "price=1 months" in stream_logreg.learn(priced(lambda price: f"{price % 2} months")).weights


def test_a_pinned_category_keeps_every_code_apart_in_every_format(tmp_path):
    codes = ["NA", "None", "null", None, "aZ3", "Az3", "DE", "n/a"]
    records = [{"code": codes[n % 8], "label": n % 2} for n in range(800)]
    model = stream_logreg.learn(records, category=["code"])
    assert set(model.weights) == {"code is missing", *(f"code={code}" for code in codes if code)}
    assert (model.predict_proba(records[:8]) > 0.5).tolist() == [False, True] * 4
    pl.DataFrame(records).write_parquet(tmp_path / "a.parquet")
    files = [write(tmp_path / name, records) for name in ("a.csv", "a.jsonl")]
    for data in (*files, tmp_path / "a.parquet", pd.DataFrame(records)):
        assert stream_logreg.learn(data, category=["code"]).weights == model.weights
    expected, records = model.predict_proba(records[:8]), records[:8]
    assert_same(list(map(module_of(model._checkpoint), records)), expected, records)
    assert_same(in_duckdb(model.export("sql"), pa.Table.from_pylist(records)), expected, records)


def dated(spelling, days):
    moments = [datetime.date(2026, 4, 1) + datetime.timedelta(day) for day in days]
    return [{"day": f"{each:{spelling}}", "label": int(each.weekday() > 4)} for each in moments]


DAYS = [2, *random.Random(0).choices(range(300), k=1500)]


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize("days", [DAYS, sorted(DAYS), [2] * 1200 + DAYS], ids=["mixed", "sorted", "shown late"])
def test_any_format_shows_whether_its_day_comes_first(tmp_path, caplog, spelling, days):
    records, clean = dated(spelling, days), stream_logreg.learn(dated("%Y-%m-%d", days))
    for data in (write(tmp_path / "a.jsonl", records), write(tmp_path / "a.csv", records), pd.DataFrame(records)):
        model = stream_logreg.learn(data)
        assert model.weights == clean.weights
        assert model.predict_proba(records[0]) == clean.predict_proba({"day": "2026-04-03"}) or days[0] != 2
    assert "--date-order" not in caplog.text


def test_the_order_is_remembered_from_one_record_or_chunk_to_the_next(tmp_path, monkeypatch):
    records, clean = (dated(spelling, [20, 24] * 50 + [2, 3] * 50) for spelling in ("%d/%m/%Y", "%Y-%m-%d"))
    one_by_one = LogisticRegression()
    for record in records:
        one_by_one.learn_one({"day": record["day"]}, record["label"])
    assert one_by_one.weights == stream_logreg.learn(clean).weights
    monkeypatch.setattr(text, "CHUNK_BYTES", 1000)
    assert stream_logreg.learn(write(tmp_path / "a.jsonl", records)).weights == one_by_one.weights


def test_an_unclear_date_is_neither_learned_nor_scored_by_halves():
    with pytest.raises(Refusal, match="--date-order dmy"):
        stream_logreg.learn(dated("%d/%m/%Y", range(12)))
    model = stream_logreg.learn(dated("%Y-%m-%d", DAYS))
    assert model.predict_proba({"day": "13/04/2026"}) == model.predict_proba({"day": "2026-04-13"})
    with pytest.raises(Refusal, match="unclear date '03/04/2026'"):
        model.predict_proba({"day": "03/04/2026"})
    assert module_of(model._checkpoint)({"day": "03/04/2026"}) is None


def test_a_few_unclear_dates_in_a_file_are_told_of_and_many_stop_it(tmp_path, caplog):
    model = stream_logreg.learn(write(tmp_path / "a.csv", dated("%d/%m/%Y", range(4, 12))))
    assert "--date-order dmy" in caplog.text and not any("weekday" in name for name in model.weights)
    assert 0 < model.predict_proba({"day": "03/04/2026"}) < 1
    with pytest.raises(Refusal, match="--date-order dmy"):
        stream_logreg.learn(write(tmp_path / "b.csv", dated("%d/%m/%Y", [*range(12)] * 9)))
