"""Every shell command in the README and the manual, page by page, as a reader would type it."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from scripts.local_kafka import free_port
from stream_logreg.checkpoint.file import read_checkpoint
from tests.kafka.clients import producer
from tests.kafka.commands import fill_topic, messages
from tests.kafka.recipes import recipe_topics
from tests.support import ROOT, clicks, environment, learn, learned, run, wait_for, weights, write

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}

# What test_install.py, test_compose.py, test_script.py, tests/cluster and tests/lake run in their own way.
ELSEWHERE = re.compile(
    r"pip install|source \.venv|docker compose|scripts/(test|kafka stop|benchmark|soak)|--ray |s3://"
)
ENDLESS = re.compile(r"stream-logreg (serve|(learn|predict) (?!.*--until-end).*kafka://)")


def commands_of(text):
    blocks = "".join(re.findall(r"(?s)```sh\n(.*?)```", text)).replace("\\\n", "")
    lines = [line.partition("  #")[0].strip() for line in blocks.splitlines() if line]
    return [line for line in lines if not ELSEWHERE.search(line)]


def send(broker, topic, records):
    client, topic = producer(broker), broker.create_topic(topic)
    for record, message in zip(records, messages(records), strict=True):
        client.produce(topic, message, timestamp=record["at"])
    assert client.flush(20) == 0


def prepare(page, folder, broker, prefix):
    """What the page takes the reader to have already."""
    (folder / "docs").symlink_to(ROOT / "docs")
    (folder / "scripts").symlink_to(ROOT / "scripts")
    log = write(folder / "log.jsonl", clicks(5000))
    if page in ("serving.md", "operating.md"):
        learn(log, checkpoint=folder / "clicks.ckpt", every=2000)
    elif page in ("scores-topic.md", "export.md", "evaluation.md"):
        learn(log, checkpoint=folder / "clicks.ckpt")
        learn(log, checkpoint=folder / "other.ckpt", plain=True)
        write(folder / "holdout.jsonl", clicks(1000, 1))
        fill_topic(broker, broker.create_topic(prefix + "events"), clicks(10))
    elif page in ("kafka.md", "cluster.md"):
        for name in ("archive", "logs"):
            (folder / name).mkdir()
            shutil.copy(log, folder / name)
    elif page == "late-labels.md":
        events = [record | {"id": f"e{n}", "at": 1_700_000_000_000 + 1000 * n} for n, record in enumerate(clicks(3000))]
        labels = [{"id": event["id"], "at": event["at"] + 5} for event in events if event["label"]]
        for name, records in {"impressions": events, "clicks": labels}.items():
            send(broker, prefix + name, records)
            write(folder / f"{name}.jsonl", records)
    elif page == "recipes.md":
        for name, each in recipe_topics()[0].items():
            fill_topic(broker, broker.create_topic(prefix + name), each)


@contextmanager
def shell(command, folder, variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = folder / f"output-{time.monotonic_ns()}"
    options = {"cwd": folder, "env": environment(PATH=path, **variables), "start_new_session": True}
    with (
        output.open("w") as file,
        subprocess.Popen(["bash", "-c", command], stdout=file, stderr=file, **options) as process,
    ):
        try:
            yield process, output
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def is_working(command, folder, output):
    if " serve " in command:
        return "Serving" in output.read_text()
    if " predict " in command:
        return "probability" in output.read_text() or "was created" in output.read_text()
    return learned(folder / (re.findall(r"-c (\S+)", command) or ["model.ckpt"])[0]) > 0


def stop(process, output):
    process.send_signal(signal.SIGINT)
    assert process.wait(120) in (0, 130, -signal.SIGINT), output.read_text()
    assert "Error" not in output.read_text()


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if commands_of(text)])
def test_the_pages_commands_work_in_order(page, broker, tmp_path):
    prefix, variables, server = page.lower().removesuffix("md"), {}, None
    prepare(page, tmp_path, broker, prefix)
    here = {
        r"\$\(scripts/kafka start.*": broker.address,
        r"kafka://(localhost:9092|\$broker)/": f"kafka://{broker.address}/{prefix}",
        r"scripts/run": "stream-logreg",
        r"0\.0\.0\.0": "127.0.0.1",
        r"--workers \d+": "--workers 2",
        r"^curl": "curl --fail --silent --show-error",
        r"--at \S+": "--at 0s",
    }
    with ExitStack() as stack:
        for command in commands_of(PAGES[page]):
            if " serve " in command:
                port = free_port()
                here[":8000"], command = f":{port}", re.sub(r" --port \d+", "", command) + f" --port {port}"
            for pattern, replacement in here.items():
                command = re.sub(pattern, replacement, command)
            if setting := re.fullmatch(r"(?:export )?(\w+)=.*", command):
                variables[setting[1]] = subprocess.check_output(
                    ["bash", "-c", f"{command}; echo -n ${setting[1]}"], text=True
                )
                continue
            process, output = stack.enter_context(shell(command, tmp_path, variables))
            if not ENDLESS.search(command):
                assert process.wait(180) == 0, f"{command}\n{output.read_text()}"
                continue
            wait_for(lambda: process.poll() is not None or is_working(command, tmp_path, output))  # noqa: B023
            assert process.poll() is None, f"{command}\n{output.read_text()}"
            if " serve " in command:
                server = process, output
            else:
                stop(process, output)
        if server:
            stop(*server)
    for path in tmp_path.glob("*.ckpt"):
        assert read_checkpoint(path).model.learned


def test_each_recipe_gives_the_model_of_the_prepared_records(broker, tmp_path):
    topics, prepared = recipe_topics()
    for name, each in topics.items():
        fill_topic(broker, broker.create_topic(f"exact-{name}"), each)
    expected = weights(learn(write(tmp_path / "prepared.jsonl", prepared)))
    for command in commands_of(PAGES["recipes.md"]):
        words = shlex.split(command.replace("localhost:9092/", f"{broker.address}/exact-"))
        run(*words[1:], "--until-end", cwd=tmp_path)
        found = weights(tmp_path / words[words.index("-c") + 1])
        found = {name.rpartition(".")[2]: weight for name, weight in found.items() if name != "type=view"}
        assert found == pytest.approx(expected, abs=0.3 if "activity" in command else 0), command
    assert len(list(tmp_path.glob("*.ckpt"))) == len(topics)


def test_no_command_hides_in_a_block_that_is_not_run():
    for name, text in PAGES.items():
        for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
            assert language in ("sh", "console") or "stream-logreg " not in block, name
