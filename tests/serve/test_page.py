"""The page, in a real browser."""

import itertools
import signal
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser import MARKUP, chromium, expect_state
from tests.operations.feeds import QUIET_FAULTS, orders
from tests.serve.running import replace, serving
from tests.support import POINTS, as_jsonl, clicks, learn, learned, run, start, wait_for, write


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def checkpoint(tmp_path):
    records = [record | {"note": MARKUP} for record in clicks(3000)]
    learn(write(tmp_path / "first.jsonl", records), checkpoint=tmp_path / "model.ckpt")
    return tmp_path / "model.ckpt"


@contextmanager
def watching(browser, checkpoint, **options):
    errors = []
    with serving(checkpoint) as client, browser.new_page(**options) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(str(client.base_url))
        yield page, client
    assert not errors


@contextmanager
def growing(log):
    done = threading.Event()

    def grow():
        for seed in itertools.takewhile(lambda _: not done.wait(0.2), itertools.count(1)):
            with log.open("a") as file:
                file.write(as_jsonl(clicks(50, seed)))

    writer = threading.Thread(target=grow)
    writer.start()
    yield
    done.set()
    writer.join()


def test_the_page_keeps_names_as_text_and_stays_on_its_server(browser, checkpoint, tmp_path):
    with watching(browser, checkpoint) as (page, client):
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: requests.append(message.text))
        page.reload()
        expect(page.locator("#learned")).to_have_text("3,000")
        expect_state(page, client, checkpoint, "finished")
        expect(page.locator("#calibration-chart circle")).to_have_count(12)
        page.fill("#search", "<IMG")
        expect(page.locator("#found td.name")).to_have_text([f"note={MARKUP}"])

        learn(write(tmp_path / "second.jsonl", clicks(2000, seed=1)), checkpoint=checkpoint)
        expect(page.locator("#records")).to_have_text("5,000")
        replace(checkpoint, b"nonsense")
        expect(page.locator("#state")).to_have_text("Alarm")
        expect(page.locator("#why")).to_contain_text("Keeping the last good model")
        assert page.locator("main img").count() == 0
        assert all(url.startswith(str(client.base_url)) for url in requests)


def test_the_state_is_true_through_a_learners_life(browser, tmp_path):
    path, log = tmp_path / "model.ckpt", write(tmp_path / "log.jsonl", clicks(20_000))
    command = "learn", log, "--follow", "-c", path, "--checkpoint-every", "1h"
    learner = start(*command)
    try:
        wait_for(lambda: learned(path) >= 1000)
        with watching(browser, path) as (page, client):
            with growing(log):
                # The log was quiet while the page opened, so until new records are reported the learner may seem idle.
                wait_for(lambda: int("0" + "".join(filter(str.isdigit, page.text_content("#learned")))) > 20_000)
                expect_state(page, client, path, "learning")
                expect(page.locator("#state")).to_have_class("good")
                saved, seen = learned(path), set()
                wait_for(lambda: seen.add(page.text_content("#learned")) or len(seen) > 3)
                assert learned(path) == saved  # so the count moved with no save
                expect(page.locator("#rate")).to_contain_text("records a second")
            expect_state(page, client, path, "idle")

            learner.kill()
            expect_state(page, client, path, "stopped")
            expect(page.locator("#why")).to_contain_text("killed")
            expect(page.locator("#rate")).to_have_text("the learner is not running")

            with log.open("a") as file:
                file.write(as_jsonl([record | {"label": None} for record in clicks(2000)]))
            run(*command, fails=True)
            expect(page.locator("#why")).to_contain_text("most records are rejected: missing label")
            expect_state(page, client, path, "stopped")
            expect(page.locator("#state")).to_have_class("bad")

            client.process.send_signal(signal.SIGSTOP)
            try:
                expect(page.locator("#state")).to_have_text("No contact")
                assert page.title().startswith("No contact")
            finally:
                client.process.send_signal(signal.SIGCONT)
            expect(page.locator("#state")).to_have_text("Stopped")
    finally:
        learner.kill()
        learner.communicate()


def test_a_deleted_checkpoint_is_restored_by_the_advice(browser, checkpoint, tmp_path):
    learn(write(tmp_path / "second.jsonl", clicks(2000, seed=1)), checkpoint=checkpoint)
    with watching(browser, checkpoint) as (page, client):
        checkpoint.unlink()
        expect(page.locator("#why")).to_contain_text(f"stream-logreg rollback {checkpoint}")
        assert "stream-logreg learn" not in page.text_content("#why")
        run("rollback", checkpoint)
        expect(page.locator("#records")).to_have_text("3,000")


def test_the_label_is_named_and_troubles_are_not_grey(browser, tmp_path):
    path, table = tmp_path / "model.ckpt", QUIET_FAULTS["labels of other records"][1](orders(6000))
    records = table.rename_columns({"label": "outcome"}).to_pylist()
    for number, record in enumerate(records):
        record["outcome"] = "maybe" if number % 5 == 4 else "bad" if record["outcome"] else "ok"
    run(
        "learn", "-", "-c", path, "--label", "outcome", "--positive", "bad", "--negative", "ok", input=as_jsonl(records)
    )
    with watching(browser, path) as (page, _):
        expect(page.locator("#predicts")).to_have_text("It predicts whether outcome is bad.")
        expect(page.locator("#warnings")).to_contain_text("worse than guessing the base rate")
        expect(page.locator("#warnings")).to_contain_text("20% of all records were rejected, mostly for: unknown label")
        expect(page.locator("#state")).to_have_class("warn")
        expect(page.locator("#loss-tile")).to_have_class("card bad")


