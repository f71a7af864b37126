"""The page, in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from stream_logreg.checkpoint.live import write_live
from stream_logreg.sources.source import Health
from tests.serve.running import replace, serving
from tests.support import as_jsonl, clicks, learn, run, write

MARKUP = '<img src=x onerror="document.title=1">'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-sync"])


@pytest.fixture
def checkpoint(tmp_path):
    records = [record | {"note": MARKUP} for record in clicks(3000)]
    learn(write(tmp_path / "first.jsonl", records), checkpoint=tmp_path / "model.ckpt")
    return tmp_path / "model.ckpt"


def test_the_page_follows_the_learner_keeps_names_as_text_and_stays_on_its_server(browser, checkpoint, tmp_path):
    page, errors, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    with serving(checkpoint) as client:
        page.goto(str(client.base_url))
        expect(page.locator("#learned")).to_have_text("3,000")
        expect(page.locator("#state")).to_have_text("No alarms")
        expect(page.locator("#calibration-chart circle")).to_have_count(12)

        page.fill("#search", "<IMG")
        expect(page.locator("tbody td:first-child")).to_have_text([f"note={MARKUP}"])

        learn(write(tmp_path / "second.jsonl", clicks(2000, seed=1)), checkpoint=checkpoint)
        write_live(checkpoint, {"topic": Health(1234, note=MARKUP)}, 5000)
        expect(page.locator("#learned")).to_have_text("5,000")
        expect(page.locator("#lag")).to_contain_text("1,234 records behind")
        expect(page.locator("#sources")).to_contain_text(MARKUP)
        assert len(page.get_attribute("#loss-chart polyline.main", "points").split()) >= 2

        replace(checkpoint, b"nonsense")
        expect(page.locator("#alarms")).to_contain_text("Keeping the last good model")
        assert page.locator("main img").count() == 0 and not errors
        assert all(url.startswith(str(client.base_url)) for url in requests)
    expect(page.locator("#state")).to_have_text("The server does not answer")
    page.close()


def test_a_token_guards_all_that_tells_of_the_model_and_the_page_asks_for_it(browser, checkpoint):
    with serving(checkpoint, token="open-sesame") as client, browser.new_page() as page:
        assert client.get("/healthz").json() == {"status": "ok"}
        for path in ("/weights", "/status", "/metrics", "/openapi.json", "/page/figures", "/page/features", "/predict"):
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
        expect(page.locator("tbody tr")).to_have_count(25)


def test_under_an_alarm_predictions_keep_to_the_pinned_checkpoint_until_it_is_accepted(browser, tmp_path):
    path, record = tmp_path / "model.ckpt", clicks(1)[0]
    run("learn", "-", "-c", path, input=as_jsonl(clicks(30_000)))
    with serving(path) as client, browser.new_page() as page:
        healthy = client.post("/predict", json=record).json()
        page.goto(str(client.base_url))
        run("learn", "-", "-c", path, input=as_jsonl([each | {"label": 0} for each in clicks(10_000, seed=1)]))

        expect(page.locator("#state")).to_have_text("Alarm")
        expect(page.locator("#learned")).to_have_text("40,000")
        expect(page.locator("#alarms")).to_contain_text(client.get("/status").json()["alarms"][0]["message"])
        assert {"stream_logreg_alarms 1.0", "stream_logreg_pinned 1.0"} <= set(client.get("/metrics").text.split("\n"))
        assert client.post("/predict", json=record).json() == healthy
        with serving(path) as restarted:
            assert restarted.post("/predict", json=record).json() == healthy

        run("accept", path)
        expect(page.locator("#serving")).to_have_text("in use")
        expect(page.locator("#state")).to_have_text("No alarms")
        assert client.post("/predict", json=record).json()["probability"] < healthy["probability"] / 2
