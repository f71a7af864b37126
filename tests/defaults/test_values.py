"""Values that are written in unusual ways, going in and coming out."""

import json
import random

import pytest

import stream_logreg
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.live import LiveReport, read_live, write_live
from stream_logreg.jobs.status import status_of
from stream_logreg.page.figures import ModelFigures
from stream_logreg.page.report import report
from stream_logreg.sources.source import Health
from tests.export.databases import in_duckdb
from tests.export.test_export import as_text, module_of, predicted
from tests.memory import InMemory
from tests.support import clicks, learn, run, write

AMOUNTS = ["2,500.00", "2.500,00", "$2,500.00", "2500 EUR", "USD 2500", "2,500.00 GBP", "2.500,00 €"]
SAME_TIME = ["2026-03-01 17:30 PST", "2026-03-01 20:30:00 EST", "2026-03-02 02:30 CET", "2026-03-02T10:30 JST"]


def features(value):
    return InMemory().features([{"v": value, "label": 1}])[0]


@pytest.mark.parametrize("written", [*AMOUNTS, "\uff12\uff15\uff10\uff10\uff0e\uff10"])
def test_an_amount_that_shows_its_marks_is_a_number(written):
    assert features(written) == {"v": 2500}


@pytest.mark.parametrize("written", ["1,2,3", "1.2,3", "25 ABC", "1,23.4"])
def test_text_that_may_be_something_else_is_not(written):
    assert features(written) == {f"v={written}": 1}


@pytest.mark.parametrize("written", [*SAME_TIME, "Sun, 01 Mar 2026 18:30:00 PDT", "2026-03-02 09:30 +0800 PST"])
def test_a_named_zone_moves_the_time(written):
    assert features(written) == {"v@hour=1": 1, "v@weekday=Mon": 1, "v@month=Mar": 1}


def test_the_exports_read_amounts_and_zones_as_predict_does():
    chance = random.Random(0)
    pairs = [(round(chance.lognormvariate(6, 1.5), 2), chance.randrange(24)) for _ in range(3000)]
    records = [{"a": a, "at": f"2026-03-02T{h:02}:30Z", "label": int(a * (1 + h % 3) > 900)} for a, h in pairs]
    checkpoint = stream_logreg.learn(records)._checkpoint
    new = [{"a": amount, "at": time} for amount in AMOUNTS for time in SAME_TIME]
    expected = pytest.approx([predicted(checkpoint, [{"a": 2500, "at": "2026-03-02T01:30Z"}])[0]] * len(new), abs=1e-6)
    assert list(predicted(checkpoint, new)) == expected
    assert list(map(module_of(checkpoint), new)) == expected
    assert list(in_duckdb(stream_logreg.learn(records).export("sql"), as_text(new))) == expected


@pytest.mark.parametrize("options", [{}, {"plain": True}, {"cross": ["email,plan"]}])
def test_pages_name_nobody(tmp_path, options):
    chance, records = random.Random(0), []
    for n in range(2000):
        user = chance.randrange(20)
        records.append(
            {
                "email": f"ann{user}@example.com",
                "ip": f"203.0.113.{user}",
                "phone": f"+44 7911 1234{user:02}",
                "url": f"https://example.com/reset?token=secret{user}",
                "name": "Rarename" if n == 1500 else "unknown",
                "credit": {f"ann{user}@example.com": 1},
                "plan": chance.choice(["pro", "free"]),
                "label": int(chance.random() < user / 20),
            }
        )
    checkpoint = learn(write(tmp_path / "a.jsonl", records), **options)
    for shown in (report(checkpoint), json.dumps(ModelFigures(checkpoint).search("e"))):
        assert "plan=free" in shown or "domain=example.com" in shown
        assert [each for each in ("@example.com", "203.0.113.", "7911 ", "secret", "Rarename") if each in shown] == []


def test_what_the_commands_say(tmp_path):
    path, records = tmp_path / "m", [each | {"id": f"e{n}"} for n, each in enumerate(clicks(6000))]
    first, second = (run("learn", write(tmp_path / "a.csv", records[:n]), "-c", path).stderr for n in (5000, 6000))
    assert ("hardly ever recur" in first, "hardly ever recur" in second) == (True, False)
    assert f"({read_checkpoint(path).summary()['features']:,} with" in run("weights", path).stdout
    scored = run("predict", path, "-", "--id", "id", input=json.dumps(records[0] | {"id": "-aZ3"}) + "\n{broken\n")
    assert scored.stdout.splitlines()[1].startswith("'-aZ3,0.")  # or it would be minus the cell AZ3
    assert "1 record could not" in scored.stderr


def test_a_report_from_before_the_save_shows_nothing_unsaved(tmp_path):
    checkpoint = learn(write(tmp_path / "a.csv", clicks(500)), checkpoint=tmp_path / "m")
    write_live(tmp_path / "m", LiveReport(checkpoint.model_id, summary=checkpoint.summary() | {"learned": 100}))
    assert status_of(checkpoint, tmp_path / "m")["live"]["learned"] == 500


def test_a_request_that_the_stop_cut_short_is_not_blamed_on_the_broker(tmp_path):
    sources = {"cut": Health(note="no answer"), "away": Health(note="no answer", is_away=True)}
    write_live(tmp_path / "m", LiveReport("id", ending="stopped", sources=sources))
    assert [each.note for each in read_live(tmp_path / "m", "id").sources.values()] == [None, "no answer"]
