"""What raises an alarm, and what does not."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from scripts.benchmarks.quality import RAW_SETS, SETS
from stream_logreg.checkpoint.history import HistoryItem
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.description import Description
from stream_logreg.features.reader import LEARNING
from stream_logreg.guard.alarms import last_healthy
from stream_logreg.guard.presence import Presence
from stream_logreg.jobs import learn as learn_job
from stream_logreg.jobs.recover import accept
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.choice import open_source
from tests.operations.feeds import Live, chunks_of, feed, learn_live, learned_when_pinned, orders, status, subjects
from tests.support import SHARED, learn, needs_shared

FAULTS = {
    "the positive class": {"label": False},
    "the negative class": {"label": True},
    "the field 'price'": {"without": ["price"]},
    "the field 'site'": {"without": ["site"]},
}
PUBLIC = {name: options for name, (options, *_) in SETS.items()} | {
    "adult.test": {"no_header": True, "label": "15", "positive": [">50K."]},
    "spambase.data": {"no_header": True, "label": "58", "shuffle": True},
    "a9a.t": {},
    "points100.csv": {},
    **{f"raw/{name}.csv.gz": options for name, (options, *_) in RAW_SETS.items() if name != "rain_australia"},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ckpt"


@needs_shared
@pytest.mark.parametrize("name", PUBLIC)
def test_public_data_raises_no_alarm(path, name):
    def as_live(settings):
        return Live(open_source(str(SHARED / name), settings, RunOptions(path)).read())

    learn_job.learn(as_live, PUBLIC[name], RunOptions(path))
    assert status(path)["learned"] >= 100
    assert status(path)["alarms"] == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rate", "healthy", "allowed"), [(0.2, 20_000, 5_000), (0.005, 100_000, 20_000)])
@pytest.mark.parametrize("subject", FAULTS)
def test_a_fault_is_caught_in_time_and_the_pin_is_from_before_it(path, subject, rate, healthy, allowed, seed):
    good = feed(healthy + 500, rate, seed)
    assert np.mean(good["label"]) == pytest.approx(rate, rel=0.2)
    found = learn_live(path, good, feed(allowed, rate, 99, **FAULTS[subject]), every=allowed // 4, batch=2500)
    assert subjects(found) == [subject]
    assert healthy - allowed <= learned_when_pinned(found) <= len(good)
    assert found["history"][-1]["under_alarm"]


def test_a_fault_that_ends_within_one_batch_is_caught(path):
    labels = np.array(feed(20_000)["label"])
    labels[8000:14_000] = False
    assert subjects(learn_live(path, feed(20_000, label=labels), batch=20_000)) == ["the positive class"]


def test_a_fault_before_the_first_timed_save_has_a_pin(path):
    assert learned_when_pinned(learn_live(path, feed(8000), feed(5000, label=False))) <= 8000


def test_a_silence_is_counted_across_restarts(path):
    learn_live(path, feed(10_000))
    for _ in range(2):
        assert not learn_live(path, feed(1200, label=False))["alarms"]
    assert learned_when_pinned(learn_live(path, feed(1200, label=False))) == 10_000


@pytest.mark.parametrize("count", [10_000, 400_000])
def test_files_teach_the_guard_but_raise_no_alarm(path, tmp_path, count):
    pq.write_table(feed(count), tmp_path / "1.parquet")
    pq.write_table(feed(count, seed=1, without=["site"]), tmp_path / "2.parquet")
    learn(tmp_path / "1.parquet", tmp_path / "2.parquet", checkpoint=path)
    assert not status(path)["alarms"]
    assert subjects(learn_live(path, feed(5000, without=["site", "price"]))) == ["the field 'price'"]


def test_fields_that_matter_only_together_raise_one_alarm(path):
    random = np.random.default_rng(0)
    parts = random.normal(size=(60, 30_000))
    strong = random.normal(size=30_000)
    label = random.logistic(size=30_000) < 0.07 * parts.sum(axis=0) + 2 * strong
    good = feed(30_000, price=strong, label=label, **{f"v{n}": part for n, part in enumerate(parts)})
    assert len(learn_live(path, good, feed(4000))["alarms"]) == 1


@pytest.mark.parametrize("field", ["noise", "shade"])
def test_an_unimportant_field_is_only_noted(path, field):
    found = learn_live(path, feed(30_000), feed(8000, seed=1, without=[field]))
    assert not found["alarms"]
    assert field in found["drift"][-1]["message"]


def test_a_newly_ignored_field_raises_no_alarm(path):
    learn_live(path, feed(10_000))
    assert not learn_live(path, feed(10_000, seed=1), ignore=["price"])["alarms"]


def test_optional_fields_raise_no_alarm(path):
    table, random = feed(60_000), np.random.default_rng(1)
    hint, place = np.where(table["label"], "good", "bad"), np.arange(60_000)
    presence = {
        "half": random.random(60_000) < 0.5,
        "rare_until_it_ends": (random.random(60_000) < 0.1) & (place < 30_000),
        "campaign": (place > 20_000) & (place < 23_000),
        "in_bursts": place // 1500 % 2 == 0,
    }
    optional = {name: np.where(present, hint, None) for name, present in presence.items()}
    assert not learn_live(path, feed(60_000, **optional))["alarms"]


@pytest.mark.parametrize("mean_run", [30, 1000, 4000])
def test_bursty_labels_raise_no_alarm(path, mean_run):
    runs = np.random.default_rng(mean_run).geometric(1 / mean_run, 10_000)
    labels = np.searchsorted(np.cumsum(runs), np.arange(250_000)) % 2 == 0
    assert not learn_live(path, feed(len(labels), label=labels), batch=10_000)["alarms"]


def test_drift_is_learned_and_noted(path):
    found = learn_live(path, orders(30_000), orders(30_000, seed=1, intercept=-0.7))
    assert not found["alarms"]
    assert "share of positives" in found["drift"][0]["message"]
    assert found["recent"]["log_loss"] < found["recent"]["base_log_loss"]


@pytest.mark.parametrize("rate", [0.2, 0.005])
def test_a_steady_stream_is_left_in_peace(path, rate):
    found = learn_live(path, feed(300_000, rate), batch=5000)
    assert found["alarms"] == found["drift"] == []


@pytest.mark.parametrize("for_good", [False, True])
def test_an_accepted_fault_may_go_on_and_the_next_one_is_caught(path, for_good):
    learn_live(path, feed(10_000), feed(5000, label=False))
    accept(path, for_good)
    assert not learn_live(path, feed(20_000, label=False), feed(5000, seed=1))["alarms"]
    assert subjects(learn_live(path, feed(5000, label=False))) == ([] if for_good else ["the positive class"])


def test_batches_without_their_features_are_watched_for_classes_alone():
    decoder, presence = Decoder(Settings(), Description(), LEARNING), Presence(None, 0, judging=True)

    def missing(table, features=True):
        (batch,) = decoder.decode(next(chunks_of(table, rows=len(table))))
        batch.entries, batch.is_whole = batch.entries if features else batch.entries[:0], features
        return [absence.subject for absence in presence.note(batch)]

    assert missing(feed(5000)) == missing(feed(5000), features=False) == missing(feed(5000)) == []
    assert missing(feed(5000, label=False), features=False) == ["the positive class"]


@pytest.mark.parametrize(
    ("saves", "pinned"), [([9000, 10_400], 9000), ([1000, 10_010], 10_010), ([1000, 11_001], 1000), ([0, 11_001], None)]
)
def test_a_checkpoint_just_after_the_last_sighting_is_pinned_only_for_want_of_a_better(saves, pinned):
    items = [HistoryItem(float(learned), learned, None, None, None, False, None, learned) for learned in saves]
    healthy = last_healthy(items, last_seen=10_000, usual_gap=1000)
    assert (healthy and healthy.learned) == pinned
