"""Two learners are killed again and again while brokers fail. Then every record must be accounted for.

The seed fixes the faults and their order. Where each falls among the records depends on the machine.
"""

import random
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from scripts.soaking.traffic import WAIT_SECONDS, Clicks, RotatingLog
from stream_logreg.checkpoint.file import read_checkpoint
from tests.join.truth import accounted, counts_of, false_negatives
from tests.kafka.three_brokers import ThreeBrokers
from tests.support import learned, start, wait_for


class Results(NamedTuple):
    figures: dict[str, int]
    problems: list[str]


class Victim:
    """A learner to be killed."""

    def __init__(self, path: Path, source: list[object], seed: int) -> None:
        self.path, self.kills, self.problems = path, 0, list[str]()
        self._command, self._chance = ["learn", *source, "-c", path, "--plain"], random.Random(seed)

    def kill_often(self, is_enough: Callable[[], bool]) -> None:
        """Mostly soon after a save, and at times before any."""
        while not is_enough() and len(self.problems) < 5:
            before, began, chance = self._saved_at(), time.monotonic(), self._chance
            with self.start("--checkpoint-every", chance.choice(["20", "300", "0.05s", "0.5s"])) as learner:
                deadline = began + (15 if chance.random() < 0.85 or not before else chance.uniform(0, 2))
                while learner.poll() is None and self._saved_at() == before and time.monotonic() < deadline:
                    time.sleep(0.02)
                time.sleep(chance.random() if chance.random() < 0.95 else 2 * WAIT_SECONDS * chance.random())
                learner.kill()
            self.kills += learner.returncode == -signal.SIGKILL
            self.expect(learner, -signal.SIGKILL)

    def start(self, *more: str) -> subprocess.Popen[str]:
        with self.path.with_suffix(".log").open("a") as log:
            return start(*self._command, *more, stdout=log, stderr=log)

    def expect(self, learner: subprocess.Popen[str], status: int) -> None:
        if learner.wait() != status:
            self.problems.append(f"A learner ended by itself: {self.path.with_suffix('.log').read_text()[-500:]}")

    def _saved_at(self) -> int:
        return self.path.stat().st_mtime_ns if self.path.exists() else 0


def break_brokers(brokers: ThreeBrokers, done: threading.Event, seed: int) -> Counter[str]:
    """One at a time, so that what was acknowledged is never lost."""
    chance, faults = random.Random(seed), Counter[str]()
    while not done.wait(chance.uniform(5, 25)):
        node, how = chance.choice(brokers.nodes), chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
        faults[f"broker faults, {how.name}"] += 1
        node.send(how) if how == signal.SIGSTOP else node.stop(how)
        time.sleep(chance.uniform(1, 2 * WAIT_SECONDS))
        node.send(signal.SIGCONT) if how == signal.SIGSTOP else node.start()
    return faults


def soak(brokers: ThreeBrokers, folder: Path, kills: int, seed: int) -> Results:
    began, done = time.monotonic(), threading.Event()
    clicks, log = Clicks(brokers, seed), RotatingLog(folder / "logs" / "app.log", seed)
    sources = [brokers.url(clicks.events), "--labels", brokers.url(clicks.labels)]
    join = Victim(folder / "join.ckpt", [*sources, "--join-on", "id", "--wait", f"{WAIT_SECONDS}s"], seed)
    follower = Victim(folder / "follow.ckpt", [log.path, "--follow"], seed + 1)
    for victim in (join, follower):  # so that each has attached before anything is written
        with victim.start() as learner:
            wait_for(lambda: learner.poll() is not None or victim.path.exists())  # noqa: B023
            learner.terminate()
    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(each.run, done) for each in (clicks, log)]
        breaking = pool.submit(break_brokers, brokers, done, seed)
        try:
            list(
                pool.map(
                    lambda victim: victim.kill_often(lambda: join.kills + follower.kills >= kills), (join, follower)
                )
            )
        finally:
            done.set()
        for each in writers:
            each.result()
        faults = breaking.result()

    among_kills = learned(join.path) + learned(follower.path)
    join.expect(join.start("--until-end"), 0)
    with follower.start("--checkpoint-every", "0.2s") as learner:
        deadline = time.monotonic() + 60
        while learned(follower.path) < log.blocks.total() and time.monotonic() < deadline:
            time.sleep(0.2)
        time.sleep(3)  # for any record that would be learned twice
        learner.terminate()
        follower.expect(learner, 0)
    figures = {"minutes": round((time.monotonic() - began) / 60), "learner kills": join.kills + follower.kills}
    figures["kills of the join"] = join.kills
    figures |= {"broker faults": faults.total(), **faults, **clicks.faults, "rotations": log.rotations}
    figures["records learned before the kills ended"] = among_kills
    found = _accounts(clicks, log, join.path, follower.path)
    return Results(figures | found.figures, clicks.failures[:5] + join.problems + follower.problems + found.problems)


def _accounts(clicks: Clicks, log: RotatingLog, join_path: Path, follower_path: Path) -> Results:
    join, follower = read_checkpoint(join_path), read_checkpoint(follower_path)
    counts, of_events, of_lines = join.summary()["join"], counts_of(join, "block="), counts_of(follower, "block=")
    figures = {
        "events sent": clicks.blocks.total(),
        "events wrongly stamped": clicks.wrong_events,
        "events learned": join.model.learned,
        **{f"events {name}": counts[name] for name in ("stragglers", "skipped", "pending")},
        "lines written": log.blocks.total(),
        "lines learned": follower.model.learned,
    }
    wrong = {
        "events unaccounted for": clicks.blocks.total() - accounted(join),
        "events learned twice": (of_events - clicks.blocks).total(),
        "rightly stamped events dropped as stragglers": max(counts["stragglers"] - clicks.wrong_events, 0),
        "false negatives": false_negatives(join),
        "lines lost": (log.blocks - of_lines).total(),
        "lines learned twice": (of_lines - log.blocks).total(),
        "rejects": join.rejected + follower.rejected,
    }
    return Results(figures | wrong, [f"There are {count:,} {name}." for name, count in wrong.items() if count])
