import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import orjson
import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.serve.answers import Question
from stream_logreg.serve.models import Served
from tests.serve.running import replace, serving
from tests.support import clicks, learn, run, wait_for, write

RELOADS, MOST_REQUESTS = 50, 200_000


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Two checkpoints, whose features are in different slots."""
    folder = tmp_path_factory.mktemp("versions")
    for seed in (1, 2):
        learn(write(folder / f"{seed}.jsonl", clicks(1000 * seed, seed)), checkpoint=folder / f"{seed}.ckpt")
    return [folder / "1.ckpt", folder / "2.ckpt"]


def answer_of(path, body):
    return Served(read_checkpoint(path)).for_small.answer(body).body


def serving_state(client):
    return client.get("/status").json()["serving"]


def test_no_request_fails_or_mixes_models_under_load_across_50_reloads(versions, tmp_path):
    path, stop = tmp_path / "model.ckpt", threading.Event()
    bodies = [orjson.dumps(records) for records in (clicks(1)[0], clicks(2)[1], clicks(50), clicks(4000))]
    expected = {body: {answer_of(version, body) for version in versions} for body in bodies}

    def load(url, body):
        answers = set()
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as own:
            for _ in range(MOST_REQUESTS):
                answers.add(own.post("/predict", content=body).raise_for_status().content)
                if stop.is_set():
                    break
        return answers

    replace(path, versions[0].read_bytes())
    with serving(path) as client, ThreadPoolExecutor(len(bodies)) as pool:
        loads = {body: pool.submit(load, client.base_url, body) for body in bodies}
        try:
            for count in range(1, RELOADS + 1):
                replace(path, versions[count % 2].read_bytes())
                wait_for(lambda count=count: serving_state(client)["reloads"] == count)
        finally:
            stop.set()
        assert {body: each.result() for body, each in loads.items()} == expected


def test_a_bad_or_missing_file_leaves_the_old_model_until_a_good_one_comes(versions, tmp_path):
    path, body, good = tmp_path / "model.ckpt", orjson.dumps(clicks(5)), versions[1].read_bytes()
    replace(path, versions[0].read_bytes())
    with serving(path) as client:
        flipped = good[:-9] + bytes([good[-9] ^ 1]) + good[-8:]
        for count, bad in enumerate([good[:5000], flipped, b"", b"hello", None], 1):
            path.unlink() if bad is None else replace(path, bad)
            wait_for(lambda count=count: serving_state(client)["failed_reloads"] == count)
            assert client.post("/predict", content=body).content == answer_of(versions[0], body)
            assert serving_state(client)["problem"] and client.get("/healthz").status_code == 200
        replace(path, good)
        assert wait_for(lambda: (state := serving_state(client))["learned"] == 2000 and state)["problem"] is None
        assert client.post("/predict", content=body).content == answer_of(versions[1], body)


def test_a_model_of_sparse_features_is_asked_in_its_own_format(tmp_path):
    data, path = write(tmp_path / "data.vw", "1 |user a b:2\n-1 |user c\n" * 100), tmp_path / "model.ckpt"
    learn(data, checkpoint=path)
    answers = orjson.loads(
        Served(read_checkpoint(path)).for_small.answer(data.read_bytes(), Question(line_format="vw")).body
    )
    rows = run("predict", path, data).stdout.splitlines()[1:]
    assert [answer["probability"] for answer in answers] == [float(row.split(",")[0]) for row in rows]
    assert [answer["prediction"] for answer in answers] == [1, 0] * 100
