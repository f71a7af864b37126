"""Workers read files of every kind for themselves, and end where one learner ends."""

import bz2
import gzip
import io
import json
import os
import shutil

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.cluster import pieces
from stream_logreg.cluster.reading import FileReader
from stream_logreg.errors import Refusal
from stream_logreg.pipeline.saver import Saver
from stream_logreg.sources.files import open_file, pointers, stretches
from stream_logreg.sources.files import text as text_file
from stream_logreg.sources.files.content import Content
from tests.cluster.inline import assert_each_once, counts, learn_inline, tagged
from tests.lake.test_partitions import lake, loss, sales
from tests.support import as_csv, as_jsonl, learn, learned, write


def as_avro(records):
    kinds = {"price": "double", "age": "int", "site": "string", "device": "string", "label": "int", "tag": "string"}
    schema = {"type": "record", "name": "click", "fields": [{"name": n, "type": t} for n, t in kinds.items()]}
    fastavro.writer(file := io.BytesIO(), schema, records, codec="deflate", sync_interval=4000)
    return file.getvalue()


def as_parquet(records):
    pq.write_table(pa.Table.from_pylist(records), file := io.BytesIO(), row_group_size=2500)
    return file.getvalue()


KINDS = {
    "jsonl": as_jsonl,
    "csv": as_csv,
    "jsonl.gz": lambda records: gzip.compress(as_jsonl(records).encode()),
    "csv.bz2": lambda records: bz2.compress(as_csv(records).replace(",web,", ',"w\neb",').encode("utf-8-sig")),
    "json": lambda records: json.dumps(records, indent=1),
    "json.gz": lambda records: gzip.compress(json.dumps(records).encode()),
    "avro": as_avro,
    "parquet": as_parquet,
}
SIZES = [2200, 5000, 40, 300, 1, 9000, 700, 3000]
LAYOUTS = {"flat": [""] * 8, "mixed": [f"shop={shop}" for shop in "abacbacb"]}


@pytest.fixture(autouse=True)
def small_shares_will_do(monkeypatch):
    monkeypatch.setattr(pointers, "LEAST_MIXED", 1)
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 20_000)


@pytest.fixture
def cuts(monkeypatch):
    """The parts of each cut that is made."""
    made, cut = [], pieces.Cutter._cut
    monkeypatch.setattr(pieces.Cutter, "_cut", lambda self, parts: made.append(parts) or cut(self, parts))
    return made


def sent(cuts):
    return sum(len(part) for parts in cuts for part in parts)


def parts_in(folder, kind, layout, change=lambda records: records):
    """Returns their records."""
    parts = [change(tagged(size, seed)) for seed, size in enumerate(SIZES)]
    for number, (records, partition) in enumerate(zip(parts, LAYOUTS[layout], strict=True)):
        (folder / partition).mkdir(parents=True, exist_ok=True)
        write(folder / partition / f"{number}.{kind}", KINDS[kind](records))
    return [record for records in parts for record in records]


def begun(tmp_path, name):
    """The checkpoint of a model that is past its start."""
    first = tmp_path / "first.jsonl"
    learn(first if first.exists() else write(first, tagged(16_000, 99)), checkpoint=tmp_path / name)
    return tmp_path / name


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_driver_sends_next_to_nothing_and_ends_where_one_learner_ends(tmp_path, cuts, caplog, kind, layout):
    parts_in(folder := tmp_path / "lake", kind, layout)
    single = learn(folder, checkpoint=begun(tmp_path, "one"), passes=2)
    with caplog.at_level("INFO", "stream_logreg"):
        spread = learn_inline(folder, checkpoint=begun(tmp_path, "many"), passes=2)
    assert "without the workers" not in caplog.text and "will be sent" not in caplog.text
    assert sorted(spread.positions.values(), key=str) == sorted(single.positions.values(), key=str)
    assert counts(spread) == counts(single)
    assert spread.model.learned == 16_000 + 2 * sum(SIZES) and sent(cuts) < 700  # the tiny files


class Killed(BaseException):
    pass


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", KINDS)
def test_kills_between_rounds_and_any_number_of_workers_count_each_record_once(tmp_path, monkeypatch, kind, layout):
    records, path, save = parts_in(tmp_path / "lake", kind, layout), tmp_path / "m", Saver.save

    def save_and_die(*arguments):
        save(*arguments)
        if before < learned(path) < len(records):
            raise Killed

    monkeypatch.setattr(Saver, "save", save_and_die)
    for kills, workers in enumerate([2, 3, 0, 1, 4] * 10):
        before = learned(path)
        try:
            if workers:
                learn_inline(tmp_path / "lake", workers=workers, checkpoint=path, every=3000)
            else:
                learn(tmp_path / "lake", checkpoint=path, every=777)
        except Killed:
            continue
        assert kills >= 4
        break
    assert_each_once(path, records)
    assert learn(tmp_path / "lake", checkpoint=path).model.learned == len(records)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", KINDS)
