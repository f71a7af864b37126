import gzip
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash

from scripts.local_store import KEY, SECRET
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.errors import PassingRefusal, Refusal
from stream_logreg.jobs.learn import learn as learn_job
from stream_logreg.pipeline.saver import Saver
from stream_logreg.settings import RunOptions
from stream_logreg.sources.files import pointers
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.digests import Digest
from stream_logreg.sources.files.paths import list_files
from stream_logreg.sources.files.skipped import SkippedFiles
from stream_logreg.stores.objects import location
from stream_logreg.stores.reader import ObjectReader
from tests.cluster.inline import assert_each_once, learn_inline, tagged
from tests.cluster.test_reading import KINDS, LAYOUTS, begun, parts_in
from tests.lake.proxy import upload
from tests.lake.test_partitions import lake, sales
from tests.reading.test_resuming import edited_in_the_middle
from tests.reading.test_table_logs import TABLES, logged_table
from tests.support import as_csv, as_jsonl, clicks, learn, learned, run, run_json, start, wait_for, weights, write


def put(url, text):
    location(url).write_bytes(text if isinstance(text, bytes) else text.encode())
    return url


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl.gz", "avro"])
def test_a_prefix_gives_the_bits_of_its_folder_and_is_not_downloaded_twice(tmp_path, proxy, prefix, suffix):
    folder = lake(tmp_path / "lake", sales(5000), "country", suffix=suffix)
    write(folder / "_SUCCESS", "done")
    upload(folder, prefix)
    found = learn(prefix, checkpoint=tmp_path / "m", passes=2)
    assert weights(found) == weights(learn(folder, passes=2))
    assert found.skipped_files == {"named with a leading _": 1}
    proxy.seen.clear()
    assert learn(prefix + "/", checkpoint=tmp_path / "m").model.learned == 10_000
    assert not proxy.downloaded("part-0")
    assert learn(folder, checkpoint=tmp_path / "m").model.learned == 10_000  # it knows them by their content


def test_globs_and_long_listings(prefix):
    names = ["a/1.csv", "a/2.jsonl", "a/deep/3.csv", "ab/4.csv", "b/[x].csv", "b/.hidden/5.csv"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: put(f"{prefix}/{name}", "x"), names + [f"many/{n}.txt" for n in range(1100)]))
    for glob, expected in {
        "a": [0, 1, 2],
        "a/*.csv": [0],
        "a?/*": [3],
        "[ab]/*.csv": [0, 4],
        "**/*.csv": [0, 2, 3, 4],
        "*/deep": [2],
        "b/[x].csv": [4],
    }.items():
        assert list(map(str, list_files(f"{prefix}/{glob}", None, SkippedFiles()))) == [
            f"{prefix}/{names[at]}" for at in expected
        ], glob
    assert [str(each) for each in list_files(f"{prefix}/many", None, SkippedFiles())] == [
        f"{prefix}/many/{n}.txt" for n in range(1100)
    ]


def test_a_reader_gives_a_files_bytes_through_dropped_connections(proxy, prefix):
    chance, content = random.Random(0), random.Random(0).randbytes(5_000_000)
    reader = ObjectReader(location(put(f"{prefix}/a", content)).version(), share=0.1)
    proxy.cuts = lambda *request: chance.random() < 0.2
    for step in range(60):
        if step == 30:
            reader.expect([(1_000_000, 2_500_000)])
        at, count = reader.seek(chance.randrange(5_100_000)), chance.choice([1, 70_000, 2_000_000])
        assert reader.read(count) == content[at : at + count]


def test_a_digest_goes_on_from_its_value(tmp_path):
    chance, content = random.Random(0), b"x" + random.Random(0).randbytes(3_500_000)

    def of(length):
        digest = Digest()
        digest.update(content[:length])
        return digest.hexdigest()

    assert of(1000) == xxhash.xxh3_128_hexdigest(content[:1000])
    file = Content(str(write(tmp_path / "a", content)), "utf-8")
    for known in [1 << 20, 2 << 20, *chance.sample(range(len(content)), 20)]:
        offset = chance.choice([0, known, chance.randrange(known)])
        digest = Digest.resumed(file, of(known), known, offset)
        for at in range(offset, len(content), 700_001):
            digest.update(content[at : at + 700_001])
        assert digest.hexdigest() == of(len(content))
    file.close()


def test_resuming_in_a_large_object_downloads_only_the_rest(tmp_path, proxy, prefix, monkeypatch):
    text, path, stop, save = as_jsonl(clicks(30_000)) * 12, tmp_path / "m", threading.Event(), Saver.save
    url = put(f"{prefix}/a.jsonl", text)
    with monkeypatch.context() as patch:
        patch.setattr(Saver, "save", lambda *arguments: (save(*arguments), stop.set()))
        learn_job([url], {}, RunOptions(path), 340_000, None, stop)
    proxy.seen.clear()
    local = write(tmp_path / "a.jsonl", text)
    assert weights(learn(url, checkpoint=path)) == weights(learn(local))
    assert proxy.downloaded("a.jsonl") < len(text) / 4
    assert learn(local, checkpoint=path).model.learned == 360_000


