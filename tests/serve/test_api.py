import csv
import json
import math

import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.live import LiveReport, write_live
from stream_logreg.sources.source import Health
from tests.serve.running import scrape, serving
from tests.support import as_jsonl, clicks, learn, run, run_json, write

RECORD = {"price": 3.5, "age": 40, "site": "s1", "device": "web"}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    data = write(folder / "clicks.jsonl", as_jsonl(clicks(5000)) + "{broken\n")
    learn(data, checkpoint=folder / "model.ckpt", cross=["site,device"])
    return folder / "model.ckpt"


@pytest.fixture(scope="module")
def client(checkpoint):
    with serving(checkpoint) as client:
        yield client


def test_single_small_and_large_requests_give_the_commands_numbers(client, checkpoint, tmp_path):
    records = clicks(4000, seed=1, sites=60)
    rows = csv.DictReader(run("predict", checkpoint, write(tmp_path / "new.jsonl", records)).stdout.splitlines())
    model = {"model": client.get("/status").json()["serving"]["model"]}
    expected = [
        {"probability": float(row["probability"]), "prediction": int(row["prediction"])} | model for row in rows
    ]
    assert model["model"] in run("weights", checkpoint, "--at", model["model"]).stderr
    assert client.post("/predict", json=records).json() == expected
    assert client.post("/predict", content=" " + json.dumps(records[:9], indent=2)).json() == expected[:9]
    assert client.post("/predict?format=jsonl", content=as_jsonl(records[:9])).json() == expected[:9]
    assert [client.post("/predict", json=record).json() for record in records[:20]] == expected[:20]


def test_a_bad_record_in_a_list_leaves_its_neighbours_alone(client):
    good, text = client.post("/predict", json=RECORD).json(), json.dumps(RECORD)
    answers = client.post(
        "/predict", content=f'[{text}, 7, {{"site": "a,\\nb", "price": 1e999}}, {{"a" 1}}, {text}, {{}}]'
    ).json()
    assert answers[0] == answers[4] == good
    assert [answer["probability"] for answer in answers[1:4]] == [None] * 3
    assert "price" in answers[2]["error"] and "intercept" in answers[5]["warning"]


def test_strange_requests_do_not_change_later_answers(client):
    before = client.post("/predict", json=RECORD).json()
    assert client.post("/predict", json=[]).json() == []
    assert "warning" in client.post("/predict", json={"instances": [RECORD]}).json()
    for body in ({}, {"site": 5, "device": [1], "label": "?"}, *({f"{n}.{k}": 1 for k in range(3000)} for n in (1, 2))):
        assert client.post("/predict", json=body).status_code == 200
    assert client.post("/predict", json=RECORD | {"new": 1, "label": "?"}).json() == before


@pytest.mark.parametrize(
    ("query", "body", "status"),
    [
        ("", b"", 422),
        ("", b'{"price": 1e999}', 422),
        ("", b'{"site": "\xff"}', 422),
        ("", b"[" * 5000, 400),
        ("?threshold=nan", b"{}", 400),
        ("?format=xml", b"{}", 400),
        pytest.param("", b"[" + b"{}," * 100_000 + b"{}]", 413, id="many"),
        pytest.param("", b" " * (9 << 20), 413, id="long"),
    ],
)
def test_bad_requests_are_told_why(client, query, body, status):
    for content in (body, iter([body])):  # with a length, and chunked
        response = client.post("/predict" + query, content=content)
        assert response.status_code == status and response.json()["error"]


def test_threshold(client):
    assert client.post("/predict?threshold=1", json=RECORD).json()["prediction"] == 0
    assert client.post("/predict?threshold=0", json=[RECORD]).json()[0]["prediction"] == 1


def test_weights_and_status_are_the_commands(client, checkpoint):
    assert client.get("/weights").json() == run_json("weights", checkpoint)
    found = client.get("/weights", params={"top": 3, "match": "SITE=s1"}).json()["weights"]
    assert len(found) == 3 and all("site=s1" in name for name in found)
    status = client.get("/status").json()
    assert status.keys() == run_json("status", checkpoint).keys() | {"serving"}
    assert status["learned"] == status["serving"]["learned"] == 5000


def test_an_answer_can_explain_itself(client):
    plain, told = (client.post(url, json=RECORD).json() for url in ("/predict", "/predict?explain=true"))
    assert client.post("/predict?explain", json=[RECORD, 1]).json()[0] == told
    explanation = told.pop("explanation")
    assert told == plain and 1 / (1 + math.exp(-explanation["log_odds"])) == pytest.approx(plain["probability"])
    parts = {feature["name"]: feature["adds"] for feature in explanation["features"]}
    assert parts.keys() == {"price", "age", "site=s1", "device=web", "site=s1 & device=web"}
    assert explanation["rest"] == pytest.approx(client.get("/weights").json()["scaled_intercept"])


@pytest.mark.parametrize(("method", "path", "allowed"), [("GET", "/predict", "POST"), ("POST", "/status", "GET")])
def test_a_wrong_method_is_told_the_right_one(client, method, path, allowed):
    response = client.request(method, path)
    assert (response.status_code, response.headers["allow"].split(",")[0]) == (405, allowed) and response.json()[
        "error"
    ]


def test_metrics(client, checkpoint):
    sources, saved = {'odd"\nname': Health(7), "new": Health()}, read_checkpoint(checkpoint)
    before = scrape(client)
    write_live(checkpoint, LiveReport(saved.model_id, sources=sources, summary=saved.summary()))
    client.post("/predict", json=[RECORD, RECORD, 1])
    after = scrape(client)
    assert (after["records_total",], after["rejects_total",], after["alarms",]) == (5000, 1, 0)
    assert after["lag_records", 'odd"\nname'] == 7 and after["checkpoint_age_seconds",] > 0
    assert after["log_loss", "recent"] < after["base_log_loss", "recent"]
    assert after["predictions_total",] == before["predictions_total",] + 2


def test_openapi_describes_the_answers(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert paths.keys() == {"/predict", "/weights", "/status", "/healthz", "/metrics"}
    for body in (RECORD, [RECORD, 1, {}], {"site": "x" * 5000}):
        response = client.post("/predict", json=body)
        described = paths["/predict"]["post"]["responses"][str(response.status_code)]
        schema = described["content"]["application/json"]["schema"]
        properties = schema.get("oneOf", [schema])[0]["properties"]
        answers = response.json() if isinstance(body, list) else [response.json()]
        assert all(answer.keys() <= properties.keys() for answer in answers)


def test_without_a_token_other_sites_are_refused(client):
    for headers in ({"Host": "site.test"}, {"Origin": "http://site.test"}, {"Sec-Fetch-Site": "cross-site"}):
        assert client.get("/weights", headers=headers).status_code == 403
        assert client.post("/predict", json=RECORD, headers=headers).status_code == 403
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
        assert client.get("/status", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_starting_is_refused_with_the_way_out(client, checkpoint):
    def refusal(*arguments):
        return run("serve", *arguments, fails=True, env={"STREAM_LOGREG_TOKEN": ""}).stderr

    absent = checkpoint.with_name("absent.ckpt")
    assert "STREAM_LOGREG_TOKEN" in refusal(absent, "--host", "0.0.0.0")
    assert "--port" in refusal(checkpoint, "--port", client.base_url.port)
    assert "no checkpoint" in refusal(absent, "--port", 0)
