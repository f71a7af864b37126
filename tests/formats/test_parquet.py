import json
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stream_logreg
from stream_logreg.errors import Refusal
from stream_logreg.features.reader import Purpose
from stream_logreg.formats.arrow.format import rows_of
from stream_logreg.formats.format import NUMBERS
from stream_logreg.formats.scanner import Scanner
from stream_logreg.jobs.score import Scoring
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.memory.dicts import encode
from stream_logreg.sources.memory.frames import frame_chunks
from tests.support import SHARED, clicks, learn, needs_shared, weights, write


@pytest.mark.parametrize("cells_at_once", [300_000, 100])
def test_nested_parquet_gives_the_same_bits_as_json(tmp_path, monkeypatch, cells_at_once):
    monkeypatch.setattr("stream_logreg.formats.arrow.format._CELLS_AT_ONCE", cells_at_once)
    records = [
        record
        | {"user": {"plan": record["device"], "user_id": n % 9} if n % 5 else None, "vip": n % 3 == 0}
        | {
            "tags": ["a", "b", "a"][: n % 4],
            "v": [n / 7, None, 2.0][: n % 4],
            "item_ids": [n % 3, 7],
            "title": f"Word{n % 4} x",
        }
        for n, record in enumerate(clicks(3000))
    ]
    table = pa.Table.from_pylist(records)
    pq.write_table(
        table.set_column(2, "site", table["site"].dictionary_encode()), tmp_path / "a.parquet", row_group_size=700
    )
    from_json = learn(write(tmp_path / "a.jsonl", records), checkpoint=tmp_path / "m", text=["title"])
    assert weights(learn(tmp_path / "a.parquet", text=["title"])) == weights(from_json)
    scored = (
        Scoring(tmp_path / "m", str(tmp_path / name), {}, RunOptions(), Purpose()) for name in ("a.jsonl", "a.parquet")
    )
    as_json, as_parquet = ([z for part in parts for z in part.log_odds] for parts in scored)
    assert as_json == as_parquet


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False}, {"dictionary_pagesize_limit": 200}])
def test_text_with_gaps_is_the_same_however_it_is_encoded(tmp_path, options):
    records = clicks(9000, sites=300)
    for n, record in enumerate(records):
        record |= {"device": [None, "", "é", record["device"]][n % 4], "late": f"v{n % 5}" if n > 5000 else None}
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet", row_group_size=4000, **options)
    assert weights(learn(tmp_path / "a.parquet")) == weights(learn(write(tmp_path / "a.jsonl", records)))


@pytest.mark.parametrize("text", [pa.string(), pa.large_string(), pa.string_view()])
@pytest.mark.parametrize("cells_at_once", [300_000, 100])
def test_a_slice_of_columns_with_gaps_gives_the_bits_of_json(tmp_path, monkeypatch, text, cells_at_once):
    monkeypatch.setattr("stream_logreg.formats.arrow.format._CELLS_AT_ONCE", cells_at_once)
    columns = {
        "label": (lambda n: n % 3 // 2 * 2 - 1, pa.int8()),
        "few": (lambda n: n % 128 - 100, pa.int8()),
        "many": (lambda n: n % 256 - 128, pa.int8()),
        "huge": (lambda n: 2**64 - 1 - n % 5, pa.uint64()),
        "flag": (lambda n: n % 4 == 0, pa.bool_()),
        "word": (lambda n: "é" * (n % 11), text),
        "size": (lambda n: n / 4, pa.float32()),
        "coded": (lambda n: f"word{n * 7}", text),
    }
    records = [
        {name: value(n) if n % (5 + at) or not at else None for at, (name, (value, _)) in enumerate(columns.items())}
        for n in range(3000)
    ]
    table = pa.Table.from_pylist(records, pa.schema({name: kind for name, (_, kind) in columns.items()}))
    table = table.set_column(7, "coded", table["coded"].dictionary_encode())
    options = {"category": ["few", "many", "huge"]}
    expected = stream_logreg.learn(write(tmp_path / "a.jsonl", records[2101:]), **options)
    assert stream_logreg.learn(table.slice(2101), **options).weights == expected.weights


def test_a_column_that_is_not_read_is_named_by_type_and_can_be_ignored(tmp_path):
    pq.write_table(pa.table({"x": [1, 2], "m": [b"\xff", b"a"], "label": [True, False]}), tmp_path / "a.parquet")
    with pytest.raises(Refusal, match="'m' has the type binary"):
        learn(tmp_path / "a.parquet")
    assert learn(tmp_path / "a.parquet", ignore=["m"]).model.learned == 2


def test_maps_durations_and_uuids_are_read_as_their_json_is(tmp_path):
    records = [
        record
        | {
            "took": n % 17 / 4 if n % 3 else None,
            "device_id": str(uuid.UUID(int=n % 9 << 100 | 171)) if n % 4 else None,
        }
        | {"attrs": {f"k{k}": float(n % 5 + k) for k in range(n % 4)} if n % 7 else None, "by": {"3": record["site"]}}
        for n, record in enumerate(clicks(2000))
    ]
    table = pa.Table.from_pylist(records).drop_columns(["took", "device_id", "attrs", "by"])
    columns = {
        "took": ([None if r["took"] is None else int(r["took"] * 1000) for r in records], pa.int64()),
        "device_id": ([r["device_id"] and uuid.UUID(r["device_id"]).bytes for r in records], pa.uuid()),
        "attrs": (
            [None if r["attrs"] is None else [*r["attrs"].items()][::-1] + [*r["attrs"].items()] for r in records],
            pa.map_(pa.string(), pa.float64()),
        ),
        "by": ([[(3, r["site"])] for r in records], pa.map_(pa.int32(), pa.string())),
    }
    for name, (values, kind) in columns.items():
        column = pa.array(values, kind)
        table = table.append_column(name, column.cast(pa.duration("ms")) if name == "took" else column)
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=700)
    expected = weights(learn(write(tmp_path / "a.jsonl", records), plain=True, ignore=["attrs.k2"]))
    assert {"took", "attrs.k1", "by.3=s1", "device_id=00000010-0000-0000-0000-0000000000ab"} <= set(expected)
    found = learn(tmp_path / "a.parquet", checkpoint=tmp_path / "m", every=333, plain=True, ignore=["attrs.k2"])
    assert weights(found) == pytest.approx(expected)
    published = [json.loads(encode(row)) for row in rows_of(next(frame_chunks(table.slice(5, 50))))]
    assert [row["took"] for row in published] == [record["took"] for record in records[5:55]]
    assert [row["attrs"] for row in published] == [record["attrs"] for record in records[5:55]]
    assert [row["device_id"] for row in published] == [record["device_id"] for record in records[5:55]]


