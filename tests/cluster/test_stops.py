"""Workers stop where one learner would."""

import pytest

from stream_logreg.cluster.driver import FIRST_RECORDS
from stream_logreg.cluster.job import learn_on_cluster
from stream_logreg.errors import Refusal
from stream_logreg.settings import RunOptions
from stream_logreg.sources.files.source import FileSource
from tests.cluster.inline import InlinePool, assert_each_once, learn_inline, tagged
from tests.defaults.test_labels import BAD, statuses
from tests.support import clicks, learned, write


def test_a_field_of_the_label_that_vanishes_in_a_share_stops_the_run_at_its_line(tmp_path):
    source = write(tmp_path / "a.jsonl", statuses(20_000) + statuses(20_000, 1, "state"))
    with pytest.raises(Refusal, match="'status' vanishes at .* line 20001"):
        learn_inline(source, checkpoint=tmp_path / "m", **BAD)
    assert learned(tmp_path / "m") == 20_000


def test_many_unclear_numbers_in_a_share_stop_the_run(tmp_path):
    records = clicks(40_000)
    for record in records[20_000::10]:
        record["price"] = "2,500"
    with pytest.raises(Refusal, match="unclear number '2,500'"):
        learn_inline(write(tmp_path / "a.jsonl", records), checkpoint=tmp_path / "m")


def test_merged_rounds_are_saved_when_the_workers_are_lost_for_good(tmp_path):
    source = write(tmp_path / "a.jsonl", records := tagged(30_000))
    pool = InlinePool(2, lambda worker, method: pool.calls["learn"] > 8)
    with pytest.raises(ConnectionError):
        learn_inline(source, checkpoint=tmp_path / "m", pool=pool)
    assert FIRST_RECORDS < learned(tmp_path / "m") < len(records)
    assert_each_once(learn_inline(source, checkpoint=tmp_path / "m"), records)


def test_a_source_that_was_read_is_closed_which_ends_any_wait_for_a_registry(tmp_path, monkeypatch):
    read, closed, real_read = [], [], FileSource.read
    monkeypatch.setattr(FileSource, "read", lambda self, needs: read.append(self) or real_read(self, needs))
    monkeypatch.setattr(FileSource, "close", lambda self: closed.append(self))
    learn_on_cluster([str(write(tmp_path / "a.jsonl", clicks(FIRST_RECORDS // 2)))], {}, RunOptions(), workers=2)
    assert read and set(read) <= set(closed)
