"""Each export against `predict`."""

import ast
import json
import os
import random
import subprocess
import sys
from functools import cache
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_logreg
from scripts.benchmarks.quality import RAW_SETS, SETS
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.export import standalone
from stream_logreg.export.targets import export
from stream_logreg.features.checks import UnclearValueCheck
from stream_logreg.features.reader import Purpose
from stream_logreg.jobs.publish import messages_of
from stream_logreg.jobs.score import Scoring
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.scoring.scorer import Scorer
from stream_logreg.settings import RunOptions
from stream_logreg.sources.choice import open_source
from stream_logreg.sources.memory.dicts import dict_chunks
from tests.export import values
from tests.export.databases import in_duckdb, postgres
from tests.support import POINTS, SHARED, learn, needs_shared, run, write

OPTIONS = {
    "default": {},
    "plain": {"plain": True, "text": ["title"], "bins": True, "negative_rate": 0.5},
    "pinned": {
        "text": ["title"],
        "category": ["code"],
        "date": ["created_at"],
        "number": ["amount"],
        "date_order": "mdy",
    },
    "crossed": {"cross": ["code,from", "price,title", "tags,created_at", "price,amount"], "bins": True},
    "comma": {"decimal": ","},
    "textbook": {"alpha": 0.02, "scale": "minmax", "init": 0.01},
    "evicted": {"max_features": 300, "l1": 1e-4},
}
PUBLIC = {name: options for name, (options, *_) in SETS.items()} | {
    "adult.test": {"no_header": True, "label": "15", "positive": [">50K."]},
    "spambase.data": {"no_header": True, "label": "58", "shuffle": True},
    "a9a.t": {},
    "points100.csv": {},
    **{f"raw/{name}.csv.gz": options for name, (options, *_) in RAW_SETS.items()},
}


@pytest.fixture(scope="module")
def in_postgres():
    with postgres() as score:
        yield score


def learned(records, **options) -> Checkpoint:
    """However many of them are unclear."""
    with mock.patch.object(UnclearValueCheck, "decoded"):
        return stream_logreg.learn(records, **options)._checkpoint


def predicted(checkpoint, records):
    return np.concatenate([probabilities(each.log_odds) for each in Scorer(checkpoint).of_chunks(dict_chunks(records))])


def module_of(checkpoint):
    exec(export(checkpoint, "python"), names := {"__name__": "exported"})

    def probability(record):
        try:
            return names["probability"](record)
        except ValueError:
            return None

    return probability


def assert_same(found, expected, records, may_be_null=False):
    found = np.array(found, float)
    is_same = np.isclose(found, expected, rtol=0, atol=1e-6, equal_nan=True) | (np.isnan(found) & may_be_null)
    assert is_same.all(), (f"{(~is_same).sum()} differ", found[~is_same][0], records[int(np.argmin(is_same))])


def as_text(records):
    """A table of text, and of lists of it, as a CSV file would be loaded."""
    names = dict.fromkeys(name for record in records for name in record)

    def text(value):
        return value if value is None or isinstance(value, str | list) else json.dumps(value)

    return pa.table({name: [text(record.get(name)) for record in records] for name in names})


@pytest.mark.parametrize("name", OPTIONS)
def test_python_on_awkward_records(name):
    chance = random.Random(0)
    known, new = (
        [values.nested(row, chance) for row in values.records(n, seed, True)] for seed, n in enumerate([4000, 1000])
    )
    options = OPTIONS[name] | ({"cross": ["tags,tags", "items,code"]} if name == "crossed" else {})
    checkpoint = learned(known, **options)
    assert_same(list(map(module_of(checkpoint), new)), predicted(checkpoint, new), new)


@pytest.mark.parametrize("name", OPTIONS)
def test_sql_on_awkward_records(name, in_postgres):
    checkpoint = learned(values.records(4000, 0, rare=True), **OPTIONS[name])
    query = export(checkpoint, "sql")
    for rare in (False, True):
        table = as_text(values.records(500, 1, rare))
        for database in (in_duckdb, in_postgres):
            found, records = database(query, table), table.to_pylist()
            assert_same(found, predicted(checkpoint, records), records, may_be_null=True)
            assert np.isnan(np.array(found, float)).mean() < (0.6 if rare else 0.15)


def test_sql_on_typed_columns(in_postgres):
    chance = np.random.default_rng(0)
    sent = np.datetime64("2026-01-01", "us") + chance.integers(0, 10**13, 3000).astype("m8[us]")
    columns = {
        "user_id": chance.choice([12345678902.0, 7.0, 1e22], 3000),
        "n": chance.integers(-3, 9, 3000),
        "sent": sent,
    }
    columns |= {"member": chance.random(3000) < 0.5, "day": sent.astype("M8[D]"), "x": chance.lognormal(0, 9, 3000)}
    table = pa.table(columns | {"label": chance.random(3000) < 0.2 + 0.5 * columns["member"]})
    model = stream_logreg.learn(table)
    for database in (in_duckdb, in_postgres):
        assert_same(database(model.export("sql"), table), model.predict_proba(table), table.to_pylist())


