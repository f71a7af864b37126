"""A real browser, and what an operator sees in it."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import program, run_json

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = '<img src=x onerror="document.title=1"></script>'

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    path = program("chromium", "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-sync"])


def expect_state(page, client, checkpoint, state):
    """The page, its tab, `status` and the metrics must agree."""
    expect(page.locator("#state")).to_have_text(state.capitalize())
    assert page.title().startswith(state.capitalize())
    assert f'stream_logreg_state{{state="{state}"}} 1.0' in client.get("metrics").text
    assert run_json("status", checkpoint)["state"] == state
