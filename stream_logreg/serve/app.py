"""The routes."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from stream_logreg.page.files import asset
from stream_logreg.serve import openapi
from stream_logreg.serve.access import Access
from stream_logreg.serve.metrics import Metrics
from stream_logreg.serve.models import Models
from stream_logreg.serve.predict import Predict
from stream_logreg.serve.replies import Declined, decline, reply

# These hold nothing of the model, so they need no token: the page asks for it.
_ASSETS = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in ("page", "model", "charts", "text", "tick")},
}
_PUBLIC = {"/healthz", *_ASSETS}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(models: Models, host: str, token: str | None, prefix: str = "") -> ASGIApp:
    """A proxy may take the `prefix` off or leave it on."""
    access, predict = Access(host, token), Predict(models)
    # FastAPI's own documentation pages load their scripts from the internet.
    api = FastAPI(title="stream-logreg", version="1", docs_url=None, redoc_url=None, redirect_slashes=False)
    api.add_exception_handler(HTTPException, _as_error)
    _add_reports(api, models, Metrics(models, predict))
    _add_weights(api, models)
    for path, (name, media_type) in _ASSETS.items():
        api.get(path, include_in_schema=False)(_asset(name, media_type))
    description = openapi.complete(api.openapi(), bool(token))
    api.openapi = lambda: description  # type: ignore[method-assign]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if prefix and scope["path"] == prefix:  # the page's links are relative
            return await reply(send, b"", 308, [(b"location", prefix.rpartition("/")[2].encode() + b"/")])
        if prefix and scope["path"].startswith(prefix + "/"):
            scope["path"] = scope["path"].removeprefix(prefix)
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
        model, status = models.served.figures.quality, models.status()
        del status["positions"], status["fields"], status["settings"]  # long, and not shown
        more = {"model": model, "pulses": models.timeline.pulses(), "name": models.path.name, "now": time.time()}
        return _json(status | more)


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

    @api.get("/page/search", include_in_schema=False)
    async def search(text: str = "") -> Response:
        return _json(await asyncio.wrap_future(worker.submit(models.served.figures.search, text)))

    @api.get("/page/field", include_in_schema=False)
    async def field(name: str = "") -> Response:
        return _json(await asyncio.wrap_future(worker.submit(models.served.figures.field, name)))


def _asset(name: str, media_type: str) -> Callable[[], Awaitable[Response]]:
    content = asset(name)

    async def send() -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)

    return send


def _as_error(request: Request, error: Any) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def _json(value: Any) -> Response:
    # Not orjson, which refuses the file names that are not UTF-8.
    return Response(json.dumps(value), headers=_HEADERS, media_type="application/json")
