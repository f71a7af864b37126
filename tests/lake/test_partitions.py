import gzip
import json
import random
import threading

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.jobs.evaluate import evaluate
from stream_logreg.jobs.learn import learn as learn_job
from stream_logreg.jobs.publish import messages_of
from stream_logreg.pipeline import interleave
from stream_logreg.pipeline.saver import Saver
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.choice import open_source
from stream_logreg.sources.files import text as text_file
from stream_logreg.sources.files.partitions import partition_of, periods_of
from tests.cluster.inline import counts, learn_inline
from tests.support import as_csv, as_jsonl, clicks, learn, run, wait_for, weights, write

COUNTRIES = {"NG": 2.0, "São Tomé/P=1%": -2.0, "US": 0.0, None: 1.0}
AVRO = [{"name": n, "type": t} for n, t in (("price", "double"), ("site", "string"), ("label", "int"))]


def sales(count, seed=0):
    random = np.random.default_rng(seed)
    countries, prices = random.choice(list(COUNTRIES), count, p=[0.5, 0.3, 0.15, 0.05]), random.normal(size=count)
    rows = zip(countries, prices.round(3).tolist(), random.logistic(size=count).tolist(), strict=True)
    return [
        {"price": p, "site": f"s{n % 7}", "label": int(e < p + COUNTRIES[c]), "country": c}
        for n, (c, p, e) in enumerate(rows)
    ]


def lake(folder, records, *keys, suffix="parquet"):
    """PyArrow names the folders."""
    ds.write_dataset(
        pa.Table.from_pylist(records), folder, format="parquet", partitioning=list(keys), partitioning_flavor="hive"
    )
    for file in list(folder.rglob("*.parquet")) if suffix != "parquet" else ():
        rows, new = pq.ParquetFile(file).read().to_pylist(), file.with_suffix(f".{suffix}")
        if suffix == "avro":
            with new.open("wb") as out:
                fastavro.writer(out, {"type": "record", "name": "sale", "fields": AVRO}, rows)
        else:
            text = (as_csv if "csv" in suffix else as_jsonl)(rows).encode()
            new.write_bytes(gzip.compress(text) if "gz" in suffix else text)
        file.unlink()
    return folder


def loss(checkpoint, source):
    return evaluate(checkpoint, str(source), {}, RunOptions())["log_loss"]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv", "jsonl.gz", "avro"])
def test_a_partitioned_folder_gives_the_model_of_the_flat_file(tmp_path, suffix):
    records, holdout = sales(20_000), write(tmp_path / "holdout.jsonl", sales(5000, 1))
    folder = lake(tmp_path / "lake", records, "country", suffix=suffix)
    flat, found = learn(write(tmp_path / "flat.jsonl", records)), learn(folder)
    assert {n: c for n, c in counts(found).items() if n.startswith("country=")} == {
        n: c for n, c in counts(flat).items() if n.startswith("country=")
    }
    assert loss(found, holdout) < 1.01 * loss(flat, holdout)
    assert loss(flat, folder) == pytest.approx(loss(flat, tmp_path / "flat.jsonl"))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12).map(str.strip))
def test_names_are_read_as_pyarrow_reads_them(value):
    hive = ds.partitioning(pa.schema([("key", pa.string())]), flavor="hive")
    folder = hive.format(ds.field("key") == value)[0]
    assert dict(partition_of(f"a/{folder}/b.csv")) == ds.get_partition_keys(hive.parse(f"{folder}/b.csv"))


def test_sparks_escapes():
    path = "t/ts=2026-03-01 10%3A00%3A00/a%3Db=x+y%2Fz/c=__HIVE_DEFAULT_PARTITION__/n=1.csv"
    assert partition_of(path) == (("ts", "2026-03-01 10:00:00"), ("a=b", "x+y/z"), ("c", ""))


@pytest.mark.parametrize("how", [learn, learn_inline])
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_the_model_is_not_tuned_to_the_last_partition(tmp_path, suffix, how):
    """Without the field, only the order can keep the countries in proportion."""
    records, holdout = sales(30_000), write(tmp_path / "holdout.jsonl", sales(5000, 1))
    found = how(lake(tmp_path / "lake", records, "country", "site", suffix=suffix), ignore=["country"])
    flat = learn(write(tmp_path / "flat.jsonl", records), ignore=["country"])
    assert found.model.learned == len(records) and loss(found, holdout) < 1.01 * loss(flat, holdout)


