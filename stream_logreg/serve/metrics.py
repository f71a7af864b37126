"""The learner's and the server's figures, for Prometheus. They are read when it asks."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_logreg.jobs.state import STATES
from stream_logreg.serve.models import Models
from stream_logreg.serve.predict import Predict


class Metrics(Collector):
    def __init__(self, models: Models, predict: Predict) -> None:
        self._models, self._predict = models, predict
        self._totals, self._model_id = Counter[str](), ""

    def collect(self) -> Iterator[Metric]:
        status, newest = self._models.status(), self._models.newest
        # A rollback from a lost checkpoint can't know how far that had got.
        self._totals = newest.totals() | (self._totals if newest.model_id == self._model_id else Counter())
        self._model_id = newest.model_id
        yield from _of_counts(self._totals, status)
        yield from _of_learner(status)
        yield from _of_server(status["serving"], self._predict)


def _of_counts(totals: Counter[str], status: dict[str, Any]) -> Iterator[Metric]:
    rejects = {name.removeprefix("rejects "): count for name, count in totals.items() if name.startswith("rejects ")}
    yield _metric("records_total", "Records learned, even those that were rolled back.", totals["learned"])
    yield _metric("model_records", "Records in the newest checkpoint.", status["learned"])
    yield _metric("rejects_total", "Records that the learner rejected.", sum(rejects.values()))
    yield _metric("rejects_by_cause_total", "Records that the learner rejected, by cause.", rejects, "cause")
    if join := (status["live"] or status).get("join"):
        outcomes = {name: totals[f"join {name}"] for name in join if name != "pending"}
        yield _metric("join_total", "What became of the join's events and labels.", outcomes, "outcome")
        yield _metric("join_pending", "Events that wait for a label.", join["pending"])


def _of_learner(status: dict[str, Any]) -> Iterator[Metric]:
    sources, now = status["sources"], status["live"] or status
    lags = {name: source["lag"] for name, source in sources.items() if status["live"] and not source["is_away"]}
    silences = {name: _since(source["answered_at"]) for name, source in sources.items()}
    windows = {"lifetime": now, "recent": now["recent"]}
    yield _metric("state", "1 for the present state.", {name: name == status["state"] for name in STATES}, "state")
    yield _metric("warnings", "Things that are wrong, short of an alarm.", len(status["warnings"]))
    yield _metric("features", "Features in the model.", status["features"])
    yield _metric("lag_records", "Records that the learner has yet to read.", lags, "source")
    yield _metric("source_silence_seconds", "Time since the source last answered.", silences, "source")
    for name, text in (("log_loss", "Progressive log loss."), ("base_log_loss", "Log loss of guessing the base rate.")):
        yield _metric(name, text, {window: figures[name] for window, figures in windows.items()}, "window")
    yield _metric("checkpoint_age_seconds", "Time since the newest checkpoint was saved.", status["age"])
    yield _metric("heartbeat_age_seconds", "Time since the learner reported.", _since(status["sources_at"]))
    yield _metric("alarms", "Alarms that are raised.", len(status["alarms"]))
    yield _metric("pinned", "1 while predictions keep to a pinned checkpoint.", status["pinned"] is not None)


def _of_server(serving: dict[str, Any], predict: Predict) -> Iterator[Metric]:
    yield _metric("served_age_seconds", "Time since the model in use was saved.", _since(serving["saved_at"]))
    yield _metric("checkpoint_unreadable", "1 while the file is bad or missing.", serving["problem"] is not None)
    yield _metric("reloads_total", "Checkpoints picked up.", serving["reloads"])
    yield _metric("failed_reloads_total", "Checkpoints that could not be read.", serving["failed_reloads"])
    yield _metric("requests_total", "Requests to /predict.", dict(predict.statuses), "status")
    yield _metric("predictions_total", "Records scored.", predict.scored)
    yield _metric("prediction_rejects_total", "Records that could not be scored.", predict.rejected)


def _metric(name: str, text: str, value: Any, label: str | None = None) -> Metric:
    """With a label, `value` maps each of its values to a number. What is not known is left out."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind("stream_logreg_" + name, text, labels=[label] if label else [])
    for key, number in value.items() if label else [(None, value)]:
        if number is not None:
            family.add_metric([str(key)] if label else [], float(number))
    return family


def _since(moment: float | None) -> float | None:
    return None if moment is None else time.time() - moment
