"""Faults that leave every class and field in place."""

import numpy as np
import pyarrow as pa
import pytest

from stream_logreg.jobs.demo import click_lines
from stream_logreg.jobs.recover import accept
from tests.operations.feeds import QUIET_FAULTS, learn_live, learned_when_pinned, orders, status, subjects, with_columns
from tests.support import as_jsonl, run, write


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ckpt"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", QUIET_FAULTS)
def test_a_fault_is_named_within_5000_records_and_the_pin_is_from_before_it(path, name, seed):
    subject, spoil = QUIET_FAULTS[name]
    healthy = 30_000 + 370 * seed
    found = learn_live(path, orders(healthy, seed), spoil(orders(5000, 99 - seed)), every=1500, batch=700)
    assert [each for each in subjects(found) if "class" not in each] == [subject]  # one record has one class
    assert healthy - 2000 <= learned_when_pinned(found) <= healthy


@pytest.mark.parametrize("name", ["swapped", "cents"])
def test_the_save_just_before_a_fault_is_the_pin(path, name):
    learn_live(path, orders(30_450))
    for seed in range(5):
        found = learn_live(path, QUIET_FAULTS[name][1](orders(1000, seed + 1)))
    assert learned_when_pinned(found) == 30_450


def test_with_no_timed_save_the_pin_still_has_the_healthy_records(path):
    found = learn_live(path, orders(60_000), QUIET_FAULTS["swapped"][1](orders(5000, 1)))
    assert 58_000 <= learned_when_pinned(found) <= 60_000


def test_swapped_labels_are_caught_where_the_classes_are_even(path):
    found = learn_live(path, orders(30_000, intercept=0.0), QUIET_FAULTS["swapped"][1](orders(5000, 1, intercept=0.0)))
    assert "seem to be swapped" in found["alarms"][0]["message"]


def test_the_message_gives_the_factor(path):
    found = learn_live(path, orders(20_000), QUIET_FAULTS["cents"][1](orders(5000, 1)))
    assert 85 <= float(found["alarms"][0]["message"].split("about ")[1].split()[0]) <= 120


@pytest.mark.parametrize("column", [7.0, np.random.default_rng(0).normal(size=5000) * 1000])
def test_an_unimportant_field_is_only_noted(path, column):
    found = learn_live(path, orders(30_000), with_columns(orders(5000, 1), noise=column))
    assert not found["alarms"] and "'noise'" in found["drift"][-1]["message"]


def test_a_replay_teaches_what_is_usual(path, tmp_path):
    run("learn", write(tmp_path / "old.jsonl", orders(20_000).to_pylist()), "-c", path)
    run("learn", "-", "-c", path, input=as_jsonl(QUIET_FAULTS["cents"][1](orders(5000, 1)).to_pylist()))
    assert subjects(status(path)) == ["the field 'amount'"]


@pytest.mark.parametrize("name", ["cents", "repeats"])
def test_an_accepted_fault_may_go_on_and_the_next_one_is_caught(path, name):
    subject, spoil = QUIET_FAULTS[name]
    learn_live(path, orders(20_000), spoil(orders(5000, 1)))
    accept(path)
    assert not learn_live(path, spoil(orders(10_000, 2)), orders(15_000, 3))["alarms"]
    assert subjects(learn_live(path, spoil(orders(5000, 4)))) == [subject]


def test_nightly_lulls_raise_no_alarm(path):
    """Abruptly, at night: a tenth of the positives, smaller orders, and mostly one device."""

    def night(seed):
        table, random = orders(8000, seed, intercept=-4.5), np.random.default_rng(seed)
        device = np.where(random.random(8000) < 0.7, "ios", table["device"].to_numpy())
        return with_columns(table, amount=table["amount"].to_numpy() / 2, device=device)

    days = [part for day in range(4) for part in (orders(30_000, day), night(10 + day))]
    assert not learn_live(path, *days, batch=4000)["alarms"]


def test_prices_that_creep_up_a_hundredfold_raise_no_alarm(path):
    table = orders(200_000)
    creeping = with_columns(table, amount=table["amount"].to_numpy() * np.geomspace(1, 100, len(table)))
    assert not learn_live(path, creeping, batch=5000)["alarms"]


def test_records_with_few_possible_values_raise_no_alarm(path):
    table = pa.table(orders(100_000).select(["device", "is_new", "id", "label"]))
    assert not learn_live(path, table, batch=3000)["alarms"]


@pytest.mark.parametrize("seed", range(3))
def test_the_demos_drift_raises_no_alarm(path, seed):
    text = b"".join(line + b"\n" for lines in click_lines(seed=seed) for line in lines).decode()
    run("learn", "-", "-c", path, input=text)
    assert not status(path)["alarms"]


@pytest.mark.parametrize("name", ["swapped", "cents", "repeats with new ids", "a default"])
def test_a_join_is_guarded_too(path, tmp_path, name):
    subject, spoil = QUIET_FAULTS[name]
    rows = [row | {"at": n} for n, row in enumerate(orders(20_000).to_pylist() + spoil(orders(5000, 1)).to_pylist())]
    labels = [{"id": row["id"], "at": row["at"] + 1} for row in rows if row.pop("label")]
    join = "--labels", write(tmp_path / "labels.jsonl", labels), "--join-on", "id", "--time", "at", "--wait", "10s"
    run("learn", write(tmp_path / "events.jsonl", rows), *join, "-c", path, "--checkpoint-every", "3000")
    assert subjects(status(path)) == [subject] and 10_000 <= learned_when_pinned(status(path)) <= 20_000