def test_partitions_by_label_are_shuffled(tmp_path):
    """Each file drifts in its own way, as DuckDB's do."""
    records = [each | {"serial": (n + 2000 * each["label"]) % 5000} for n, each in enumerate(sales(20_000))]
    holdout = write(tmp_path / "holdout.jsonl", [each | {"serial": n} for n, each in enumerate(sales(5000, 1))])
    folder = lake(tmp_path / "lake", records, "label")
    assert loss(learn(folder), holdout) < 1.02 * loss(learn(folder, ignore=["serial"]), holdout)
    with pytest.raises(Refusal, match="Leave out --workers"):
        learn_inline(folder)
    with pytest.raises(Refusal, match="Leave out --follow"):
        learn_job([str(folder)], {}, RunOptions(follow=True))


@pytest.mark.parametrize(
    "times",
    [
        ["date=2025-12-31", "date=2026-01-02", "date=2026-01-10"],
        ["month=12/year=2025", "month=2/year=2026", "month=10/year=2026"],
        ["year=2026/month=Feb", "year=2026/month=Apr", "year=2026/month=Dec"],
        ["dt=20260101/hour=9", "dt=20260101/hour=10", "dt=20260102/hour=0"],
        ["at=2026-01-01 09%3A00%3A00", "at=2026-01-01 10%3A00%3A00"],
    ],
)
def test_times_are_read_in_order_and_the_rest_in_turns(times):
    files = sorted(f"lake/shop={shop}/{time}/part.csv" for shop in (1, 2) for time in times)
    found = [sorted(queues) for queues in periods_of(files, in_turns=True)]
    assert found == [[[f"lake/shop={shop}/{time}/part.csv"] for shop in (1, 2)] for time in times]


def test_partitions_that_are_not_mixed_keep_the_order_of_their_names():
    files = [f"log/batch={number}/a.jsonl" for number in range(50)]
    assert list(periods_of(files, in_turns=False)) == [[files]]


def test_a_day_of_the_week_is_no_time():
    assert len(list(periods_of([f"day_of_week={day}/a.csv" for day in range(7)], in_turns=True))) == 1


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl.gz"])
def test_stopping_anywhere_changes_no_bit(tmp_path, monkeypatch, suffix):
    records = [each | {"day": number // 3000, "shop": number * 7 % 40} for number, each in enumerate(sales(6000))]
    folder, path = lake(tmp_path / "lake", records, "shop", "day", suffix=suffix), tmp_path / "m.ckpt"
    expected, chance, save = weights(learn(folder)), random.Random(0), Saver.save
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 4000)
    monkeypatch.setattr(interleave, "_ENTRIES_AT_ONCE", 2000)
    monkeypatch.setattr(Saver, "save", lambda *arguments: (save(*arguments), stop.set()))
    runs = 0
    while not path.exists() or read_checkpoint(path).model.learned < len(records):
        stop, runs = threading.Event(), runs + 1
        learn_job([str(folder)], {}, RunOptions(path), chance.randrange(300, 1200), None, stop)
    assert runs > 5 and weights(path) == expected


def test_where_leaves_other_partitions_unopened(tmp_path):
    records = [each | {"day": number % 3} for number, each in enumerate(sales(3000))]
    folder = lake(tmp_path / "lake", records, "country", "day")
    for file in [*folder.glob("country=S*/*/*"), *folder.glob("*/day=0/*")]:
        file.write_bytes(b"PAR1 and no more")
    found = learn(folder, where=["country=NG", "country=US", "day>=1", "price>0"])
    assert found.model.learned == sum(r["country"] in ("NG", "US") and r["day"] > 0 < r["price"] for r in records)
    assert found.skipped_files == {"outside --where": 8}


def test_equal_files_in_two_partitions_are_both_learned_and_a_records_own_value_stands(tmp_path):
    for shop in "ab":
        (tmp_path / f"lake/shop={shop}/device=none").mkdir(parents=True)
        write(tmp_path / f"lake/shop={shop}/device=none/part.jsonl", clicks(200))
    for _ in range(2):
        found = counts(learn(tmp_path / "lake", checkpoint=tmp_path / "m"))
        assert found["shop=a"] == found["shop=b"] == 200 and "device=none" not in found


@pytest.mark.parametrize("how", [learn, learn_inline])
def test_rejects_name_their_file_and_one_partitions_flood_stops_the_run(tmp_path, how, monkeypatch):
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 20_000)
    folder = lake(tmp_path / "lake", sales(30_000), "country", suffix="jsonl")
    file = folder / "country=US" / "part-0.jsonl"
    lines = file.read_text().splitlines(keepends=True)
    write(file, "".join([*lines[:2000], "broken\n", *lines[2000:]]))
    how(folder, checkpoint=tmp_path / "a")
    reject = json.loads((tmp_path / "a.rejects.jsonl").read_text())
    assert (reject["source"], reject["line"]) == (str(file), 2001)

    write(file, "".join(lines[:2000]) + "".join(lines[2000:]).replace("label", "y"))
    with pytest.raises(Refusal, match="country=US/part-0.jsonl line 20.* most records are rejected"):
        how(folder, checkpoint=tmp_path / "b")
    stopped = read_checkpoint(tmp_path / "b")
    assert stopped.model.learned > 10_000 and stopped.rejected <= (0 if how is learn else 100)