def test_drift_and_the_joins_counts_are_shown(browser, tmp_path):
    rows = [row | {"at": n} for n, row in enumerate(orders(30_000).to_pylist() + orders(25_000, 1, -0.7).to_pylist())]
    labels = write(
        tmp_path / "labels.jsonl", [{"id": row["id"], "at": row["at"] + 1} for row in rows if row.pop("label")]
    )
    path, join = tmp_path / "model.ckpt", ("--join-on", "id", "--time", "at", "--wait", "10s")
    run("learn", write(tmp_path / "events.jsonl", rows), "--labels", labels, *join, "-c", path)
    with watching(browser, path) as (page, client):
        join = client.get("status").json()["join"]
        expect(page.locator("#join")).to_contain_text(f"{join['matched']:,} matched")
        expect(page.locator("#warnings")).to_contain_text("Drift: The share of positives")
        assert f'stream_logreg_join_total{{outcome="matched"}} {join["matched"]}.0' in client.get("metrics").text


def test_fields_open_and_long_names_are_whole_on_a_phone(browser, tmp_path):
    long = "context.device.characteristics.operating_system_family."
    rows = [row | {f"{long}a": row.pop("device"), f"{long}b": "same"} for row in clicks(20_000, sites=200)]
    rows = [{name: value for name, value in row.items() if name != "device"} for row in rows]
    learn(write(tmp_path / "data.jsonl", [*rows, *[rows[0] | {"site": "s"}] * 5]), checkpoint=tmp_path / "model.ckpt")
    with watching(browser, tmp_path / "model.ckpt", viewport={"width": 360, "height": 700}) as (page, _):
        expect(page.locator("summary .name")).to_have_text(["price", "site", f"{long}a", "age", f"{long}b"])
        for summary in page.locator("summary").all():
            summary.click()
        expect(page.locator("details").first.locator("svg circle")).to_have_count(15)
        expect(page.locator("details").nth(1)).to_contain_text("the first 25 of 201 features")
        expect(page.locator("details").nth(2).locator("td.name")).to_have_count(3)
        assert page.evaluate("[...document.querySelectorAll('.name, html')].every(e => e.scrollWidth <= e.clientWidth)")

        page.fill("#search", "site=s ")
        expect(page.locator("#found td.name").first).to_have_text("site=s")
        expect(page.locator("#found")).to_contain_text("the first 25 of 201 matching features")


def test_one_checkpoint_of_a_small_file_has_a_learning_curve(browser, tmp_path):
    learn(POINTS, checkpoint=tmp_path / "model.ckpt")
    with watching(browser, tmp_path / "model.ckpt") as (page, _):
        assert len(page.get_attribute("#loss-chart polyline.main", "points").split()) >= 3


def test_a_token_guards_all_that_tells_of_the_model_and_the_page_asks_for_it(browser, checkpoint):
    with serving(checkpoint, token="open-sesame") as client, browser.new_page() as page:
        assert client.get("/healthz").json() == {"status": "ok"}
        for path in (
            "/weights",
            "/status",
            "/metrics",
            "/openapi.json",
            "/page/figures",
            "/page/search",
            "/page/field",
            "/predict",
        ):
            method = "POST" if path == "/predict" else "GET"
            for given, status in (("Basic open-sesame", 401), ("Bearer open", 401), ("Bearer open-sesame", 200)):
                headers = {"Authorization": given, "Host": "models.test"}
                assert client.request(method, path, headers=headers, json={}).status_code == status
            assert client.request(method, path).status_code == 401

        page.goto(str(client.base_url))
        page.fill("#token", "wrong")
        page.click("button")
        expect(page.locator("#refused")).to_be_visible()
        page.fill("#token", "open-sesame")
        page.click("button")
        expect(page.locator("#learned")).to_have_text("3,000")
        page.reload()
        expect(page.locator("details")).to_have_count(5)


def test_under_an_alarm_predictions_keep_to_the_pinned_checkpoint_until_it_is_accepted(browser, tmp_path):
    path, record = tmp_path / "model.ckpt", clicks(1)[0]
    run("learn", "-", "-c", path, input=as_jsonl(clicks(30_000)))
    with serving(path) as client, browser.new_page() as page:
        healthy = client.post("/predict", json=record).json()
        page.goto(str(client.base_url))
        loss = f"{client.get('/status').json()['recent']['log_loss']:.4f}"
        run("learn", "-", "-c", path, input=as_jsonl([each | {"label": 0} for each in clicks(10_000, seed=1)]))

        expect_state(page, client, path, "alarm")
        expect(page.locator("#learned")).to_have_text("40,000")
        expect(page.locator("#records")).to_have_text("30,000")
        expect(page.locator("#loss")).to_have_text(loss)
        expect(page.locator("#model-heading")).to_contain_text("pinned")
        expect(page.locator("#advice code")).to_have_text(
            [f"stream-logreg {each} {path}" for each in ("rollback", "accept")]
        )
        expect(page.locator("#alarms")).to_contain_text(client.get("/status").json()["alarms"][0]["message"])
        assert {"stream_logreg_alarms 1.0", "stream_logreg_pinned 1.0"} <= set(client.get("/metrics").text.split("\n"))
        assert client.post("/predict", json=record).json() == healthy
        with serving(path) as restarted:
            assert restarted.post("/predict", json=record).json() == healthy

        run("accept", path)
        expect(page.locator("#serving")).to_have_text("in use")
        expect(page.locator("#state")).to_have_text("Finished")
        assert client.post("/predict", json=record).json()["probability"] < healthy["probability"] / 2
