import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_logreg.errors import Refusal
from stream_logreg.features.reader import Purpose
from stream_logreg.jobs.score import Scoring
from stream_logreg.settings import RunOptions
from tests.support import SHARED, clicks, learn, needs_shared, weights, write


def test_nested_parquet_gives_the_same_bits_as_json(tmp_path):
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


def test_a_column_that_is_not_read_is_named_by_type_and_can_be_ignored(tmp_path):
    pairs = pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8()))
    pq.write_table(pa.table({"x": [1, 2], "m": pairs, "label": [True, False]}), tmp_path / "a.parquet")
    with pytest.raises(Refusal, match="'m' has the type map"):
        learn(tmp_path / "a.parquet")
    assert learn(tmp_path / "a.parquet", ignore=["m"]).model.learned == 2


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
