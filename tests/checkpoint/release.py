"""Write the checkpoints that a release must be able to hand on, and what that release made of them.

    python -m tests.checkpoint.release CHECKOUT tests/checkpoint/released/version-N.tar.xz

CHECKOUT has the release's code. Only its command is used, so this works for any release. Each case is a folder with
`m.ckpt`, its sources as they have since grown, and `case.json`.
"""

import csv
import datetime
import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scripts.local_kafka import LocalKafka

FIRST, ALL = 200, 300  # records before and after the upgrade


def records(count, seed=0):
    """With values that later releases spell otherwise, and names that look like other fields' features."""
    random, made = np.random.default_rng(seed), []
    for n in range(count):
        x, site, os_name = random.normal(), random.integers(8), ["IOS", "ios", "NA", "é", "e\u0301", "AT & T"][n % 6]
        record = {"x": round(x, 3), "site": f"s{site}", "os": os_name, "os=x": n % 7, "user_id": 1e10 + n % 5}
        record |= {"note": f"Word{n % 3} Café cafe\u0301", "seen": f"2024-01-0{n % 3 + 1} 03:04:05", "w": n % 3 + 1}
        made.append(record | {"label": int(random.logistic() < x + np.sin(site) + (n % 6 < 1))})
    return made


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def table(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [rows[0], *(row.values() for row in rows)])


def headless(rows):
    return table(rows).partition("\n")[2]


def vw(rows):
    return "".join(f"{2 * r['label'] - 1} | x:{r['x']} a=b |site {r['site']} |Site n:{r['os=x']}\n" for r in rows)


class Release:
    def __init__(self, checkout, root):
        self.root, self._environment = root, os.environ | {"PYTHONPATH": str(checkout)}

    def start(self, case, *arguments):
        (self.root / case).mkdir(exist_ok=True)
        command = [sys.executable, "-m", "stream_logreg", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.root / case, env=self._environment, stdout=subprocess.PIPE, text=True)

    def run(self, case, *arguments):
        output = (process := self.start(case, *arguments)).communicate()[0]
        assert not process.returncode, arguments
        return output

    def write(self, case, name, text):
        (self.root / case).mkdir(exist_ok=True)
        (self.root / case / name).write_text(text)

    def note(self, case, probe, resume):
        """What the release shows and predicts now, and what it has once it has resumed a copy."""
        rows = csv.DictReader(io.StringIO(self.run(case, "predict", "m.ckpt", probe)))
        facts = {"probe": probe, "probabilities": [float(row["probability"]) for row in rows], "resume": resume}
        copy = self.root / "copy.ckpt"
        copy.write_bytes((self.root / case / "m.ckpt").read_bytes())
        self.run(case, "learn", *resume, "-c", copy)
        for moment, path in {"before": "m.ckpt", "after": copy}.items():
            facts[moment] = {name: json.loads(self.run(case, name, path, "--json")) for name in ("status", "weights")}
        self.write(case, "case.json", json.dumps(facts))


def grown_file(release, case, name, spell, *options):
    release.write(case, name, spell(records(FIRST)))
    release.run(case, "learn", name, "-c", "m.ckpt", *options)
    release.write(case, name, spell(records(ALL)))
    release.note(case, name, [name])


def parquet(release):
    (release.root / "parquet").mkdir()
    rows = [row | {"seen": datetime.datetime.fromisoformat(row["seen"])} for row in records(ALL)]
    for name, part in {"a.parquet": rows[:FIRST], "b.parquet": rows[FIRST:]}.items():
        pq.write_table(pa.Table.from_pylist(part), release.root / "parquet" / name)
    release.run("parquet", "learn", "a.parquet", "-c", "m.ckpt")
    release.note("parquet", "b.parquet", ["a.parquet", "b.parquet"])


