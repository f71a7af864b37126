"""Objects in a real S3 server on loopback, and partitions, each against the same records in a local file."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl
import psutil

from scripts.benchmarks.harness import OURS, Row, fresh_checkpoint, learning, process_seconds, race, seconds
from scripts.benchmarks.shapes import data_file
from scripts.local_store import LocalStore
from stream_logreg.stores.clients import client_for
from stream_logreg.stores.objects import ObjectPath

SMALL_FILES, LINES_EACH, COUNTRIES = (1000, 10_000), 20, 20
IDLE_SECONDS = 30


def measure(folder: Path, records: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=folder) as name:
        work = Path(name)
        store = LocalStore(shutil.which("minio") or "minio", work)
        store.start()
        os.environ.update(store.variables())
        try:
            for suffix in ("jsonl", "parquet"):
                yield _large_object(data_file(folder, "clicks", records, suffix), records, store)
            yield _partitions(data_file(folder, "clicks", records, "parquet"), records, work)
            yield from _small_objects(data_file(folder, "narrow", 1_000_000, "jsonl"), work)
        finally:
            store.kill()


def _large_object(file: Path, records: int, store: LocalStore) -> Row:
    client_for("s3://lake", True).put(file.name, file)

    def command() -> list[Any]:
        return [*OURS, "learn", f"s3://lake/{file.name}", "-c", fresh_checkpoint(file.parent)]

    server, before = psutil.Process(store.process.pid), sum(psutil.Process(store.process.pid).cpu_times()[:2])
    times = race({"store": (file, command), "local": learning(file)})
    serving = (sum(server.cpu_times()[:2]) - before) / 3
    note = f"{_peak_megabytes(command()):.0f} MB at most; the server takes {serving:.1f} s of CPU"
    return Row(
        f"one object, {file.suffix[1:]}", records, records / times["store"], "local", records / times["local"], note
    )


def _peak_megabytes(command: list[Any]) -> float:
    process, peak = psutil.Popen(list(map(str, command)), stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    return peak / 1e6


def _partitions(file: Path, records: int, work: Path) -> Row:
    frame = pl.read_parquet(file).with_columns(country=pl.format("c{}", pl.int_range(pl.len()) % COUNTRIES))
    frame.write_parquet(work / "flat.parquet")
    frame.write_parquet(work / "partitioned", partition_by="country")
    times = race({name: learning(work / name) for name in ("partitioned", "flat.parquet")})
    rates = records / times["partitioned"], records / times["flat.parquet"]
    return Row(f"{COUNTRIES} partitions of Parquet, mixed", records, rates[0], "one file", rates[1])


def _small_objects(file: Path, work: Path) -> Iterator[Row]:
    lines = file.read_bytes().splitlines(keepends=True)
    for count in SMALL_FILES:
        local, prefix = work / f"small-{count}", ObjectPath("s3://lake", f"small-{count}")
        local.mkdir()
        for number in range(count):
            (local / f"{number}.jsonl").write_bytes(b"".join(lines[number * LINES_EACH :][:LINES_EACH]))
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(_upload, local.iterdir(), [prefix] * count))
        for kind, source in {"objects": str(prefix), "local files": str(local)}.items():
            command = [*OURS, "learn", source, "-c", fresh_checkpoint(work)]
            first, again = process_seconds(*command), process_seconds(*command)
            note = f"resuming {again:.2f} s"
            note += f"; a bare listing {seconds(prefix.below):.2f} s" * (kind == "objects")
            if count == SMALL_FILES[-1]:
                note += f"; an idle --follow takes {_idle_share(command):.1%} of a core"
            yield Row(f"{count:,} {kind}", count * LINES_EACH, count * LINES_EACH / first, note=note)


def _upload(file: Path, prefix: ObjectPath) -> None:
    (prefix / file.name).write_bytes(file.read_bytes())


def _idle_share(command: list[Any]) -> float:
    """Once it has started, and has checked what it had learned."""
    process, report = (
        psutil.Popen([*map(str, command), "--follow"], stderr=subprocess.DEVNULL),
        f"{command[-1]}.live.json",
    )
    try:
        while json.loads(Path(report).read_bytes())["ending"] or process.cpu_percent(1) > 30:
            time.sleep(0.1)
        return process.cpu_percent(IDLE_SECONDS) / 100
    finally:
        process.kill()