def test_a_wide_file_is_read_in_small_pieces(tmp_path):
    columns = np.random.default_rng(0).integers(3, size=(1000, 9000))
    pq.write_table(pa.table({f"x{n}": column for n, column in enumerate(columns)}), tmp_path / "a.parquet")
    chunks = list(FileSource.of([str(tmp_path / "a.parquet")], Settings(), None, None).read())
    assert sum(map(len, chunks)) == 9000 and max(chunk.table.nbytes for chunk in chunks) < 40e6
    pieces = Scanner(lambda names: [NUMBERS] * len(names)).scan(chunks[0])
    assert max(piece.cells.nbytes for piece in pieces) < 20e6


def test_running_out_of_memory_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise pa.ArrowMemoryError("malloc of size 64 failed")

    pq.write_table(pa.Table.from_pylist(clicks(100)), tmp_path / "a.parquet")
    monkeypatch.setattr(pq, "ParquetFile", fail)
    with pytest.raises(MemoryError, match="a.parquet"):
        learn(tmp_path / "a.parquet")


def test_a_cut_off_file_is_refused(tmp_path):
    pq.write_table(pa.Table.from_pylist(clicks(100)), tmp_path / "a.parquet")
    with pytest.raises(Refusal, match="not a whole Parquet file"):
        learn(write(tmp_path / "b.parquet", (tmp_path / "a.parquet").read_bytes()[:-20]))


@needs_shared
def test_every_sample_is_read(tmp_path):
    files = sorted((SHARED / "formats" / "parquet").iterdir())
    assert files
    for number, path in enumerate(files):
        table = pq.read_table(path)
        labelled = table.append_column("label", pa.array([n % 2 for n in range(len(table))]))
        pq.write_table(labelled, tmp_path / path.name)
        assert learn(tmp_path / path.name, checkpoint=tmp_path / str(number)).model.learned == len(table)
        scored = Scoring(tmp_path / str(number), str(path), {}, RunOptions(), Purpose())
        assert sum((part.batch.records["cause"] == 0).sum() for part in scored) == len(table)


def test_a_wide_file_gives_the_same_bits_as_json(tmp_path, monkeypatch):
    monkeypatch.setattr("stream_logreg.formats.arrow.format._CELLS_AT_ONCE", 5000)
    numbers = np.random.default_rng(0).normal(size=(300, 70)).round(2).tolist()
    records = [
        r | {f"x{n}": x if x < 1 else None for n, x in enumerate(row)}
        for r, row in zip(clicks(300), numbers, strict=True)
    ]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    assert weights(learn(tmp_path / "a.parquet")) == weights(learn(write(tmp_path / "a.jsonl", records)))
