"""Answering in bare ASGI, for the paths that every request takes."""

import orjson
from starlette.types import Send


class Declined(Exception):
    """A request that gets an error status, with the cause and the way out."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def reply(send: Send, body: bytes, status: int = 200) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    if status == 401:
        headers.append((b"www-authenticate", b"Bearer"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def decline(send: Send, declined: Declined) -> None:
    await reply(send, orjson.dumps({"error": str(declined)}), declined.status)
