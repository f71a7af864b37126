import csv
import io
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from sklearn import metrics

from stream_logreg.cli.main import app
from stream_logreg.jobs import learn as learn_job
from stream_logreg.jobs import monitors
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.settings import RunOptions
from tests.memory import InMemory
from tests.support import as_csv, clicks, environment, learn, run, run_json, start, write


def test_progress_counts_what_is_learned_and_not_what_is_read_ahead(tmp_path, monkeypatch):
    monkeypatch.setattr("stream_logreg.sources.files.text.CHUNK_BYTES", 50_000)
    monkeypatch.setattr(monitors, "_PROGRESS_SECONDS", 0)
    reports, source = [], write(tmp_path / "a.jsonl", clicks(20_000))
    learn_job.learn([str(source)], {"shuffle": True}, RunOptions(), 2000, reports.append)
    assert len(reports) > 10 and reports[-1]["fraction"] == 1
    assert [each["fraction"] for each in reports] == pytest.approx(
        [each["learned"] / 20_000 for each in reports], abs=0.1
    )


def test_learn_says_how_fields_were_read_and_how_good_the_model_is(tmp_path):
    result = run("learn", "-", "-c", tmp_path / "m", "--ignore", "age", "--text", "site", input=as_csv(clicks(500)))
    said = " ".join(result.stderr.split())
    assert all(
        part in said for part in ["number: price", "ignored: age", "text: site", "category: device", "(base rate 0.6"]
    )
    assert not result.stdout
    assert "\x1b" not in result.stderr


def test_a_late_field_is_reported(tmp_path, caplog):
    records = clicks(3000)
    records[2500]["refunded"] = True
    learn(write(tmp_path / "a.jsonl", records))
    assert [message for message in caplog.messages if "New field" in message] == [
        f"New field 'refunded' (category) at {tmp_path}/a.jsonl line 2501. If it gives the label away, --ignore it."
    ]


def test_a_terminal_gets_a_bar_with_the_figures(tmp_path):
    ours, theirs = pty.openpty()
    learner = start(
        "learn", write(tmp_path / "a.csv", clicks(5000)), "-c", tmp_path / "m", stderr=theirs, env={"TERM": "xterm"}
    )
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while more := os.read(ours, 4096):
            screen += more
    assert learner.wait() == 0
    assert all(part in screen.decode() for part in ["━", "/s", "AUC 0.7", "recent:", "observed", "saved"])


def test_progressive_figures_agree_with_scikit_learn():
    records, model = clicks(25_000), InMemory()
    p, y = probabilities(model.learn(records)), np.array([record["label"] for record in records])
    found = model.checkpoint.summary()
    recent = slice(-found["recent"]["records"], None)
    assert (found["log_loss"], found["accuracy"]) == pytest.approx((metrics.log_loss(y, p), np.mean((p >= 0.5) == y)))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, p), abs=1e-4)
    assert found["recent"]["log_loss"] == pytest.approx(metrics.log_loss(y[recent], p[recent]))
    assert found["recent"]["base_log_loss"] == pytest.approx(
        metrics.log_loss(y[recent], np.full_like(p, y[recent].mean())[recent])
    )


def test_weights_are_ranked_alike_in_any_units(tmp_path):
    def ranking(factor):
        model = InMemory()
        model.learn([record | {"price": record["price"] * factor} for record in clicks(5000)])
        return list(model.checkpoint.weights().as_dict()["weights"])[:5]

    assert ranking(1e6) == ranking(1e-6)
    assert ranking(1)[0] == "price"


def test_names_stay_text_in_the_table_and_in_csv(tmp_path):
    records = [{"=cmd()": n % 2, "c": "\x1b]0;x\x07[red]\u202e", "label": n % 2} for n in range(50)]
    learn(write(tmp_path / "a.jsonl", records), checkpoint=tmp_path / "m")
    table = run("weights", tmp_path / "m").stdout
    assert "c=\\x1b]0;x\\x07[red]\\u202e" in table
    assert "odds ratio" in table
    rows = list(csv.DictReader(io.StringIO(run("weights", tmp_path / "m", "--csv", "--match", "CMD").stdout)))
    assert [row["feature"] for row in rows] == ["(intercept)", "'=cmd()"]
    assert list(run_json("weights", tmp_path / "m", "--top", 1)["weights"]) == ["=cmd()"]


@pytest.mark.parametrize("arguments", [["weights", "m"], ["status", "m"], ["--help"], ["learn", "--help"]])
def test_light_commands_import_nothing_heavy(tmp_path, arguments):
    learn(write(tmp_path / "a.csv", clicks(50)), checkpoint=tmp_path / "m")
    command = [sys.executable, "-X", "importtime", "-m", "stream_logreg", *arguments]
    result = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numba", "pyarrow", "kafka", "scipy"}


@pytest.mark.parametrize("name", list(app.commands))
def test_every_help_has_an_example_and_no_python_types(name):
    text = run(name, "--help").stdout
    assert f"Example: stream-logreg {name}" in text
    assert not re.search(r"<\w\S*>", text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learn", "absent.csv"], "no file or folder absent.csv"),
        (["learn", "localhost:9092/clicks"], "write kafka://localhost:9092/clicks"),
        (["learn", "a.csv", "--alpha", "0"], "--alpha must be"),
        (["learn", "a.csv", "--checkpoint-every", "soon"], "--checkpoint-every takes"),
        (["learn", "a.csv", "-c", "a.csv"], "not a stream-logreg checkpoint"),
        (["weights", "absent"], "no checkpoint at absent"),
    ],
)
def test_errors_are_short(tmp_path, arguments, message):
    write(tmp_path / "a.csv", clicks(20))
    said = run(*arguments, cwd=tmp_path, fails=True).stderr
    assert message in said
    assert len(said.splitlines()) <= 2


def test_the_demo_finds_the_true_weights_before_and_after_the_drift():
    output = run("demo").stdout
    rows = [
        [float(cell) for cell in line.split()[1:]]
        for line in output.splitlines()
        if line.startswith(("tags=", "price"))
    ]
    assert len(rows) == 5
    assert "█" in output
    for before, halfway, after, final in rows:
        assert (halfway, final) == pytest.approx((before, after), abs=0.25)


def test_a_name_that_the_terminal_cannot_show_is_written_out(tmp_path):
    learn(write(tmp_path / "a.csv", "name,label\n" + "Zoë,1\nAl,0\n" * 5), checkpoint=tmp_path / "m")
    for options in ([], ["--csv"]):
        assert "name=Zo\\xeb" in run("weights", tmp_path / "m", *options, env={"PYTHONIOENCODING": "ascii"}).stdout
