"""docker-compose.yml without a Docker engine: Compose checks the file, and its commands run here."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from scripts.local_kafka import free_port
from tests.support import ROOT, environment, lacks, learned, wait_for, write

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.fixture
def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and not subprocess.run([*command, "version"], capture_output=True).returncode:
            return command
    return lacks("Docker Compose")


def test_compose_accepts_the_file_with_no_variables_and_gives_no_token(compose, tmp_path):
    bare = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    command = [*compose, "--env-file", write(tmp_path / "empty.env", ""), "config"]
    result = subprocess.run(command, cwd=ROOT, env=bare, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert not yaml.safe_load(result.stdout)["services"]["serve"]["environment"]["STREAM_LOGREG_TOKEN"]


def test_ports_are_on_loopback_and_the_image_has_its_files_and_no_root():
    assert all(port.startswith("127.0.0.1:") for service in SERVICES.values() for port in service.get("ports", []))
    lines = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines() if line]
    assert ["USER", "10001"] in lines
    allowed = (ROOT / ".dockerignore").read_text().splitlines()
    for source in (source for words in lines if words[0] == "COPY" for source in words[1:-1]):
        assert (ROOT / source).exists() and f"!{source}" in allowed


def test_the_services_own_commands_publish_learn_and_serve(broker, tmp_path):
    port, token = str(free_port()), "a-token-for-this-test"
    here = {
        "kafka:19092/clicks": f"{broker.address}/composed",
        "/data": str(tmp_path),
        "0.0.0.0": "127.0.0.1",
        "8000": port,
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    @contextmanager
    def started(words):
        words = [re.sub("|".join(here), lambda found: here[found[0]], word) for word in words]
        env = environment(PATH=path, STREAM_LOGREG_TOKEN=token)
        with subprocess.Popen(words, cwd=ROOT, env=env, start_new_session=True) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def succeeds(words):
        with started(words) as process:
            return process.wait(120) == 0

    def healthy(name):
        return succeeds(SERVICES[name]["healthcheck"]["test"][1:])

    assert succeeds(SERVICES["topic"]["command"])
    assert not healthy("learner") and not healthy("serve")
    with ExitStack() as stack:
        for name in ("learner", "publisher"):
            stack.enter_context(started(SERVICES[name]["command"]))
        wait_for(lambda: healthy("learner"))
        server = stack.enter_context(started(SERVICES["serve"]["command"]))
        wait_for(lambda: server.poll() is not None or healthy("serve"))
        wait_for(lambda: learned(tmp_path / "clicks.ckpt") >= 1000)
        url = f"http://127.0.0.1:{port}/metrics"
        assert httpx.get(url).status_code == 401
        assert httpx.get(url, headers={"Authorization": f"Bearer {token}"}).status_code == 200
