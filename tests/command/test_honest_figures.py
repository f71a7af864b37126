import re

import numpy as np
import pytest

import stream_logreg
from tests.model.test_readings import labelled, raw_events
from tests.support import clicks, learn, run, run_json, write


def loss_on(model, records):
    return np.logaddexp(0, np.array([1 - 2 * each["label"] for each in records]) * model.log_odds(records)).mean()


@pytest.mark.parametrize("plain", [False, True])
def test_further_passes_neither_flatter_the_figures_nor_spoil_the_model(plain):
    records, _ = raw_events(6000)
    once, often = (stream_logreg.learn(records[:3000], passes=passes, plain=plain) for passes in (1, 10))
    assert often.summary["learned"] == 30_000 and often.summary["log_loss"] == once.summary["log_loss"]
    assert loss_on(often, records[3000:]) < 1.01 * loss_on(once, records[3000:])


def by_station():
    random = np.random.default_rng(0)
    station, x = np.repeat(np.arange(12), 2500), random.normal(size=30_000)
    return labelled(3 * np.sin(station * 2.0) * x, station=[f"s{n}" for n in station], x=x)


def test_a_grouped_file_is_noticed_with_the_saved_models_own_figure(tmp_path, caplog):
    records = by_station()
    model = stream_logreg.learn(write(tmp_path / "a.csv", records))
    (figure,) = re.findall(r"'station' groups the records.* about ([\d.]+) on .*--shuffle", caplog.text)
    assert float(figure) == pytest.approx(loss_on(model, records), rel=0.05)
    assert float(figure) > 1.3 * model.summary["log_loss"]


def test_drift_a_shuffle_and_harmless_groups_get_no_notice(tmp_path, caplog):
    learn(write(tmp_path / "a.csv", by_station()), shuffle=True)
    learn(tmp_path / "a.csv", ignore=["station"])
    learn(write(tmp_path / "b.csv", sorted(clicks(20_000), key=lambda record: record["device"])))
    assert "groups the records" not in caplog.text and "gives the label away" not in caplog.text


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, n: 1.5 + n % 7 if y else n % 3 / 2,
        lambda y, n: ["refunded", "disputed"][n % 2] if y else ["paid", "sent", "open"][n % 3],
        lambda y, n: f"2026-03-0{1 + n % 9}" if y and n % 4 else None,
        lambda y, n: ["damaged", "late"][n % 2] if y and n % 5 == 0 else None,
        lambda y, n: f"it came broken on day {n % 9}, and I want my money back" if y and n % 5 == 0 else None,
        lambda y, n: "damaged" if y and n % 5 == 0 else "no refund",
        lambda y, n: 1.5 + n % 7 if y and n % 5 == 0 else 0,
        lambda y, n: "signed for" if not y and n % 5 == 0 else None,
    ],
    ids=["number", "category", "presence", "some", "prose", "filler", "zero", "of negatives"],
)
def test_a_field_that_gives_the_label_away_is_named(tmp_path, caplog, leak):
    records = [r | {"later": leak(r["label"], n), "request": f"r{n}"} for n, r in enumerate(clicks(3000))]
    assert [doubt.field for doubt in learn(write(tmp_path / "a.jsonl", records)).doubts] == ["later"]
    assert "'later' gives the label away" in caplog.text


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    records = [record | {"\x1b[2J": "same"} for record in raw_events(10_000)[0]]
    learn(write(folder / "a.jsonl", records), checkpoint=folder / "m")
    return folder / "m"


def test_fields_lists_readings_importance_presence_and_doubts(model):
    fields = {field["name"]: field for field in run_json("fields", model)["fields"]}
    assert set(list(fields)[:3]) == {"age", "store", "income"} and fields["row"]["importance"] < 0.02
    assert fields["store"]["importance"] == pytest.approx(0.7, rel=0.25)
    assert {"slope", "curve", "missing"} <= set(fields["income"]["readings"])
    assert [fields[name]["presence"] for name in ("income", "request", "row")] == pytest.approx([0.7, 1, 1], abs=0.02)
    assert [name for name, field in fields.items() if not field["doubts"]] == list(fields)[:3]
    table = run("fields", model).stdout
    assert "'row' rises" in table and "'request' has values that hardly ever recur" in table and "\x1b" not in table


def test_a_number_is_one_row_of_weights_and_field_draws_its_curve(model):
    assert [name for name in run_json("weights", model)["weights"] if name.startswith(("age", "store"))] in (
        ["age", "store"],
        ["store", "age"],
    )
    curve = run_json("weights", model, "--field", "AGE")["curve"]
    assert max(curve, key=lambda point: point["effect"])["value"] == pytest.approx(50, abs=8)
    stores = run_json("weights", model, "--field", "store")["curve"]
    assert np.corrcoef([(each["effect"], np.sin(each["value"] * 12.99)) for each in stores], rowvar=False)[0, 1] > 0.9
    assert "log-odds" in run("weights", model, "--field", "age").stdout
    assert "Did you mean 'income'?" in run("weights", model, "--field", "incom", fails=True).stderr


def test_explain_gives_a_number_one_part_with_its_curve(model):
    record = '{"age": 20, "store": 103, "income": 20000}'
    _, row = run("predict", model, "-", "--explain", input=record).stdout.splitlines()
    _, _, log_odds, *parts = row.split(",")
    assert parts[0] == "age" and set(parts[::2]) == {"age", "store", "income"}
    loaded = stream_logreg.load(model)
    assert float(parts[1]) == pytest.approx(float(log_odds) - loaded.log_odds({"store": 103, "income": 20000}))