def test_only_the_columns_in_use_are_downloaded(tmp_path, proxy, prefix):
    table = pa.Table.from_pylist(clicks(50_000))
    for number, column in enumerate(np.random.default_rng(0).random((40, 50_000))):
        table = table.append_column(f"noise{number}", pa.array(column))
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=20_000)
    url, size = (
        put(f"{prefix}/a.parquet", (tmp_path / "a.parquet").read_bytes()),
        (tmp_path / "a.parquet").stat().st_size,
    )
    found = learn(url, only=["price", "site"], checkpoint=tmp_path / "m")
    assert weights(found) == weights(learn(tmp_path / "a.parquet", only=["price", "site"]))
    assert run_json("evaluate", tmp_path / "m", url)["already_learned"] == 50_000
    assert proxy.downloaded("a.parquet") < size / 4


def test_an_object_that_changes_is_noticed(tmp_path, prefix, caplog):
    records, path, url = clicks(3000), tmp_path / "m", f"{prefix}/a.csv"
    learn(put(url, as_csv(records[:2000])), checkpoint=path)
    assert weights(learn(put(url, as_csv(records)), checkpoint=path)) == weights(learn(url))
    with pytest.raises(Refusal, match="matches it only in part"):
        learn(put(url, as_csv(records[:1000] + records[1001:])), checkpoint=path)
    run("seek", path, url, "--to", "latest")
    assert learn(url, checkpoint=path).model.learned == 3000
    assert learn(put(url, as_csv(clicks(500, 1))), checkpoint=path).model.learned == 3500
    assert "has been replaced since it was learned" in caplog.text

    reader = ObjectReader(location(put(url, os.urandom(3_000_000))).version())
    reader.read(10)
    put(url, os.urandom(3_000_000))
    with pytest.raises(PassingRefusal, match="changed or deleted while it was being read"):
        reader.readall()


def test_follow_picks_up_new_objects_and_outlasts_the_store(tmp_path, store, prefix):
    path = tmp_path / "m"
    learner = start("learn", prefix, "--follow", "-c", path, "--checkpoint-every", "0.1s")
    try:
        put(f"{prefix}/b.jsonl", as_jsonl(clicks(300)))
        wait_for(lambda: learned(path) == 300)
        store.kill()
        wait_for(lambda: "does not answer" in run_json("status", path)["why"])
        store.start()
        put(f"{prefix}/a.jsonl.gz", gzip.compress(as_jsonl(clicks(200, 1)).encode()))
        wait_for(lambda: learned(path) == 500)
    finally:
        learner.terminate()
    assert learner.wait() == 0


def test_workers_learn_objects(tmp_path, proxy, prefix):
    records = tagged(9000)
    for number in range(3):
        put(f"{prefix}/{number}.jsonl", as_jsonl(records[3000 * number :][:3000]))
    for how in (learn_inline, learn):
        proxy.seen.clear()
        assert_each_once(how(prefix, checkpoint=tmp_path / "m"), records)
    assert not proxy.downloaded(".jsonl")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", ["csv", "jsonl.gz", "avro", "parquet"])
def test_objects_that_workers_read_are_marked_as_finished(tmp_path, proxy, prefix, monkeypatch, kind, layout):
    monkeypatch.setattr(pointers, "LEAST_MIXED", 1)
    records = parts_in(tmp_path / "lake", kind, layout)
    upload(tmp_path / "lake", prefix)
    assert_each_once(learn_inline(prefix, checkpoint=begun(tmp_path, "m")), tagged(16_000, 99) + records)
    proxy.seen.clear()
    assert learn(prefix, checkpoint=tmp_path / "m").model.learned == 16_000 + len(records)
    assert not proxy.downloaded(kind)


def test_an_avro_object_is_downloaded_about_once(tmp_path, proxy, prefix):
    content = KINDS["avro"](tagged(150_000))
    assert learn(put(f"{prefix}/a.avro", content), checkpoint=tmp_path / "m").model.learned == 150_000
    assert proxy.downloaded("a.avro") < len(content) + (1 << 19)


