"""The routes."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Annotated, Any

from fastapi import FastAPI, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp, Receive, Scope, Send

from stream_logreg.serve import openapi
from stream_logreg.serve.access import Access
from stream_logreg.serve.charts import calibration
from stream_logreg.serve.metrics import Metrics
from stream_logreg.serve.models import Models
from stream_logreg.serve.predict import Predict
from stream_logreg.serve.replies import Declined, decline

# These hold nothing of the model, so they need no token: the page asks for it.
_ASSETS = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/charts.js": ("charts.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_PUBLIC = {"/healthz", *_ASSETS}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PAGE_FEATURES = 25


def create_app(models: Models, host: str, token: str | None) -> ASGIApp:
    access, predict = Access(host, token), Predict(models)
    # FastAPI's own documentation pages load their scripts from the internet.
    api = FastAPI(title="stream-logreg", version="1", docs_url=None, redoc_url=None)
    _add_reports(api, models, Metrics(models, predict))
    _add_weights(api, models)
    for path, (name, media_type) in _ASSETS.items():
        api.get(path, include_in_schema=False)(_asset(name, media_type))
    description = openapi.complete(api.openapi(), bool(token))
    api.openapi = lambda: description  # type: ignore[method-assign]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] not in _PUBLIC:
                access.check(scope)
        except Declined as declined:
            return await decline(send, declined)
        return await (predict if scope["path"] == "/predict" else api)(scope, receive, send)

    return app


def _add_reports(api: FastAPI, models: Models, collector: Metrics) -> None:
    @api.get("/healthz", summary="Whether the server answers")
    async def healthz() -> Response:
        return _json({"status": "ok"})

    @api.get("/status", summary="The newest checkpoint's status, and under `serving` the model in use")
    def status() -> Response:
        return _json(models.status())

    @api.get("/metrics", summary="Prometheus metrics", response_class=Response)
    def metrics() -> Response:
        return Response(generate_latest(collector), headers=_HEADERS, media_type=CONTENT_TYPE_LATEST)

    @api.get("/page/figures", include_in_schema=False)
    def figures() -> Response:
        status = models.status()
        del status["positions"], status["fields"]  # long, and not shown
        charts = {
            "losses": models.timeline.losses(status.pop("history")),
            "pulses": models.timeline.pulses(),
            "calibration": calibration(models.newest.model),
        }
        return _json(status | charts | {"name": models.path.name, "now": time.time()})


def _add_weights(api: FastAPI, models: Models) -> None:
    # Ranking takes memory in proportion to the model, so requests take turns.
    worker = ThreadPoolExecutor(1, "weights")

    @api.get("/weights", summary="The weights that predictions come from, the most influential first")
    async def weights(
        top: Annotated[int | None, Query(ge=0, description="How many. Default: all.")] = None,
        match: Annotated[str | None, Query(description="Only names that contain this.")] = None,
    ) -> Response:
        def listed() -> Response:
            found = models.served.checkpoint.weights()
            return _json(found.as_dict(found.ranked(top, match)))

        return await asyncio.wrap_future(worker.submit(listed))

    @api.get("/page/features", include_in_schema=False)
    async def features(match: str = "") -> Response:
        def listed() -> Response:
            found = models.newest.weights()
            rows = [vars(feature) for feature in found.features(found.ranked(_PAGE_FEATURES, match))]
            return _json({"intercept": found.intercept, "features": rows})

        return await asyncio.wrap_future(worker.submit(listed))


def _asset(name: str, media_type: str) -> Callable[[], Awaitable[Response]]:
    content = (files(__package__) / "assets" / name).read_bytes()

    async def asset() -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)

    return asset


def _json(value: Any) -> Response:
    # Not orjson, which refuses the file names that are not UTF-8.
    return Response(json.dumps(value), headers=_HEADERS, media_type="application/json")
