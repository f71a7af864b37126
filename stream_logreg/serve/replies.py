"""Answering in bare ASGI, for the paths that every request takes."""

from collections.abc import Mapping, Sequence

import orjson
from starlette.types import Send


class Declined(Exception):
    """A request that gets an error status, with the cause and the way out."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


async def reply(send: Send, body: bytes, status: int = 200, more: Sequence[tuple[bytes, bytes]] = ()) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)), *more]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def decline(send: Send, declined: Declined) -> None:
    headers = [(name.encode(), value.encode()) for name, value in declined.headers.items()]
    await reply(send, orjson.dumps({"error": str(declined)}), declined.status, headers)
