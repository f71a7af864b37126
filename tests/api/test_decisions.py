"""The library's side of evaluating, explaining and sharing a model."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from playwright.sync_api import expect
from sklearn.model_selection import cross_val_score

import stream_logreg
from stream_logreg import Refusal
from stream_logreg.sklearn import LogisticRegression
from tests.browser import MARKUP, chromium
from tests.support import clicks, learn, run, run_json, weights, write


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    learn(
        write(folder / "data.jsonl", [row | {MARKUP: MARKUP} for row in clicks(5000)]), checkpoint=folder / "model.ckpt"
    )
    return folder / "model.ckpt"


def test_the_library_gives_what_the_commands_do(path, tmp_path):
    model, records = stream_logreg.load(path), clicks(1000, 1)
    source = write(tmp_path / "new.jsonl", records)
    expected = run_json("evaluate", path, source, "--by", "device", "--against", path)
    for data in (source, records, iter(records), pd.DataFrame(records), pl.DataFrame(records)):
        assert model.evaluate(data, by="device", against=model) == expected
    assert model.describe_fields() == run_json("fields", path)["fields"]
    assert list(model.fields_frame().index) == [field["name"] for field in model.describe_fields()]
    assert model.weights_frame()["weight"].to_dict() == model.weights
    assert model.weights_frame()["standard_error"].to_dict() == run_json("weights", path)["standard_errors"]
    assert model.export("python") == run("export", path, "--to", "python").stdout


def test_an_explanation_adds_up(path):
    model, records = stream_logreg.load(path), clicks(20, 1)
    found = model.explain(pd.DataFrame(records), top=2)
    assert found[0] == model.explain(records[0], top=2)
    assert [each["probability"] for each in found] == model.predict_proba(records).tolist()
    for each in found:
        total = each["rest"] + sum(feature["adds"] for feature in each["features"])
        assert len(each["features"]) == 2 and 1 / (1 + math.exp(-total)) == pytest.approx(each["probability"])


def test_the_report_and_the_notebook_display_stand_alone_and_keep_names_as_text(path, tmp_path):
    report = write(tmp_path / "report.html", run("report", path).stdout)
    with chromium() as browser, browser.new_page() as page:
        troubles = []
        for event in ("pageerror", "console", "request"):
            page.on(event, lambda each: troubles.append(getattr(each, "url", each)))
        page.goto(report.as_uri())
        expect(page.locator("#records")).to_have_text("5,000")
        expect(page.locator("#calibration-chart circle")).to_have_count(12)
        expect(page.locator("summary .name")).to_have_text(["price", "site", "device", "age", MARKUP])
        expect(page.locator("details").first.locator("circle")).to_have_count(15)
        page.fill("#search", "Device=web ")
        expect(page.locator("#found td.name")).to_have_text(["device=web"])
        assert troubles == [report.as_uri()] and not page.locator("img").count()
    with chromium() as browser, browser.new_page() as page:
        page.set_content(stream_logreg.load(path)._repr_html_())
        assert MARKUP in page.inner_text("body") and not page.locator("img").count()


def test_labels_in_the_place_of_the_checkpoint_get_the_way_out():
    for X, y in ((np.ones((2, 2)), np.array([0, 1])), (pd.DataFrame({"a": [1, 2]}), pd.Series([0, 1])), ([{}], [1])):
        with pytest.raises(Refusal, match="not the labels"):
            stream_logreg.learn(X, y)


def raw_frame(count, seed):
    frame = pd.DataFrame(clicks(count, seed))
    hours = np.random.default_rng(seed).integers(0, 24 * 90, count)
    frame = frame.assign(
        at=pd.Timestamp("2026-01-01") + pd.to_timedelta(hours, "h"), site=frame["site"].astype("category")
    )
    return frame.drop(columns="label"), frame["label"].where(hours % 24 > 3, 0).map({0: "stay", 1: "went"})


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_the_adapter_reads_a_raw_frame_as_learn_does(convert, tmp_path):
    X, y = raw_frame(6000, 0)
    model = LogisticRegression(shuffle=False).fit(convert(X), y)
    same = stream_logreg.learn(X.assign(label=y), positive="went")
    assert model.weights_ == same.weights and model.weights_["at@hour=1"] < -0.5 and not hasattr(model, "coef_")
    in_parts = LogisticRegression().partial_fit(convert(X[:100]), y[:100]).partial_fit(convert(X[100:]), y[100:])
    assert in_parts.predict_proba(convert(X))[:, 1] == pytest.approx(same.predict_proba(X))
    model.save(tmp_path / "model.ckpt")
    assert stream_logreg.load(tmp_path / "model.ckpt").evaluate(X.assign(label=y))["auc"] > 0.75
    assert cross_val_score(LogisticRegression(passes=2), convert(X), y, cv=2, scoring="roc_auc").min() > 0.72


def test_class_weight_is_a_weight_for_each_row():
    X, y = raw_frame(3000, 1)
    for data in (X, X[["price", "age"]]):
        by_rows = LogisticRegression().fit(data, y, sample_weight=np.where(y == "went", 4, 1))
        assert LogisticRegression(class_weight={"went": 4, "stay": 1}).fit(data, y).weights_ == by_rows.weights_
        balanced = LogisticRegression(class_weight="balanced").fit(data, y).predict_proba(data)[:, 1]
        assert balanced[y == "went"].mean() + balanced[y == "stay"].mean() == pytest.approx(1, abs=0.1)


def test_a_running_model_gains_a_cross_that_starts_at_0(tmp_path):
    def records(count, seed):
        pairs = np.random.default_rng(seed).integers(0, 2, (count, 2)).tolist()
        return [
            row | {"a": f"a{a}", "b": f"b{b}", "label": a ^ b}
            for row, (a, b) in zip(clicks(count, seed), pairs, strict=True)
        ]

    path, twin, one = tmp_path / "model.ckpt", tmp_path / "twin.ckpt", write(tmp_path / "one.jsonl", records(1, 1))
    for each in (path, twin):
        learn(write(tmp_path / "first.jsonl", records(3000, 0)), checkpoint=each, cross=["site,device"])
    gained, same = learn(one, checkpoint=path, cross=["a,b"]), learn(one, checkpoint=twin)
    assert gained.summary()["log_loss"] == same.summary()["log_loss"]
    assert len(weights(gained).keys() - weights(same).keys()) == 1
    learn(write(tmp_path / "second.jsonl", records(3000, 2)), checkpoint=path, cross=["b, A"])
    assert run_json("status", path)["settings"]["cross"] == ["site,device", "a,b"]
    assert stream_logreg.load(path).evaluate(records(500, 3))["accuracy"] == 1
