import gzip
import itertools
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_logreg.errors import Refusal
from stream_logreg.jobs import learn as learn_job
from stream_logreg.jobs.seek import seek
from stream_logreg.pipeline import shuffle
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.settings import RunOptions
from stream_logreg.sources.files import digests
from stream_logreg.sources.files import text as text_file
from tests.support import as_csv, as_jsonl, clicks, learn, learned, weights, write

RECORDS = clicks(3000, sites=400)


def zstd(text):
    return pa.compress(text.encode(), "zstd", asbytes=True)


def saved_as(folder, name):
    path = folder / name
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(RECORDS), path, row_group_size=900)
        return path
    text = as_csv(RECORDS) if ".csv" in name else as_jsonl(RECORDS)
    return write(
        path, gzip.compress(text.encode()) if name.endswith(".gz") else zstd(text) if name.endswith(".zst") else text
    )


def learn_in_fits(source, path, monkeypatch, **options):
    """Stop after each third save, and resume, until the input ends. Returns the number of runs."""
    standard, stop, saves = learn_job.standard_monitors, threading.Event(), itertools.count(1)

    class Stopper(Monitor):
        def after_save(self):
            if next(saves) % 3 == 0:
                stop.set()

    with monkeypatch.context() as patch:
        patch.setattr(learn_job, "standard_monitors", lambda *arguments: [*standard(*arguments), Stopper()])
        for runs in range(1, 100):
            stop.clear()
            learn_job.learn([str(source)], options, RunOptions(path), 313, stop=stop)
            if not stop.is_set():
                return runs
    raise AssertionError("the input never ended")


