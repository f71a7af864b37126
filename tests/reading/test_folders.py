"""No file in a folder is dropped in silence."""

import gzip
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import clicks, learn, run, run_json, write

RECORDS = clicks(400)


def small_files(folder, count, suffix, seed=0):
    """Most are equal to another, or to its start. Returns how many records they have."""
    random, total = np.random.default_rng(seed), 0
    for number in range(count):
        size = random.choice([1, 1, 2, 3, 60])
        records = [{"plan": "basic" * 4, "label": int(random.random() < 0.1)} for _ in range(size)]
        path, total = folder / f"hour={seed}-{number}" / f"part-0.{suffix}", total + size
        path.parent.mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(records), path) if suffix == "parquet" else write(path, records)
        os.utime(path, (1e9 + seed, 1e9 + seed))  # as when they come out of one archive
    return total


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_small_files_that_are_equal_are_each_learned_once(tmp_path, suffix):
    total, path = small_files(tmp_path / "a", 200, suffix), tmp_path / "m"
    for _ in range(2):
        assert learn(tmp_path / "a", checkpoint=path).model.learned == total
    (tmp_path / "a").rename(tmp_path / "b")
    total += small_files(tmp_path / "b", 30, suffix, seed=1)
    assert learn(tmp_path / "b", checkpoint=path).model.learned == total
    shutil.rmtree(tmp_path / "b")
    total += small_files(tmp_path / "b", 30, suffix, seed=2)
    assert learn(tmp_path / "b", checkpoint=path).model.learned == total


def test_a_small_file_that_is_compressed_or_rotated_is_still_the_same(tmp_path):
    source = write(tmp_path / "a.jsonl", [{"x": 1, "label": 0}, {"x": 2, "label": 1}])
    learn(source, checkpoint=tmp_path / "m")
    packed = write(tmp_path / "a.jsonl.1.gz", gzip.compress(source.read_bytes()))
    assert learn(packed, checkpoint=tmp_path / "m").model.learned == 2


def test_links_are_followed_and_every_skipped_file_is_counted(tmp_path):
    names = ["in/license-events/a.csv", "in/_id=7/readme_clicks.csv", "in/x.md/a.csv", "elsewhere/a.csv"]
    clutter = ["in/_SUCCESS", "in/_temporary/0/a.csv", "in/.a.csv.crc", "in/LICENSE.txt", "in/b.csv.part"]
    for number, name in enumerate(names + clutter):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write(tmp_path / name, RECORDS[100 * number : 100 * number + 100] if name in names else "notes")
    folder = tmp_path / "in"
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    (folder / "loop").symlink_to(folder)
    (folder / "broken.csv").symlink_to("nowhere")
    shutil.copy(tmp_path / names[0], folder / "z-copy.csv")
    write(folder / "empty.csv", "")
    said = run("learn", folder, "-c", folder / "model").stderr
    assert "z-copy.csv: learned under another name" in said and "Skipped 9 of the files" in said
    for found in (run_json("status", folder / "model"), run_json("learn", folder, "-c", folder / "model")):
        assert found["learned"] == 400
        assert found["skipped_files"] == {
            "named with a leading _": 2,
            **dict.fromkeys(["hidden", "notes", "still being written", "a second link to a folder"], 1),
            **dict.fromkeys(["not a regular file", "learned under another name", "empty"], 1),
        }
