"""`--where` and `--positive-when`."""

import operator
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stream_logreg
from stream_logreg import Refusal
from tests.support import as_jsonl, clicks, learn, learned, run, run_json, weights, write

OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
CHANCE = random.Random(0)
RECORDS = [
    r | {"kind": CHANCE.choice(["view", "buy", "ping"]), "stars": CHANCE.choice([1, 3, 4, 5, None])}
    for r in clicks(900)
]


def saved(folder, suffix, records):
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(records), folder / "a.parquet")
    return folder / "a.parquet" if suffix == "parquet" else write(folder / f"a.{suffix}", records)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("sign", OPERATORS)
def test_a_condition_equals_preparing_the_records(tmp_path, suffix, sign):
    def holds(record, if_absent):
        return if_absent if record["stars"] is None else OPERATORS[sign](record["stars"], 4)

    source, kept = saved(tmp_path, suffix, RECORDS), [record for record in RECORDS if holds(record, sign == "!=")]
    found = learn(source, where=f"stars {sign} 4.0")
    assert weights(found) == weights(learn(write(tmp_path / "b.jsonl", kept)))
    assert (found.filtered, found.rejected) == (len(RECORDS) - len(kept), 0)
    labelled = [record | {"label": holds(record, False), "stars": None} for record in RECORDS]
    assert weights(learn(source, positive_when=f"Stars{sign}4")) == weights(
        learn(write(tmp_path / "b.jsonl", labelled))
    )


@pytest.mark.parametrize(
    ("conditions", "record", "holds"),
    [
        (["kind=view", "kind=buy"], {"kind": "BUY"}, True),
        (["kind=view", "n>1"], {"kind": "view", "n": "1"}, False),
        (["kind!=a", "kind!=b"], {"kind": "b"}, False),
        (["kind=='a b'"], {"kind": "a b"}, True),
        (["n=1"], {"n": "1.0"}, True),
        (["n>1"], {"n": "many"}, False),
        (["tags=x"], {"tags": ["y", "x"]}, True),
        (["tags!=x"], {"tags": ["y", "x"]}, False),
        (["codes=7"], {"codes": [3, 7]}, True),
        (["user.plan=pro"], {"user": {"plan": "pro"}}, True),
        (["items[].n>=2"], {"items": [{"n": 1}, {"n": 2}]}, True),
        (["note="], {"note": None}, True),
        (["note!="], {"note": "NA"}, False),
        (["note!="], {"note": 0}, True),
        (["id=9007199254740993"], {"id": 9007199254740992}, False),
        (["id=9007199254740993"], {"id": "9007199254740993"}, True),
        (["at>=2026-03-01"], {"at": "2026-03-01T00:30+01:00"}, False),
        (["at>=2026-03-01"], {"at": 1772409600}, True),
    ],
)
def test_what_holds(tmp_path, conditions, record, holds):
    learn(write(tmp_path / "a.jsonl", RECORDS), checkpoint=tmp_path / "m")
    found = learn(
        write(tmp_path / "b.jsonl", [RECORDS[0] | {"kind": None} | record]), checkpoint=tmp_path / "m", where=conditions
    )
    assert found.model.learned == len(RECORDS) + holds


def test_nothing_else_about_a_record_that_is_left_out_matters(tmp_path):
    others = [{"kind": "ping", "load": 1e999, "label": "up", f"new{n}": 1} for n in range(3000)]
    found = learn(
        write(tmp_path / "a.jsonl", as_jsonl(others + RECORDS).replace("Infinity", "1e999")), where="kind!=ping"
    )
    assert found.rejected == 0 and set(found.kinds()) == set(RECORDS[0]) - {"label"}


def test_a_flood_is_seen_among_records_that_are_left_out(tmp_path):
    records = [{"kind": "buy" if n % 10 == 0 else "ping", "x": n} for n in range(20_000)]
    with pytest.raises(Refusal, match="(?s)missing label.*--positive-when"):
        learn(write(tmp_path / "a.jsonl", RECORDS + records), where="kind=buy")


@pytest.mark.parametrize(
    ("option", "condition", "said"),
    [
        ("--where", "kind=bye", "'kind=bye' holds for none of 900 records. Its field has buy, ping, view."),
        ("--where", "kinds=buy", "None has that field; did you mean 'kind'?"),
        ("--positive-when", "stars>5", "Its field has 1, 3, 4, 5."),
        ("--where", "stars>many", "needs a number or a time"),
        ("--where", "stars", "is not a condition"),
    ],
)
def test_a_condition_that_cannot_hold_is_reported_and_nothing_is_saved(tmp_path, option, condition, said):
    source = write(tmp_path / "a.jsonl", RECORDS)
    assert said in run("learn", source, "-c", tmp_path / "m", option, condition, fails=True).stderr
    assert not (tmp_path / "m").exists()


def test_a_mistyped_condition_does_not_move_a_models_position(tmp_path):
    learn(write(tmp_path / "a.jsonl", RECORDS[:300]), checkpoint=tmp_path / "m")
    learn(write(tmp_path / "a.jsonl", RECORDS), checkpoint=tmp_path / "m", where="kind=bye", every=50)
    learn(tmp_path / "a.jsonl", checkpoint=tmp_path / "m")
    assert learned(tmp_path / "m") == 900


def test_evaluate_remembers_the_conditions_and_predict_scores_every_record(tmp_path):
    source, path, buys = write(tmp_path / "a.csv", RECORDS), tmp_path / "m", sum(r["kind"] == "buy" for r in RECORDS)
    run("learn", source, "-c", path, "--where", "kind=buy", "--positive-when", "stars>=4")
    found = run_json("evaluate", path, source)
    assert (
        (found["records"], found["filtered"])
        == (buys, 900 - buys)
        == (learned(path), run_json("status", path)["filtered"])
    )
    everything = run("predict", path, source).stdout.splitlines()[1:]
    chosen = [row for row, record in zip(everything, RECORDS, strict=True) if record["kind"] == "view"]
    assert run("predict", path, source, "--where", "kind=view").stdout.splitlines()[1:] == chosen
    assert stream_logreg.load(path).predict_proba(RECORDS[:1]) == pytest.approx([float(everything[0].split(",")[0])])
    assert (
        "can't be used with --label"
        in run("learn", source, "--positive-when", "a=1", "--label", "b", fails=True, cwd=tmp_path).stderr
    )
