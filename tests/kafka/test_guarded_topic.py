"""The guard and a rollback, on a real topic."""

import json
import signal

import pytest
from playwright.sync_api import expect

from tests.browser import chromium, expect_state
from tests.cluster.inline import learn_inline
from tests.kafka.clients import write
from tests.kafka.commands import await_learned, messages, running, topic_with
from tests.operations.feeds import QUIET_FAULTS, feed, learned_when_pinned, orders, status, subjects
from tests.serve.running import serving
from tests.support import clicks, learned, run, weights


def test_a_broken_topic_is_rolled_back_and_skipped_or_read_again(broker, tmp_path):
    path, topic = tmp_path / "model.ckpt", broker.create_topic()

    def send_and_learn(table):
        write(broker, topic, [json.dumps(record).encode() for record in table.to_pylist()])
        run("learn", broker.url(topic), "--until-end", "-c", path)

    send_and_learn(feed(10_000))
    healthy = weights(path)
    send_and_learn(feed(5000, seed=1, label=False))
    assert subjects(status(path)) == ["the positive class"] and learned_when_pinned(status(path)) == 10_000

    assert "will be read again" in run("rollback", path, "--reread").stdout
    send_and_learn(feed(0))
    assert learned(path) == 15_000 and subjects(status(path)) == ["the positive class"]

    assert "5,000 records learned since are skipped" in run("rollback", path).stdout
    assert weights(path) == healthy
    send_and_learn(feed(2000, seed=2))
    assert learned(path) == 12_000 and not status(path)["alarms"]


@pytest.mark.parametrize("fault", ["swapped", "cents", "repeats", "a default"])
def test_workers_catch_quiet_faults(broker, tmp_path, fault):
    path, topic, (subject, spoil) = tmp_path / "model.ckpt", broker.create_topic(partitions=2), QUIET_FAULTS[fault]
    for table in (orders(20_000), spoil(orders(5000, 1))):
        write(broker, topic, messages(table.to_pylist()), range(2))
        learn_inline(broker.url(topic), checkpoint=path, workers=2, until_end=True)
    assert subjects(status(path)) == [subject] and 10_000 <= learned_when_pinned(status(path)) <= 20_000


def test_the_page_says_when_the_broker_is_away(broker, tmp_path):
    path, (_, url) = tmp_path / "model.ckpt", topic_with(broker, messages(clicks(5000)))
    with running("learn", url, "-c", path) as learner:
        await_learned(learner, path, 1000)
        with serving(path) as client, chromium() as browser, browser.new_page() as page:
            page.goto(str(client.base_url))
            expect(page.locator("#lag")).to_have_text("0 records behind")
            broker.stop(signal.SIGKILL)
            try:
                expect_state(page, client, path, "broker away")
                expect(page.locator("#lag")).to_have_text("not known")
            finally:
                broker.start()
            expect_state(page, client, path, "idle")