def test_rejects_have_the_places_that_one_learner_gives_them(tmp_path, caplog, kind, layout):
    def spoiled(records):
        return [record | {"label": 7} if number % 997 == 30 else record for number, record in enumerate(records)]

    def places(name):
        rejects = map(json.loads, (tmp_path / f"{name}.rejects.jsonl").read_text().splitlines())
        return sorted((reject["source"], reject["line"]) for reject in rejects)

    parts_in(tmp_path / "lake", kind, layout, spoiled)
    learn(tmp_path / "lake", checkpoint=begun(tmp_path, "one"))
    learn_inline(tmp_path / "lake", checkpoint=begun(tmp_path, "many"))
    assert places("many") == places("one") and len(places("one")) > 20
    assert "without the workers" not in caplog.text


@pytest.mark.parametrize("count", [31_000, 44_000])
@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl.gz", "avro"])
def test_partitions_that_workers_read_are_still_mixed(tmp_path, cuts, suffix, count):
    """Without the field, only the order can keep the countries in proportion."""
    records, holdout = sales(count), write(tmp_path / "holdout.jsonl", sales(5000, 1))
    learn(write(tmp_path / "first.jsonl", sales(40_000, 2)), checkpoint=tmp_path / "m", ignore=["country"])
    found = learn_inline(
        lake(tmp_path / "lake", records, "country", suffix=suffix), workers=2, checkpoint=tmp_path / "m"
    )
    flat = learn(write(tmp_path / "flat.jsonl", records), ignore=["country"])
    assert found.model.learned == 40_000 + count and loss(found, holdout) < 1.01 * loss(flat, holdout)
    assert len(cuts) > 3 and not sent(cuts)


def test_small_files_go_many_to_a_cut_and_a_copy_is_not_learned_again(tmp_path, cuts):
    (folder := tmp_path / "lake").mkdir()
    parts = [tagged(50, seed) for seed in range(100)]
    for number, records in enumerate(parts):
        write(folder / f"{number}.jsonl.gz", KINDS["jsonl.gz"](records))
    write(folder / "3-again.jsonl", parts[3])
    found = learn_inline(folder, checkpoint=begun(tmp_path, "m"))
    assert_each_once(found, [record for records in [tagged(16_000, 99), *parts] for record in records])
    assert len(cuts) < 15 and not sent(cuts)


def test_an_archive_that_has_grown_goes_on_where_it_was_left(tmp_path):
    records, pack = tagged(30_000), KINDS["jsonl.gz"]
    for count in (14_000, 30_000):
        found = learn_inline(write(tmp_path / "a.gz", pack(records[:count])), checkpoint=tmp_path / "m")
        assert_each_once(found, records[:count])


def test_an_archive_that_is_cut_short_is_refused_as_by_one_learner(tmp_path):
    records, path = tagged(3000), begun(tmp_path, "m")
    with pytest.raises(Refusal, match="cut short"):
        learn_inline(write(tmp_path / "a.gz", KINDS["jsonl.gz"](records)[:-300]), checkpoint=path)
    found = learn_inline(write(tmp_path / "a.gz", KINDS["jsonl.gz"](records)), checkpoint=path)
    assert_each_once(found, tagged(16_000, 99) + records)


def test_an_archive_that_is_far_longer_than_it_looks_is_sent(tmp_path, monkeypatch, cuts):
    monkeypatch.setattr(open_file, "_MOST_SURPLUS", 0)
    records = tagged(1000) + tagged(1, 1) * 20_000
    found = learn_inline(write(tmp_path / "a.gz", KINDS["jsonl.gz"](records)), checkpoint=begun(tmp_path, "m"))
    assert_each_once(found, tagged(16_000, 99) + records)
    assert sent(cuts) > 20_000


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_workers_copy_must_have_the_drivers_time_of_writing(tmp_path, monkeypatch, cuts, is_stale):
    records = tagged(8000)
    data, copy = write(tmp_path / "a.csv", records), tmp_path / "on-the-workers-node"
    shutil.copy2(data, copy)
    if is_stale:
        write(copy, as_csv(records).replace("t0-39", "t1-39"))
        os.utime(copy, ns=(0, data.stat().st_mtime_ns - 10**9))
    monkeypatch.setattr(stretches, "Content", lambda _, encoding: Content(str(copy), encoding))
    assert_each_once(learn_inline(data), records)
    assert bool(sent(cuts)) == is_stale


def test_a_share_can_be_read_twice(tmp_path, monkeypatch):
    records, batches = parts_in(tmp_path / "lake", "csv.bz2", "mixed"), FileReader.batches
    monkeypatch.setattr(
        FileReader, "batches", lambda self, *share: (list(batches(self, *share)), batches(self, *share))[1]
    )
    learn_inline(tmp_path / "lake", checkpoint=tmp_path / "m")
    assert_each_once(read_checkpoint(tmp_path / "m"), records)
