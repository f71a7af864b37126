"""POST /predict, in bare ASGI: a framework's routing and request objects would cost more than the scoring."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

from starlette.types import Receive, Scope, Send

from stream_logreg.formats.choice import LINE_FORMATS
from stream_logreg.serve.answers import Answer
from stream_logreg.serve.models import Models
from stream_logreg.serve.replies import Declined, decline, reply

MAX_BODY_BYTES = 8 << 20

_SMALL_BYTES = 256 << 10  # scored in about a millisecond, and not worth handing to a thread
_LARGE_AT_ONCE, _UPLOAD_SECONDS = 8, 30


class Predict:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._worker = ThreadPoolExecutor(1, "large requests")
        self._room = asyncio.Semaphore(_LARGE_AT_ONCE)
        self.statuses = Counter({200: 0})
        self.scored = self.rejected = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            answer = await self._answer(scope, receive)
        except Declined as declined:
            self.statuses[declined.status] += 1
            self.rejected += declined.status == 422
            return await decline(send, declined)
        self.statuses[200] += 1
        self.scored += answer.records - answer.rejected
        self.rejected += answer.rejected
        return await reply(send, answer.body)

    async def _answer(self, scope: Scope, receive: Receive) -> Answer:
        if scope["method"] != "POST":
            raise Declined(405, "POST a JSON record, or a list of them.")
        threshold, line_format = _options(scope["query_string"])
        body, more = await _read(receive, b"", _SMALL_BYTES)
        if len(body) <= _SMALL_BYTES:
            return self._models.served.for_small.answer(body, threshold, line_format)
        async with self._room:  # the rest wait in their sockets, which bounds memory
            if more:
                body = await _read_rest(receive, body)
            answer = self._models.served.for_large.answer
            return await asyncio.wrap_future(self._worker.submit(answer, body, threshold, line_format))


def _options(query: bytes) -> tuple[float, str | None]:
    given = dict(parse_qsl(query.decode("latin-1"))) if query else {}
    try:
        threshold = float(given.get("threshold", 0.5))
    except ValueError:
        threshold = -1
    if not 0 <= threshold <= 1:
        raise Declined(400, "threshold must be a number from 0 to 1.")
    if given.get("format", "jsonl") not in LINE_FORMATS:
        raise Declined(400, f"format must be one of {', '.join(LINE_FORMATS)}. Leave it out for JSON.")
    return threshold, given.get("format")


async def _read(receive: Receive, begun: bytes, most: int) -> tuple[bytes, bool]:
    """The body up to its end or until it is longer than `most`, and whether there is more."""
    parts, size, more = [begun], len(begun), True
    while more and size <= most:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Declined(400, "The connection closed before the body's end.")
        parts.append(message["body"])
        size, more = size + len(parts[-1]), message.get("more_body", False)
    return b"".join(parts), more


async def _read_rest(receive: Receive, begun: bytes) -> bytes:
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            body, _ = await _read(receive, begun, MAX_BODY_BYTES)
    except TimeoutError:
        raise Declined(408, f"The body took over {_UPLOAD_SECONDS} s to arrive. Send smaller lists.") from None
    if len(body) > MAX_BODY_BYTES:
        raise Declined(413, f"A body may be {MAX_BODY_BYTES >> 20} MiB at most. Split the list.")
    return body