def topic(release):
    broker = LocalKafka(release.root / "broker")
    broker.start()
    try:
        url = f"kafka://{broker.address}/clicks"
        release.write("topic", "first.jsonl", jsonl(records(FIRST)))
        release.write("topic", "rest.jsonl", jsonl(records(ALL)[FIRST:]))
        release.run("topic", "publish", "first.jsonl", url)
        release.run("topic", "learn", url, "-c", "m.ckpt", "--until-end")
        release.run("topic", "publish", "rest.jsonl", url)
        release.note("topic", "rest.jsonl", [url, "--until-end"])
    finally:
        broker.stop()


def join(release):
    rows = records(ALL)
    events = [row | {"id": f"{n}.0", "at": 1_700_000_000 + n, "label": None} for n, row in enumerate(rows)]
    labels = [{"id": e["id"] if r["label"] else "-", "at": e["at"] + 5} for e, r in zip(events, rows, strict=True)]
    sources = ["events.jsonl", "--labels", "labels.jsonl"]
    for count in (FIRST, ALL):
        release.write("join", "events.jsonl", "broken\n" + jsonl(events[:count]))
        release.write("join", "labels.jsonl", jsonl(labels[: count - 20]))
        if count == FIRST:
            options = "--join-on", "id", "--time", "at", "--wait", "30s", "--bins", "--cross", "site,os"
            release.run("join", "learn", *sources, "-c", "m.ckpt", *options)
    release.write("join", "probe.jsonl", jsonl(events[:50]))
    release.note("join", "probe.jsonl", sources)


def until(release, case, arguments, has_arrived, how):
    learner = release.start(case, "learn", *arguments, "-c", "m.ckpt")
    while not (release.root / case / "m.ckpt").exists() or not has_arrived():
        time.sleep(0.002)
    learner.send_signal(how)
    learner.wait()


def alarm(release):
    def status():
        return json.loads(release.run("alarm", "status", "m.ckpt", "--json"))

    rows = [{name: row[name] for name in ("x", "site", "label")} for row in records(7000)]
    rows[2500:] = [row | {"x": None} for row in rows[2500:]]
    release.write("alarm", "probe.jsonl", jsonl(rows[:50]))
    release.write("alarm", "log.jsonl", jsonl(rows[:6500]))
    arguments = "log.jsonl", "--follow", "--checkpoint-every", 2500
    until(release, "alarm", arguments, lambda: status()["alarms"], signal.SIGTERM)
    release.write("alarm", "log.jsonl", jsonl(rows))
    release.note("alarm", "probe.jsonl", ["log.jsonl"])


def half_shuffled(release):
    rows = [row | {"w": n % 5} for n, row in enumerate(records(ALL))]
    release.write("shuffle", "log.jsonl", jsonl(rows[:20]) + "broken\n" + jsonl(rows[20:]))
    release.write("shuffle", "probe.jsonl", jsonl(rows[:50]))
    arguments = "log.jsonl", "--shuffle", "--weight", "w", "--checkpoint-every", 10
    until(release, "shuffle", arguments, lambda: True, signal.SIGKILL)
    release.note("shuffle", "probe.jsonl", ["log.jsonl"])


def without_owner(member):
    is_wanted = not member.name.endswith((".lock", ".tmp"))
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False) if is_wanted else None


def main(checkout, archive):
    with tempfile.TemporaryDirectory() as folder:
        release = Release(Path(checkout).resolve(), Path(folder))
        grown_file(release, "default", "log.jsonl", jsonl)
        grown_file(release, "crosses", "log.csv", table, "--bins", "--cross", "site,os", "--cross", "x,site")
        grown_file(release, "l1", "log.jsonl", jsonl, "--l1", 0.01, "--weight", "w")
        grown_file(release, "alpha", "log.csv", headless, "--alpha", 0.01, "--no-header", "--label", 9)
        grown_file(release, "text", "log.jsonl", jsonl, "--text", "note", "--cross", "site,note")
        grown_file(release, "vw", "log.vw", vw)
        for make in (parquet, topic, join, alarm, half_shuffled):
            make(release)
        with tarfile.open(archive, "w:xz") as packed:
            for case in sorted(release.root.glob("*/case.json")):
                packed.add(case.parent, case.parent.name, filter=without_owner)


if __name__ == "__main__":
    main(*sys.argv[1:])
