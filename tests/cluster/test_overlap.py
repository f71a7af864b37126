"""Workers go on learning while a round is merged, and rebase what they have learned on the merge."""

import threading

import numpy as np
import pytest

from stream_logreg.cluster import exchange, worker
from stream_logreg.cluster.merge import Shard
from stream_logreg.cluster.worker import Worker
from stream_logreg.model import benefit, curves, review
from stream_logreg.model.groups import KNOTS_ON
from stream_logreg.records.readings import SLOPE
from tests.cluster.inline import InlinePool, assert_each_once, counts, learn_inline, tagged
from tests.cluster.test_rounds import holdout_loss, named_weights
from tests.support import clicks, learn, write


@pytest.fixture(autouse=True)
def short_shares_will_do(monkeypatch):
    monkeypatch.setattr(exchange, "SHARD_SIZE", 500)
    monkeypatch.setattr(exchange, "_WORTH_GOING_ON", 500)


def hold_merges(monkeypatch, pool):
    """No head start begins until a merge has, and that merge is held back until they have all ended.

    Returns a list that is given how many they learned during each such merge.
    """
    is_merging, has_learned, meanwhile = threading.Event(), threading.Semaphore(0), []
    learn_head, merge = Worker._learn_head, Shard.merge

    def learn_once_merging(*arguments):
        assert is_merging.wait(60)
        cut = learn_head(*arguments)
        has_learned.release()
        return cut

    def held_merge(shard, *arguments):
        if not shard.number and (count := pool.calls.pop("go_on", 0)):
            before = sum(each._model.learned for each in pool.workers)
            is_merging.set()
            assert all(has_learned.acquire(timeout=60) for _ in range(count))
            is_merging.clear()
            meanwhile.append(sum(each._model.learned for each in pool.workers) - before)
        return merge(shard, *arguments)

    monkeypatch.setattr(Worker, "_learn_head", learn_once_merging)
    monkeypatch.setattr(Shard, "merge", held_merge)
    return meanwhile


def test_records_are_learned_while_a_merge_is_held_back_and_the_timing_changes_nothing(tmp_path, monkeypatch):
    data, pool = write(tmp_path / "a.jsonl", records := tagged(60_000)), InlinePool(3)
    free = learn_inline(data, every=6000)
    meanwhile = hold_merges(monkeypatch, pool)
    held = learn_inline(data, every=6000, pool=pool)
    assert len(meanwhile) >= 5 and min(meanwhile) > 500
    assert_each_once(held, records)
    assert named_weights(held) == named_weights(free)


@pytest.mark.parametrize("options", [{"plain": True}, {"alpha": 0.01}], ids=["plain", "alpha"])
def test_rebasing_on_a_merge_of_its_own_changes_leaves_one_learners_weights(tmp_path, options):
    data = write(tmp_path / "a.jsonl", [record | {"price": None, "age": None} for record in tagged(30_000)])
    found = learn_inline(data, pool=(pool := InlinePool(1)), every=3000, **options)
    assert pool.calls["go_on"] >= 5
    assert named_weights(found)[0] == pytest.approx(named_weights(learn(data, **options))[0], abs=1e-3)


def test_fields_that_come_in_a_head_start_are_counted_once(tmp_path):
    """Some rounds change the description, which drops the head start. Others leave that to the next."""
    records = [each | {f"late{number // 7100}": number % 5} for number, each in enumerate(tagged(50_000))]
    found = learn_inline(write(tmp_path / "a.jsonl", records), pool=(pool := InlinePool(3)), every=3000)
    assert_each_once(found, records)
    slots = found.model.trimmed().slots
    assert sorted(slots["count"][slots["reading"] == SLOPE][1:]) == [300, *[7100] * 7, 50_000, 50_000]
    assert pool.calls["go_on"] > 20


def test_scales_take_in_the_values_of_a_head_start(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "HEAD_START", 2)  # all of a share
    values = np.random.default_rng(0).normal(np.repeat([50, 52], 15_000), 3)
    rare = [each | {"price": values[n] if n % 10 == 0 else None, "age": None} for n, each in enumerate(clicks(30_000))]
    (scale,) = learn_inline(write(tmp_path / "a.jsonl", rare), every=3000).model.trimmed().scales
    assert scale["count"] + scale["old_count"] > 1500
    assert 50.8 < scale["middle"] < 52.2 and scale["spread"] == pytest.approx(3.1, abs=0.2)


def test_a_head_start_outlasts_an_eviction(tmp_path):
    data, holdout = write(tmp_path / "a.jsonl", tagged(40_000)), write(tmp_path / "b.jsonl", clicks(5000, 1))
    options = {"max_features": 1500, "every": 3000}
    found = learn_inline(data, pool=(pool := InlinePool(3)), checkpoint=tmp_path / "many", **options)
    single = learn(data, checkpoint=tmp_path / "one", **options)
    assert pool.calls["go_on"] > 20 and pool.calls["revise"] > 10 and found.summary()["features"] <= 1500
    tags = [count for name, count in counts(found).items() if name.startswith("tag=")]
    assert tags and max(tags) == 2
    assert all(counts(found)[name] == counts(single)[name] for name in ("price", "device=web"))
    assert holdout_loss(tmp_path / "many", holdout) < 1.01 * holdout_loss(tmp_path / "one", holdout)


def test_later_passes_overlap_though_no_review_comes(tmp_path):
    data, once, often = write(tmp_path / "a.jsonl", clicks(12_000)), InlinePool(2), InlinePool(2)
    learn_inline(data, pool=once, every=3000)
    learn_inline(data, pool=often, every=3000, passes=4)
    assert often.calls["go_on"] - once.calls["go_on"] >= 12


def test_curves_that_are_tried_again_in_vain_last_one_round(tmp_path, monkeypatch):
    monkeypatch.setattr(review, "_LEAST_WAIT", 2000)  # less than a round
    monkeypatch.setattr(benefit, "_LEAST_REST", 5000)
    monkeypatch.setattr(benefit, "_LEAST_EVIDENCE", 1.0)
    monkeypatch.setattr(curves, "_LEAST_BENEFIT", 1e9)
    has_curves, report = [], Worker._report

    def noting(self, *arguments):
        has_curves.append((self._model.groups["derives"] & KNOTS_ON).any())
        return report(self, *arguments)

    monkeypatch.setattr(Worker, "_report", noting)
    learn_inline(write(tmp_path / "a.jsonl", clicks(200_000)), workers=1, every=5000)
    late = "".join(".x"[bool(each)] for each in has_curves[-20:])
    assert "x" in late and "xx" not in late and late.count("x") <= 3, late