def test_credentials_come_from_a_profile_too_and_are_never_shown(tmp_path, proxy, prefix, monkeypatch):
    url, path = put(f"{prefix}/a.jsonl", as_jsonl(clicks(100))), tmp_path / "m"
    wrong = run("learn", url, "-c", path, env={"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, fails=True)
    assert wrong.returncode == 1 and "refused these credentials" in wrong.stderr
    inside = run("learn", f"s3://{KEY}:{SECRET}@lake/a", "-c", path, fails=True)
    signed = run("weights", f"s3://lake/m?X-Amz-Signature={SECRET}", fails=True)
    assert "No such bucket" in run("learn", "s3://absent/a", "-c", path, fails=True).stderr

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    file = write(tmp_path / "keys", f"[team]\naws_access_key_id={KEY}\naws_secret_access_key={SECRET}\n")
    files = {"AWS_SHARED_CREDENTIALS_FILE": str(file), "AWS_CONFIG_FILE": str(tmp_path / "none")}
    assert "No AWS credentials" in run("learn", url, "-c", path, env=files, fails=True).stderr
    right = run("learn", url, "-c", path, env=files | {"AWS_PROFILE": "team"})
    shown = "".join(each.stderr for each in (wrong, inside, signed, right)) + path.read_text(errors="replace")
    assert learned(path) == 100 and not any(secret in shown for secret in (KEY, SECRET, "wrong-secret"))


def test_kills_restarts_and_dropped_connections_change_no_bit(tmp_path, store, proxy, prefix):
    records = [each | {"day": number // 40_000} for number, each in enumerate(sales(120_000))]
    folder, chance, path = tmp_path / "lake", random.Random(0), location(f"{prefix}/model.ckpt")
    for day, suffix in enumerate(["parquet", "csv", "jsonl.gz"]):
        lake(folder / str(day), records[40_000 * day :][:40_000], "day", "country", suffix=suffix)
    upload(folder, prefix)
    proxy.cuts = lambda *request: chance.random() < 0.03

    def saves():
        return sum(method == "PUT" and name.endswith("model.ckpt") for method, name, _ in proxy.seen)

    for kill in range(20):
        before, learner = saves(), start("learn", prefix, "-c", path, "--checkpoint-every", 900)
        wait_for(lambda: saves() > before or learner.poll() is not None)  # noqa: B023
        if kill % 7 == 3:
            store.kill()
            store.start()
            before = saves()
            wait_for(lambda: saves() > before or learner.poll() is not None)  # noqa: B023
        time.sleep(chance.random() / 10)
        learner.kill()
        assert learner.wait() == -signal.SIGKILL, learner.stderr.read()
    assert 0 < read_checkpoint(path).model.learned < len(records)
    run("learn", prefix, "-c", path)
    assert weights(read_checkpoint(path)) == weights(learn(folder))


def test_what_is_mistyped_is_named(tmp_path, prefix):
    for url, endpoint, message in [
        (f"{prefix}//a", None, "an empty part"),
        (prefix, "127.0.0.1:1", "AWS_ENDPOINT_URL must be"),
        (prefix, "http://127.0.0.1:1", "does not answer"),
        (prefix, None, "no data files"),
    ]:
        variables = {"AWS_ENDPOINT_URL": endpoint} if endpoint else {}
        assert message in run("learn", url, "-c", tmp_path / "m", env=variables, fails=True).stderr


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_is_refused_by_any_prefix_or_glob_that_reaches_its_files(tmp_path, proxy, prefix, kind):
    partition = logged_table(tmp_path / "lake" / "sales", kind).relative_to(tmp_path / "lake")
    write(tmp_path / "lake" / "plain.jsonl", clicks(50))
    upload(tmp_path / "lake", prefix)
    for key in ("", "sales", partition, f"{partition}/*.jsonl", f"{partition.parent}/shop=*", "**/0.jsonl"):
        with pytest.raises(Refusal, match=f"{prefix}/sales is an? {kind} table"):
            learn(f"{prefix}/{key}")
    with pytest.raises(Refusal, match=f"{kind} table"):
        learn_job([f"{prefix}/{partition}"], {}, RunOptions(follow=True))
    proxy.seen.clear()
    assert learn(f"{prefix}/*.jsonl").model.learned == 50 and len(proxy.seen) < 10


def test_a_parquet_object_that_is_edited_in_the_middle_is_refused(tmp_path, prefix):
    before, after = edited_in_the_middle()
    url, path = f"{prefix}/a.parquet", tmp_path / "m"
    for _ in range(2):
        assert learn(put(url, before), checkpoint=path).model.learned == 40_000
    with pytest.raises(Refusal, match="matches it only in part"):
        learn(put(url, after), checkpoint=path)
    run("seek", path, url, "--to", "latest")
    assert learn(url, checkpoint=path).model.learned == 40_000


def test_followed_objects_that_turn_out_to_be_partitioned_by_label_are_refused(tmp_path, prefix):
    put(f"{prefix}/label=0/a.jsonl", as_jsonl(clicks(100)))

    def add_the_other(summary):
        if summary["learned"]:
            put(f"{prefix}/label=1/a.jsonl", as_jsonl(clicks(100, 1)))

    with pytest.raises(Refusal, match="Leave out --follow"):
        learn_job([prefix], {}, RunOptions(follow=True), "30s", add_the_other)