OPTIONS = [
    {},
    {"max_features": 100},
    {"l1": 0.01, "l2": 0.01, "bins": True, "cross": ["site,device", "price,device"], "max_features": 500},
    {"passes": 2, "shuffle": True},
    {"alpha": 1e-4, "passes": 2, "full_batch": True, "scale": "zscore"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.csv.gz", "a.jsonl.zst", "a.parquet"])
def test_the_same_bits_whatever_the_format_batch_size_or_stops(tmp_path, monkeypatch, name, options):
    unbroken = learn(write(tmp_path / "plain.jsonl", RECORDS), **options)
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 7001)
    monkeypatch.setattr(shuffle, "MEMORY_BYTES", 50_001)
    assert learn_in_fits(saved_as(tmp_path, name), tmp_path / "m", monkeypatch, **options) > 2
    assert weights(tmp_path / "m") == weights(unbroken)
    assert learn(tmp_path / name, checkpoint=tmp_path / "m").summary()["log_loss"] == unbroken.summary()["log_loss"]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_file_is_not_learned_twice_under_any_name(tmp_path, name):
    source = saved_as(tmp_path, name)
    copy = write(tmp_path / "copy", source.read_bytes() if "parquet" in name else gzip.compress(source.read_bytes()))
    learn(source, source, checkpoint=tmp_path / "m")
    assert learn(copy, source.rename(tmp_path / "renamed"), checkpoint=tmp_path / "m").model.learned == len(RECORDS)


@pytest.mark.parametrize("as_text", [as_csv, as_jsonl])
@pytest.mark.parametrize("final_newline", ["", "\n"])
@pytest.mark.parametrize("first", [6, 2000])
def test_only_the_new_part_of_a_longer_file_is_learned(tmp_path, as_text, final_newline, first):
    learn(write(tmp_path / "log", as_text(RECORDS[:first]).rstrip() + final_newline), checkpoint=tmp_path / "m")
    assert weights(learn(write(tmp_path / "log", as_text(RECORDS)), checkpoint=tmp_path / "m")) == weights(
        learn(tmp_path / "log")
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_table_of_long_rows_resumes(tmp_path, pack):
    """Its leading rows, which are read again for their kinds, take more than one read."""
    records = [record | {"note": "n" * 200} for record in RECORDS]
    learn(write(tmp_path / "log", pack(as_csv(records[:2000]).encode())), checkpoint=tmp_path / "m")
    resumed = learn(write(tmp_path / "log", pack(as_csv(records).encode())), checkpoint=tmp_path / "m")
    assert (weights(resumed), resumed.rejected) == (weights(learn(tmp_path / "log")), 0)


def test_a_half_written_last_line_is_learned_once_it_is_whole(tmp_path):
    learn(write(tmp_path / "log", as_jsonl(RECORDS[:100])[:-9]), checkpoint=tmp_path / "m")
    assert weights(learn(write(tmp_path / "log", RECORDS), checkpoint=tmp_path / "m")) == weights(
        learn(tmp_path / "log")
    )


def test_a_replaced_file_is_a_new_one(tmp_path):
    learn(write(tmp_path / "a.csv", RECORDS[:1000]), checkpoint=tmp_path / "m")
    assert learn(write(tmp_path / "a.csv", RECORDS[1000:]), checkpoint=tmp_path / "m").model.learned == 3000


@pytest.mark.parametrize(("to", "more"), [("earliest", 1500), ("latest", 0), ("1002", 500)])
def test_a_part_match_is_refused_until_seek_says_where_to_go_on(tmp_path, to, more):
    learn(write(tmp_path / "a.csv", RECORDS[:1000]), checkpoint=tmp_path / "m")
    edited = write(tmp_path / "a.csv", RECORDS[:500] + RECORDS[2000:])
    with pytest.raises(Refusal, match=r"only in part.\n`stream-logreg seek"):
        learn(edited, checkpoint=tmp_path / "m")
    seek(tmp_path / "m", str(edited), to, RunOptions())
    after = learn(edited, checkpoint=tmp_path / "m")
    assert (after.model.learned, len(after.seeks)) == (1000 + more, 1)


def test_a_file_with_other_fields_is_refused_until_seek_accepts_it(tmp_path):
    learn(write(tmp_path / "a.csv", RECORDS), checkpoint=tmp_path / "m")
    other = write(tmp_path / "b.jsonl", [{"height": n, "colour": "red", "label": n % 2} for n in range(10)])
    for _ in range(2):
        with pytest.raises(Refusal, match="little in common"):
            learn(write(tmp_path / "c.csv", clicks(50, seed=1)), other, checkpoint=tmp_path / "m")
    seek(tmp_path / "m", str(other), "earliest", RunOptions())
    assert learn(other, checkpoint=tmp_path / "m").model.learned == 3060


def test_a_folder_is_read_in_natural_order_without_its_clutter(tmp_path):
    for name, first in [("part-2.csv", 0), ("part-10.jsonl", 1000), ("part-11/a.csv", 2000)]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write(tmp_path / name, RECORDS[first : first + 1000])
    for name in ("_SUCCESS", ".hidden", "README.md"):
        write(tmp_path / name, "notes")
    learn(tmp_path, checkpoint=tmp_path / "model")
    assert weights(learn(tmp_path, checkpoint=tmp_path / "model")) == weights(
        learn(write(tmp_path / ".all.csv", RECORDS))
    )


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.zst"])
def test_a_cut_off_archive_is_refused(tmp_path, name):
    cut = write(tmp_path / "cut", saved_as(tmp_path, name).read_bytes()[:-200])
    with pytest.raises(Refusal, match="cut short"):
        learn(cut, checkpoint=tmp_path / "m")
    assert learn(tmp_path / name, checkpoint=tmp_path / "m").model.learned == learned(tmp_path / "m") == len(RECORDS)


def edited_in_the_middle():
    """Two Parquet files that differ in one number, far from either end."""
    table, sink = pa.Table.from_pylist(clicks(40_000)), pa.BufferOutputStream()
    pq.write_table(table, sink, compression="none", use_dictionary=False)
    before = sink.getvalue().to_pybytes()
    age = pq.read_metadata(pa.BufferReader(before)).row_group(0).column(1)
    at = before.index((30).to_bytes(8, "little"), age.data_page_offset + age.total_compressed_size // 3)
    assert 1 << 18 < at < len(before) - (1 << 18)
    return before, before[:at] + bytes([31]) + before[at + 1 :]


def test_an_edit_in_the_middle_of_parquet_is_told_from_a_new_copy(tmp_path):
    (before, after), file, path = edited_in_the_middle(), tmp_path / "a.parquet", tmp_path / "m"
    for _ in range(2):
        assert learn(write(file, before), checkpoint=path).model.learned == 40_000
    with pytest.raises(Refusal, match="matches it only in part"):
        learn(write(file, after), checkpoint=path)
    seek(path, str(file), "30001", RunOptions())
    assert learn(file, checkpoint=path).model.learned == 50_000


def test_the_middle_of_an_untouched_file_is_not_read_again(tmp_path, monkeypatch):
    file = write(tmp_path / "a.parquet", edited_in_the_middle()[0])
    learn(file, checkpoint=tmp_path / "m")
    monkeypatch.delattr(digests, "middle_digest")
    assert learn(file, checkpoint=tmp_path / "m").model.learned == 40_000
