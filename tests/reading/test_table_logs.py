"""A table whose log is not read is refused, however it is named."""

import pytest

from stream_logreg.errors import Refusal
from stream_logreg.jobs.learn import learn as learn_job
from stream_logreg.settings import RunOptions
from tests.support import clicks, learn, write

# A file of each kind's log, and the folder that its partitions are in.
TABLES = {
    "Delta Lake": ("_delta_log/00000000000000000000.json", "."),
    "Hudi": (".hoodie/hoodie.properties", "."),
    "Iceberg": ("metadata/00001-6a1f0c52-5d0e-4b53-8d3c-0f6b1c2a7e11.metadata.json", "data"),
}


def logged_table(folder, kind):
    """Returns the folder of one of its partitions."""
    log, data = (folder / name for name in TABLES[kind])
    for seed, file in enumerate([log, *(data / f"shop={shop}/{part}.jsonl" for shop in "ab" for part in "01")]):
        file.parent.mkdir(parents=True, exist_ok=True)
        write(file, clicks(50, seed))
    return data / "shop=a"


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_is_refused_from_above_and_from_inside(tmp_path, kind):
    folder = tmp_path / "lake" / "sales"
    partition, message = logged_table(folder, kind), f"lake/sales is an? {kind} table.*\nExport"
    for sources in ([folder], [folder.parent], [partition], sorted(partition.iterdir())):
        with pytest.raises(Refusal, match=message):
            learn(*sources)
    for source in (folder, partition):
        with pytest.raises(Refusal, match=message):
            learn_job([str(source)], {}, RunOptions(follow=True))
    assert learn(partition / "0.jsonl").model.learned == 50


def test_folders_that_are_only_named_like_icebergs_are_read(tmp_path):
    for seed, name in enumerate(["metadata/shops.metadata.json", "data/a.jsonl"]):
        (tmp_path / name).parent.mkdir()
        write(tmp_path / name, clicks(50, seed))
    assert (learn(tmp_path).model.learned, learn(tmp_path / "data").model.learned) == (100, 50)
