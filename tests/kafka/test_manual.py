"""Every shell command in the README and the manual, page by page, as a reader would type it."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from scripts.local_kafka import free_port
from stream_logreg.checkpoint.file import read_checkpoint
from tests.kafka.clients import producer, stock_records
from tests.kafka.commands import fill_topic, messages
from tests.kafka.recipes import recipe_topics
from tests.support import ROOT, clicks, environment, learn, learned, program, run, wait_for, weights, write

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
WALKTHROUGH = "walkthrough.md"

# What test_install.py, test_compose.py, test_script.py, tests/cluster and tests/lake run in their own way.
ELSEWHERE = re.compile(
    r"pip install|source \.venv|docker compose|scripts/(test|kafka stop|benchmark|soak)|--ray |s3://"
)
ENDLESS = re.compile(r"stream-logreg (serve|(learn|predict) (?!.*--until-end).*kafka://)")


def commands_of(text):
    blocks = "".join(re.findall(r"(?s)```sh\n(.*?)```", text)).replace("\\\n", "")
    lines = [re.sub(r"(?<!\S)#.*", "", line).strip() for line in blocks.splitlines()]
    return [line for line in lines if line and not ELSEWHERE.search(line)]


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
    if page in ("serving.md", "monitoring.md", "history.md", "weights.md", "predictions.md", "checkpoint.md"):
        learn(log, checkpoint=folder / "clicks.ckpt", every=2000)
    elif page in ("scores-topic.md", "export.md", "evaluation.md"):
        learn(log, checkpoint=folder / "clicks.ckpt")
        learn(log, checkpoint=folder / "other.ckpt", plain=True)
        write(folder / "holdout.jsonl", clicks(1000, 1))
        fill_topic(broker, broker.create_topic(prefix + "events"), clicks(10))
    elif page in ("kafka.md", "cluster.md", "files.md"):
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


def checkpoint_of(command, folder):
    return folder / (re.findall(r"-c (\S+)", command) or ["model.ckpt"])[0]


def is_working(command, folder, output):
    if " serve " in command:
        return "Serving" in output.read_text()
    if " predict " in command:
        return "probability" in output.read_text() or "was created" in output.read_text()
    return learned(checkpoint_of(command, folder)) > 0


def stop(process, output, how=signal.SIGINT):
    process.send_signal(how)
    assert process.wait(120) in (0, 128 + how, -how), output.read_text()
    assert "Error" not in output.read_text()


def offsets_read(path):
    return sum(sum(position.offsets.values()) for position in read_checkpoint(path).positions.values())


class Reader:
    """Types a page's commands. Like a person, it lets a running command catch up before it types the next."""

    def __init__(self, page, folder, broker, stack):
        self.prefix, self.folder, self.stack = page.lower().removesuffix("md"), folder, stack
        self.variables, self.jobs, self.outputs, self.published = {}, [], [], Counter()
        self.here = {
            r"\$\(scripts/kafka start.*": broker.address,
            r"kafka://(localhost:9092|\$broker)/": f"kafka://{broker.address}/{self.prefix}",
            r"scripts/run": "stream-logreg",
            r"0\.0\.0\.0": "127.0.0.1",
            r"--workers \d+": "--workers 2",
            r"^curl": f"{program('curl')} --fail --silent --show-error",
            r"--at \S+": "--at 0s",
            r" 2> \S+": "",
        }

    def type(self, line):
        command, stays = line.removesuffix(" &"), line.endswith(" &") or " serve " in line
        if " serve " in command:
            port = free_port()
            self.here[":8000"], command = f":{port}", re.sub(r" --port \d+", "", command) + f" --port {port}"
        for pattern, replacement in self.here.items():
            command = re.sub(pattern, replacement, command)
        if setting := re.fullmatch(r"(?:export )?(\w+)=.*", command):
            script = f"{command}; echo -n ${setting[1]}"
            self.variables[setting[1]] = subprocess.check_output(["bash", "-c", script], text=True)
        elif command.startswith("kill "):
            self.stop_jobs(1 if "%1" in command else len(self.jobs))
        elif ENDLESS.search(command):
            self.start(command, stays)
        else:
            self.finish(command)

    def open(self, command):
        process, output = self.stack.enter_context(shell(command, self.folder, self.variables))
        self.outputs.append(output)
        return process, output

    def start(self, command, stays):
        process, output = self.open(command)
        wait_for(lambda: process.poll() is not None or is_working(command, self.folder, output))
        assert process.poll() is None, f"{command}\n{output.read_text()}"
        if stays:
            self.jobs.append((command, process, output))
        else:
            stop(process, output)

    def finish(self, command):
        process, output = self.open(command)
        assert process.wait(180) == 0, f"{command}\n{output.read_text()}"
        if count := re.search(r"Published ([\d,]+)", output.read_text()):
            topic = re.search(r"kafka://\S+", command)[0]
            self.published[topic] += int(count[1].replace(",", ""))
            for learner in (job for job, _, _ in self.jobs if f" learn {topic} " in job):
                path = checkpoint_of(learner, self.folder)
                wait_for(lambda: offsets_read(path) == self.published[topic])  # noqa: B023

    def stop_jobs(self, count):
        for _, process, output in self.jobs[:count]:
            stop(process, output, signal.SIGTERM)
        del self.jobs[:count]


