"""POST /predict, in bare ASGI: a framework's routing and request objects would cost more than the scoring."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from urllib.parse import parse_qsl

from starlette.types import Receive, Scope, Send

from stream_logreg.formats.choice import LINE_FORMATS
from stream_logreg.serve.answers import Answer, Question
from stream_logreg.serve.models import Models
from stream_logreg.serve.replies import Declined, decline, reply

MAX_BODY_BYTES = 8 << 20

_SMALL_BYTES = 256 << 10  # scored in about a millisecond, and not worth handing to a thread
_FREELY_HELD_BYTES, _MORE_AT_ONCE = 256 << 20, 8
_USUAL = Question()


class Predict:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._worker = ThreadPoolExecutor(1, "large requests")
        self._held_bytes, self._room = 0, asyncio.Semaphore(_MORE_AT_ONCE)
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
            raise Declined(405, "POST a JSON record, or a list of them.", {"allow": "POST"})
        question = _question(scope["query_string"]) if scope["query_string"] else _USUAL
        body, more = await _next_part(receive)
        while more and len(body) <= _SMALL_BYTES:
            part, more = await _next_part(receive)
            body += part
        if len(body) <= _SMALL_BYTES:
            return self._models.served.for_small.answer(body, question)
        async with AsyncExitStack() as held:
            body = await self._read_rest(receive, body, held) if more else body
            return await asyncio.wrap_future(self._worker.submit(self._models.served.for_large.answer, body, question))

    async def _read_rest(self, receive: Receive, begun: bytes, held: AsyncExitStack) -> bytes:
        """A slow upload holds up no other, until so much is held that the rest must wait in their sockets."""
        body, more, has_room = bytearray(begun), True, False
        held.callback(lambda: self._hold(len(begun) - len(body)))
        while more:
            if self._held_bytes > _FREELY_HELD_BYTES and not has_room:
                await held.enter_async_context(self._room)
                has_room = True
            part, more = await _next_part(receive)
            body += part
            self._hold(len(part))
            if len(body) > MAX_BODY_BYTES:
                raise Declined(413, f"A body may be {MAX_BODY_BYTES >> 20} MiB at most. Split the list.")
        return bytes(body)

    def _hold(self, size: int) -> None:
        self._held_bytes += size


def _question(query: bytes) -> Question:
    given = dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True))
    try:
        threshold = float(given.get("threshold") or 0.5)
    except ValueError:
        threshold = -1
    if not 0 <= threshold <= 1:
        raise Declined(400, "threshold must be a number from 0 to 1.")
    if (given.get("format") or "jsonl") not in LINE_FORMATS:
        raise Declined(400, f"format must be one of {', '.join(LINE_FORMATS)}. Leave it out for JSON.")
    if (explain := given.get("explain", "false").lower()) not in ("", "true", "1", "false", "0"):
        raise Declined(400, "explain must be true or false.")
    return Question(threshold, given.get("format") or None, explain not in ("false", "0"))


async def _next_part(receive: Receive) -> tuple[bytes, bool]:
    """Of the body, and whether there is more."""
    message = await receive()
    if message["type"] == "http.disconnect":
        raise Declined(408, "The connection closed before the body's end.")
    return message["body"], message.get("more_body", False)
