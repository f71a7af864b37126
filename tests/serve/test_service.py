"""The server among its neighbours: slow clients, a reverse proxy and Prometheus."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack, suppress

import httpx
import pytest
from playwright.sync_api import expect

from scripts.local_kafka import free_port
from tests.browser import chromium
from tests.serve.running import scrape, serving
from tests.support import ROOT, as_jsonl, clicks, learn, program, run, wait_for, write

RULES = ROOT / "docs" / "alerts.yml"


@pytest.fixture
def checkpoint(tmp_path):
    learn(write(tmp_path / "first.jsonl", clicks(3000)), checkpoint=tmp_path / "model.ckpt")
    return tmp_path / "model.ckpt"


def test_stalled_requests_hold_up_no_other_and_are_closed(checkpoint):
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"
    upload = head + b"Content-Length: 2000000\r\n\r\n"
    openings = [b"", head, upload + b"["] * 100 + [upload + b" " * 600_000] * 24
    with serving(checkpoint) as client, ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port))) for _ in openings]
        for connection, opening in zip(stalled, openings, strict=True):
            connection.sendall(opening)
        assert len(client.post("predict", json=clicks(20_000)).json()) == 20_000
        stalled[-1].setblocking(False)
        with pytest.raises(BlockingIOError):  # so the honest one was answered first
            stalled[-1].recv(1)
        for connection, opening in zip(stalled, openings, strict=True):
            connection.settimeout(60)
            assert connection.makefile("rb").read()[:12] == (b"HTTP/1.1 408" if opening else b"")
        assert client.post("predict", json=clicks(1)[0]).status_code == 200  # on a connection that was idle meanwhile


def test_it_works_behind_nginx_with_the_prefix_on_or_off(checkpoint, tmp_path):
    port, token = free_port(), {"Authorization": "Bearer key"}
    with serving(checkpoint, "--prefix", "/ml/kept/", token="key") as server, chromium() as browser:
        upstream = f"http://127.0.0.1:{server.base_url.port}"
        folders = "".join(
            f"{each}_temp_path {tmp_path}/t;" for each in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        )
        config = f"""daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {folders}
            server {{ listen 127.0.0.1:{port};
                location /ml/kept {{ proxy_pass {upstream}; }}
                location /ml/cut/ {{ proxy_pass {upstream}/; }} }} }}"""
        nginx = subprocess.Popen([program("nginx"), "-e", "stderr", "-c", write(tmp_path / "nginx.conf", config)])
        try:
            wait_for(lambda: _listens(port))
            for prefix in ("ml/kept", "ml/cut"):
                url = f"http://127.0.0.1:{port}/{prefix}"
                with httpx.Client(base_url=url, trust_env=False) as client, browser.new_page() as page:
                    assert client.get("weights").status_code == 401
                    assert client.post("predict", json=clicks(1)[0], headers=token).json()["model"]
                    page.goto(url)
                    page.fill("#token", "key")
                    page.click("button")
                    page.click("summary")
                    expect(page.locator("details td.name").first).to_be_visible()
        finally:
            nginx.kill()
            nginx.wait()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def test_counters_never_fall_through_rollbacks(checkpoint, tmp_path):
    def learn_more(seed):
        run("learn", write(tmp_path / f"{seed}.jsonl", as_jsonl(clicks(1000, seed)) + "{bad\n"), "-c", checkpoint)

    def figures(client, learned):
        found = wait_for(lambda: (now := scrape(client))["model_records",] == learned and now)
        return found["records_total",], found["rejects_total",]

    learn_more(1)
    run("rollback", checkpoint)
    with serving(checkpoint) as client:
        assert figures(client, 3000) == (4000, 1)
        learn_more(2)
        assert figures(client, 4000) == (5000, 2)
        checkpoint.unlink()
        run("rollback", checkpoint)
        assert figures(client, 3000) == (5000, 2)


def test_the_alert_rules_pass_promtool_name_real_metrics_and_fire(checkpoint, tmp_path):
    with serving(checkpoint) as client:
        metrics = client.get("metrics").text
    named = set(re.findall(r"stream_logreg_\w+", RULES.read_text())) - {"stream_logreg_join_total"}
    assert named <= set(re.findall(r"# TYPE (\w+)", metrics))
    subprocess.run([program("promtool"), "check", "metrics"], input=metrics, text=True, check=True)
    subprocess.run([program("promtool"), "check", "rules", RULES], check=True)

    series = {
        'up{job="stream-logreg"}': "1x120",
        'stream_logreg_state{state="stopped"}': "0x10 1x110",
        'stream_logreg_state{state="finished"}': "0x120",
        "stream_logreg_records_total": "0+100x10 1000x110",
        'stream_logreg_join_total{outcome="late"}': "0+5x120",
        'stream_logreg_join_total{outcome="matched"}': "0+10x120",
    }
    firing = {"5m": [], "100m": ["LabelsMissTheWait", "LearnerStopped", "NothingLearned"]}
    checks = [
        {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": time,
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names],
        }
        for time, names in firing.items()
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {
        "rule_files": [str(RULES)],
        "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}],
    }
    subprocess.run([program("promtool"), "test", "rules", write(tmp_path / "test.yml", json.dumps(test))], check=True)
