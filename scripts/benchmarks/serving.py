"""POST /predict against a River model behind the same FastAPI and uvicorn, each in a process of its own.

One client sends one request at a time over loopback, and the two servers take turns so that both meet the same noise.
Run as a module, this file is the River server.
"""

import itertools
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson

from scripts.benchmarks.harness import OURS, Row, fresh_checkpoint, process_seconds
from scripts.benchmarks.shapes import data_file

MOST_LEARNED, BATCH = 30_000, 1000
MOST_REQUESTS, MOST_FOR_RIVER, TURNS = 1_000_000, 100_000, 10
HOST = "127.0.0.1"


def measure(folder: Path, records: int) -> Iterator[Row]:
    data, checkpoint = data_file(folder, "clicks", MOST_LEARNED, "jsonl"), fresh_checkpoint(folder)
    process_seconds(*OURS, "learn", data, "-c", checkpoint)
    lines = data.read_bytes().splitlines()
    lists = [b"[" + b",".join(lines[at : at + BATCH]) + b"]" for at in range(0, len(lines), BATCH)]
    with (
        _connected(*OURS, "serve", checkpoint, "--port", 0) as ours,
        _connected(sys.executable, "-m", "scripts.benchmarks.serving", data) as river,
    ):
        yield _compare(f"HTTP: {BATCH:,} clicks a request", lists, BATCH, records, ours, river)
        if records <= MOST_REQUESTS:
            yield _compare("HTTP: one click a request", lines, 1, records, ours, river)


def _compare(case: str, bodies: list[bytes], size: int, records: int, ours: BinaryIO, river: BinaryIO) -> Row:
    """River's rate is steady, and it would take minutes, so it is sent no more than MOST_FOR_RIVER."""
    times: dict[BinaryIO, list[float]] = {ours: [], river: []}
    for turn in range(TURNS):
        for server, count in {ours: records, river: min(records, MOST_FOR_RIVER)}.items():
            _ask(server, bodies[0], size)  # to warm it
            times[server] += [_ask(server, bodies[n % len(bodies)], size) for n in range(turn, count // size, TURNS)]
    rates = [size / np.mean(taken) for taken in times.values()]
    waits = ("p50 {:.2f} ms, p99 {:.2f} ms".format(*np.percentile(taken, [50, 99]) * 1000) for taken in times.values())
    return Row(case, records, rates[0], "River", rates[1], "; River ".join(waits) * (records == MOST_REQUESTS))


def _ask(server: BinaryIO, body: bytes, size: int) -> float:
    """The seconds that a request took. An HTTP library would cost more than the answer, and hide the difference."""
    request = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
    began = time.perf_counter()
    server.write(request)
    server.flush()
    head = b"".join(itertools.takewhile(bytes.strip, iter(server.readline, b"")))
    answer = server.read(int(re.search(rb"content-length: (\d+)", head)[1]))
    taken = time.perf_counter() - began
    if not head.startswith(b"HTTP/1.1 200") or answer.count(b'"probability"') != size or b"null" in answer:
        raise RuntimeError(f"A request failed: {head + answer[:200]!r}")
    return taken


@contextmanager
def _connected(*command: Any) -> Iterator[BinaryIO]:
    """A connection to a server that says its address on stderr."""
    root = Path(__file__).parents[2]
    arguments = [str(part.resolve() if isinstance(part, Path) else part) for part in command]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, cwd=root) as process:
        try:
            said = ""
            while not (found := re.search(r"http://[\d.]+:(\d+)/", said)):
                if not (line := process.stderr.readline()):
                    raise RuntimeError(said)
                said += line
            with socket.create_connection((HOST, int(found[1])), 120) as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with connection.makefile("rwb") as server:
                    yield server
        finally:
            process.terminate()


def _hand_tuned() -> tuple[Callable, Callable]:
    """River's `learn_one` and `predict_proba_one`, without the overhead of its pipelines."""
    from river import linear_model, preprocessing

    scaler, model = preprocessing.StandardScaler(), linear_model.LogisticRegression()

    def features(record: dict[str, Any], learning: bool = False) -> dict[str, float]:
        numbers = {name: value for name, value in record.items() if type(value) is not str}
        if learning:
            scaler.learn_one(numbers)
        return scaler.transform_one(numbers) | {f"{n}={value}": 1 for n, value in record.items() if type(value) is str}

    return lambda x, y: model.learn_one(features(x, learning=True), y), lambda x: model.predict_proba_one(features(x))


def _serve_river(data: Path) -> None:
    """As lean as a FastAPI route can be: no validation, no thread, and orjson both ways."""
    import uvicorn
    from fastapi import FastAPI, Request, Response

    from stream_logreg.serve.server import UVICORN_OPTIONS

    (learn_one, predict_one), app = _hand_tuned(), FastAPI()

    def answer(record: dict[str, Any]) -> dict[str, Any]:
        del record["label"]
        probability = predict_one(record)[True]
        return {"probability": probability, "prediction": int(probability >= 0.5)}

    @app.post("/predict")
    async def predict(request: Request) -> Response:
        given = orjson.loads(await request.body())
        answers = [answer(record) for record in given] if isinstance(given, list) else answer(given)
        return Response(orjson.dumps(answers), media_type="application/json")

    for record in map(orjson.loads, data.read_bytes().splitlines()):
        label = bool(record.pop("label"))
        learn_one(record, label)
    listener = socket.create_server((HOST, 0))
    print(f"http://{HOST}:{listener.getsockname()[1]}/", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, **UVICORN_OPTIONS)).run([listener])


if __name__ == "__main__":
    _serve_river(Path(sys.argv[1]))
