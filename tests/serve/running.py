"""A real server process, on a free loopback port."""

import re
import uuid
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support import start, wait_for


@contextmanager
def serving(checkpoint, *options, token=""):
    """Yields a client that sends no token, with the server's `process`."""
    log = checkpoint.with_name(f"server-{uuid.uuid4().hex}.log")
    with log.open("w") as stderr:
        process = start(
            "serve", checkpoint, "--port", 0, *options, env={"STREAM_LOGREG_TOKEN": token}, stderr=stderr, stdout=None
        )

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"http://\S+/", log.read_text())

    try:
        with httpx.Client(base_url=wait_for(address, 300)[0], timeout=120, trust_env=False) as client:
            client.process = process
            yield client
    finally:
        process.terminate()
        process.wait(60)
    assert "Traceback" not in log.read_text(), log.read_text()


def replace(path, content):
    """As a learner does: by renaming."""
    temporary = path.with_name("next")
    temporary.write_bytes(content)
    temporary.replace(path)


def scrape(client):
    families = text_string_to_metric_families(client.get("metrics").text)
    return {(s.name.removeprefix("stream_logreg_"), *s.labels.values()): s.value for f in families for s in f.samples}
