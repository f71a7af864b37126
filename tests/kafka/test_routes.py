"""Topics give what the other routes do."""

import io

import pandas as pd
import pytest

import stream_logreg
from tests.features.awkward import ARGUMENTS, OPTIONS, ROWS, write_files
from tests.kafka.commands import messages, topic_with
from tests.support import clicks, learn, run, write


@pytest.mark.parametrize("name", ["python.jsonl", "pandas.csv", "pandas.parquet"])
def test_awkward_values_that_are_published(broker, tmp_path, name):
    url, path = broker.url(broker.create_topic()), tmp_path / "m.ckpt"
    run("publish", write_files(tmp_path)[name], url)
    run("learn", url, "--until-end", "-c", path, *ARGUMENTS)
    expected = stream_logreg.learn(ROWS, **OPTIONS)
    assert stream_logreg.load(path).weights == expected.weights
    scores = pd.read_csv(io.StringIO(run("predict", path, url, "--until-end").stdout))
    assert scores["probability"].tolist() == expected.predict_proba(ROWS).tolist()


@pytest.mark.parametrize("ending", [["--until-end"], []])
def test_a_topic_without_the_models_fields_is_refused(broker, tmp_path, ending):
    learn(write(tmp_path / "a.csv", clicks(500)), checkpoint=tmp_path / "m")
    _, url = topic_with(broker, messages({"schema": {"type": "struct"}, "payload": row} for row in clicks(50)))
    result = run("predict", tmp_path / "m", url, *ending, fails=True)
    assert "payload.age" in result.stderr and "little in common" in result.stderr and not result.stdout.count("\n") > 1


def test_a_live_topic_that_stops_fitting_is_refused(broker, tmp_path):
    learn(write(tmp_path / "a.csv", clicks(500)), checkpoint=tmp_path / "m")
    padded = [{"payload": row, "schema": "x" * 2000} for row in clicks(5000)]
    _, url = topic_with(broker, messages(clicks(50) + padded))
    assert "little in common" in run("predict", tmp_path / "m", url, fails=True).stderr
