"""What the soak's learners read, in real time: events with late labels on two topics, and a log that is rotated."""

import gzip
import heapq
import json
import random
import shutil
import threading
import time
from collections import Counter, deque
from pathlib import Path

from tests.kafka.clients import producer
from tests.kafka.three_brokers import ThreeBrokers

WAIT_SECONDS, PARTITIONS = 10, 3
_TICK, _EVENTS_A_TICK, _CLICK_RATE = 0.05, 10, 0.2
_BLOCK = 100  # records that share a feature, which counts them
_COPIES_KEPT = 40


class Clicks:
    """Each event says whether it will be clicked, so that the model's own counts show any false negative."""

    def __init__(self, brokers: ThreeBrokers, seed: int) -> None:
        self.events, self.labels = (brokers.create_topic(partitions=PARTITIONS) for _ in range(2))
        self.blocks, self.faults, self.failures = Counter[str](), Counter[str](), list[str]()
        self._client = producer(brokers, reconnect_backoff_max_ms=500, message_timeout_ms=0, request_timeout_ms=5000)
        self._chance, self._sent, self.wrong_events = random.Random(seed), 0, 0
        self._clicks: list[tuple[float, str, int]] = []  # a heap of when each happens, its id and its partition
        self._backlogs = [deque[tuple[float, str]]() for _ in range(PARTITIONS)]
        self._stalled_until, self._keeps_stamps = [0.0] * PARTITIONS, False
        self._wrong_clock = dict.fromkeys((self.events, self.labels), (0, 0))  # for how many records, and by how much

    def run(self, done: threading.Event) -> None:
        next_fault = time.time() + WAIT_SECONDS
        while not done.wait(_TICK):
            if time.time() > next_fault:
                next_fault = time.time() + self._start_fault() + self._chance.uniform(2, WAIT_SECONDS)
            self._tick(_EVENTS_A_TICK)
        while self._clicks or any(self._backlogs):
            time.sleep(_TICK)
            self._tick(0)
        self._wrong_clock[self.labels] = 0, 0
        for partition in range(PARTITIONS):  # to end every wait
            self._send(self.labels, {"id": "end"}, partition, time.time() + 5 * WAIT_SECONDS)
        self.failures += ["Some messages were never delivered."] * bool(self._client.flush(300))

    def _start_fault(self) -> float:
        """Returns how long it lasts."""
        chance, kinds = self._chance, ["label stalls", "partition lags", "wrong clocks", "wrong clocks"]
        kind = kinds[self.faults.total() % len(kinds)]
        self.faults[kind] += 1
        if kind == "wrong clocks":
            seconds = chance.choice([-1, 1]) * chance.choice([600, 7200, 80_000])
            self._wrong_clock[chance.choice([self.events, self.labels])] = chance.choice([1, 2, 30, 300]), seconds
            return WAIT_SECONDS
        length, self._keeps_stamps = chance.uniform(0.5, 3.5) * WAIT_SECONDS, chance.random() < 0.3
        for partition in range(PARTITIONS) if kind == "label stalls" else [chance.randrange(PARTITIONS)]:
            self._stalled_until[partition] = time.time() + length
        return length

    def _tick(self, events: int) -> None:
        now, chance = time.time(), self._chance
        for _ in range(events):
            name, block, is_clicked = f"e{self._sent}", f"b{self._sent // _BLOCK}", chance.random() < _CLICK_RATE
            event = {"id": name, "block": block, "truth": "yes" if is_clicked else "no"}
            self._send(self.events, event, chance.randrange(PARTITIONS), now)
            self._sent, self.blocks[block] = self._sent + 1, self.blocks[block] + 1
            if is_clicked:
                delay = chance.uniform(0, 0.8 * WAIT_SECONDS)
                heapq.heappush(self._clicks, (now + delay, name, chance.randrange(PARTITIONS)))
        while self._clicks and self._clicks[0][0] <= now:
            at, name, partition = heapq.heappop(self._clicks)
            self._backlogs[partition].append((at, name))
        for partition, backlog in enumerate(self._backlogs):
            while backlog and now > self._stalled_until[partition]:
                at, name = backlog.popleft()
                self._send(self.labels, {"id": name}, partition, at if self._keeps_stamps else now)
        self._client.poll(0)

    def _send(self, topic: str, record: dict[str, str], partition: int, at: float) -> None:
        left, seconds = self._wrong_clock[topic]
        self._wrong_clock[topic] = max(left - 1, 0), seconds
        stamp = round(1000 * (at + seconds * bool(left)))
        self.wrong_events += bool(left) and topic == self.events
        self._client.produce(topic, json.dumps(record), partition=partition, timestamp=stamp, on_delivery=self._note)

    def _note(self, error: object, message: object) -> None:
        self.failures += [f"A message was not delivered: {error}"] * bool(error)


class RotatingLog:
    """It is written in blocks that end within a line, and rotated by renaming or copying, with compression."""

    def __init__(self, path: Path, seed: int) -> None:
        self.path, self.blocks, self.rotations = path, Counter[str](), 0
        self._chance, self._sent, self._unwritten = random.Random(seed), 0, b""
        path.parent.mkdir()
        path.touch()

    def run(self, done: threading.Event) -> None:
        while not done.wait(_TICK):
            for _ in range(_EVENTS_A_TICK):
                block = f"b{self._sent // _BLOCK}"
                record = {"block": block, "x": self._chance.random(), "label": self._chance.random() < _CLICK_RATE}
                self._unwritten += json.dumps(record).encode() + b"\n"
                self._sent, self.blocks[block] = self._sent + 1, self.blocks[block] + 1
            self._write(len(self._unwritten) - self._chance.randrange(40))
            if self._chance.random() < _TICK / 3:
                self._write(len(self._unwritten))
                self._rotate()
        self._write(len(self._unwritten))

    def _write(self, size: int) -> None:
        with self.path.open("ab") as file:
            file.write(self._unwritten[:size])
        self._unwritten = self._unwritten[size:]

    def _rotate(self) -> None:
        self.rotations += 1
        self._copy(f"{_COPIES_KEPT}.gz").unlink(missing_ok=True)
        for number in range(min(self.rotations - 1, _COPIES_KEPT - 1), 1, -1):
            self._copy(f"{number}.gz").rename(self._copy(f"{number + 1}.gz"))
        if (newest := self._copy("1")).exists():
            self._copy("2.gz").write_bytes(gzip.compress(newest.read_bytes()))
            shutil.copystat(newest, self._copy("2.gz"))
            newest.unlink()
        shutil.copy(self.path, newest) if self._chance.random() < 0.3 else self.path.rename(newest)
        self.path.write_bytes(b"")

    def _copy(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")