def test_a_followed_folders_backlog_is_mixed_too(tmp_path):
    folder, stop, seen = lake(tmp_path / "lake", sales(5000), "country", suffix="jsonl"), threading.Event(), [0]
    arguments = [str(folder)], {}, RunOptions(tmp_path / "m", follow=True), "30s", lambda s: seen.append(s["learned"])
    learner = threading.Thread(target=learn_job, args=(*arguments, stop))
    learner.start()
    wait_for(lambda: seen[-1] == 5000)
    stop.set()
    learner.join()
    assert weights(tmp_path / "m") == weights(learn(folder))


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
def test_published_messages_have_the_partitions_fields(tmp_path, suffix):
    source = open_source(str(lake(tmp_path / "lake", sales(300), "country", suffix=suffix)), Settings(), RunOptions())
    sent = [
        json.loads(texts.data[start:end].tobytes())
        for texts in messages_of(source, Settings())
        for start, end in zip(texts.starts, texts.ends, strict=True)
    ]
    assert sorted((m.get("country") or "", m["price"]) for m in sent) == sorted(
        (r["country"] or "", r["price"]) for r in sales(300)
    )


def test_the_command_takes_a_shells_list_of_files(tmp_path):
    files = sorted(map(str, lake(tmp_path / "lake", sales(2000), "country").glob("*/*")))
    assert "country" in run("learn", *files, "-c", tmp_path / "m").stderr
    assert weights(tmp_path / "m") == weights(learn(tmp_path / "lake"))


@pytest.mark.parametrize("options", [{"ignore": ["tags", "price"]}, {"only": ["user.age", "items"]}])
def test_leaving_columns_unread_changes_no_weight(tmp_path, options):
    records = [
        {"tags": [r["site"]], "user": {"age": r["age"], "os": r["device"]}, "items": [{"sku": r["site"]}]} | r
        for r in clicks(500)
    ]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    expected = learn(write(tmp_path / "a.jsonl", records), **options)
    assert weights(learn(tmp_path / "a.parquet", **options)) == weights(expected)
    assert loss(expected, tmp_path / "a.parquet") == loss(expected, tmp_path / "a.jsonl")


def test_a_second_labels_partition_that_appears_while_following_is_refused(tmp_path):
    def add(label):
        if not (folder := tmp_path / "lake" / f"label={label}").exists():
            folder.mkdir(parents=True)
            write(folder / "a.jsonl", [{"price": number} for number in range(50)])

    add(0)
    run = RunOptions(tmp_path / "m", follow=True)
    with pytest.raises(Refusal, match="Leave out --follow"):
        learn_job([str(tmp_path / "lake")], {}, run, "30s", lambda summary: summary["learned"] and add(1))
    assert read_checkpoint(tmp_path / "m").model.learned == 50