@cache
def _awkward_model():
    checkpoint = learned(values.records(3000, 0, rare=True))
    return checkpoint, module_of(checkpoint)


PIECES = [
    *"0123456789 -+.,:/%$()TZe@?#&=_aé\n",
    "00",
    "12",
    "2026",
    "03",
    "Mar",
    "PM",
    "://",
    "www.",
    "good",
    "好",
    "::",
]


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=9).map("".join), min_size=20, max_size=20))
def test_python_reads_any_text_as_predict_does(texts):
    checkpoint, probability = _awkward_model()
    records = [dict.fromkeys(("any", "user_id", "created_at", "amount", "from"), text) for text in texts]
    assert_same(list(map(probability, records)), predicted(checkpoint, records), records)


@needs_shared
@pytest.mark.parametrize("name", PUBLIC)
def test_every_export_on_public_data(name, tmp_path, in_postgres):
    path = tmp_path / "model.ckpt"
    checkpoint = learn(SHARED / name, checkpoint=path, **PUBLIC[name])
    expected = np.concatenate(
        [probabilities(s.log_odds) for s in Scoring(path, str(SHARED / name), {}, RunOptions(), Purpose())]
    )
    lines = messages_of(open_source(str(SHARED / name), checkpoint.settings, RunOptions()), checkpoint.settings)
    lines = [texts.data[start:end].tobytes() for texts in lines for start, end in zip(*texts[1:], strict=True)]
    step = len(lines) // int(os.environ.get("EXPORT_RECORDS", 400)) + 1
    records = [
        dict(p.split(":") for p in line.decode().split()[1:]) if name == "a9a.t" else json.loads(line)
        for line in lines[::step]
    ]
    assert_same(list(map(module_of(checkpoint), records)), expected[::step], records)
    query, absent = (
        export(checkpoint, "sql"),
        dict.fromkeys([*checkpoint.kinds(), *map(str, range(1, 124 * (name == "a9a.t")))]),
    )
    for database in (in_duckdb, in_postgres):
        assert_same(database(query, as_text([absent | each for each in records])), expected[::step], records)


def test_the_command_prints_a_module_that_needs_only_the_standard_library_and_json_with_its_tests(tmp_path):
    path, data = tmp_path / "model.ckpt", write(tmp_path / "data.jsonl", values.records(2000, 0))
    learn(data, checkpoint=path)
    module = write(tmp_path / "exported.py", run("export", path, "--to", "python").stdout)
    calls = [node.value.func.id for node in ast.parse(module.read_text()).body[-2:-1]]
    assert calls == ["load"] and module.read_text().partition("MODEL = load(")[2].isascii()
    description = write(tmp_path / "model.json", run("export", path, "--to", "json").stdout)
    tests = json.loads(description.read_text())["tests"]
    script = "import json, exported; tests = json.load(open('model.json'))['tests']\n"
    script += "print([exported.probability(each['record']) for each in tests])"
    found = subprocess.run([sys.executable, "-S", "-E", "-c", script], cwd=tmp_path, capture_output=True, check=True)
    rows = run("predict", path, write(tmp_path / "tests.jsonl", [each["record"] for each in tests])).stdout.split()[1:]
    expected = [float(row.split(",")[0]) for row in rows]
    assert json.loads(found.stdout) == pytest.approx(expected, abs=1e-9) == [each["probability"] for each in tests]
    assert len(set(expected)) > 60


def test_namespaces_are_named_as_in_weights(tmp_path):
    lines = [f"{1 if n % 3 else -1} |user a b:{n % 7} |item c{n % 4}" for n in range(3000)]
    path, data = tmp_path / "model.ckpt", write(tmp_path / "data.vw", "\n".join(lines))
    probability = module_of(learn(data, checkpoint=path))
    expected = [float(row.split(",")[0]) for row in run("predict", path, data).stdout.split()[1:29]]
    assert [probability({"user^a": 1, "user^b": n % 7, f"item^c{n % 4}": 1}) for n in range(28)] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("options", "named"), [({}, "items[].sku"), ({"ignore": ["items"], "cross": ["tags,tags"]}, "cross of 'tags'")]
)
def test_what_sql_cannot_express_is_refused_by_name(options, named):
    records = [row | {"items": [{"sku": "a"}]} for row in values.records(200, 0)]
    with pytest.raises(Refusal) as refusal:
        export(learned(records, **options), "sql")
    assert named in str(refusal.value)


def test_a_wrong_export_is_never_printed(monkeypatch):
    monkeypatch.setattr(standalone, "parse_number", lambda *_: 1.0)
    with pytest.raises(Refusal, match="would not score"):
        export(learn(POINTS), "json")