def wording(line):
    """Without its figures and bars, which may differ from one run to the next."""
    return " ".join(re.findall(r"[A-Za-z_]{2,}", line))


def follow_page(page, folder, broker):
    """Each `text` block that comes after a command must show lines that were printed. Returns all that was."""
    with ExitStack() as stack:
        reader = Reader(page, folder, broker, stack)
        prepare(page, folder, broker, reader.prefix)
        for command in commands_of(PAGES[page]):
            reader.type(command)
        reader.stop_jobs(len(reader.jobs))
    printed = "\n".join(output.read_text() for output in reader.outputs)
    shown = "".join(re.findall(r"(?s)```text\n(.*?)```", PAGES[page].partition("```sh")[2]))
    assert not {*map(wording, shown.splitlines())} - {"", *map(wording, printed.splitlines())}, printed
    for path in folder.glob("*.ckpt"):
        assert learned(path)
    return printed


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if commands_of(text) and name != WALKTHROUGH])
def test_the_pages_commands_work_in_order(page, broker, tmp_path):
    follow_page(page, tmp_path, broker)


def test_the_walkthrough_ends_with_every_checkout_scored_and_the_bad_day_unlearned(broker, tmp_path):
    printed = follow_page(WALKTHROUGH, tmp_path, broker)
    assert float(re.search(r'"probability":([\d.]+)', printed)[1]) > 0.8

    checkpoint = read_checkpoint(tmp_path / "payments.ckpt")
    assert not checkpoint.alarms and len(checkpoint.rollbacks) == 1
    assert 40_000 < checkpoint.model.learned <= 60_000  # the pinned checkpoint may lack the end of day 2
    found = weights(checkpoint)
    assert "dispute_fee" not in found
    assert found["amount"] > 0.005  # in cents it would be a hundredth of that
    assert found["email@domain=throwaway.example"] - found["email@domain=example.com"] == pytest.approx(1.5, abs=0.25)

    scores = [json.loads(record.value) for record in stock_records(broker, "walkthrough.scores")]
    scores = [score for score in scores if "error" not in score]
    assert [score["id"] for score in scores] == [f"p3-{number}" for number in range(20_000)]
    assert sum(score["prediction"] for score in scores) / len(scores) == pytest.approx(0.1, abs=0.03)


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


def test_every_link_leads_to_a_file_and_a_heading_that_exist():
    for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            target = path.parent / file if file else path
            assert target.exists(), (path.name, file)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, (path.name, file, anchor)
