"""Closing the connections of clients that stall. Uvicorn times only those that are idle between requests."""

import time
from typing import Any

import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SILENT_SECONDS, REQUEST_SECONDS = 10, 30
_LOOK_SECONDS = 1.0

_BODY = orjson.dumps(
    {"error": f"The request stalled for {SILENT_SECONDS} s, or took over {REQUEST_SECONDS} s to arrive."}
)
_HEAD = b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: %d"
_TIMED_OUT = _HEAD % len(_BODY) + b"\r\n\r\n" + _BODY


class TimedProtocol(HttpToolsProtocol):
    """Each connection looks at itself once a second, which costs less than a timer for each request."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._began: float | None  # of a request that has not all come
        self._began = self._heard_at = self._drained_at = time.monotonic()
        self._unsent = 0
        self._timer = self.loop.call_later(_LOOK_SECONDS, self._look)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._heard_at = time.monotonic()
        self._began = self._began or self._heard_at
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._began = self._began or self._heard_at
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._began = None
        super().on_message_complete()

    def _look(self) -> None:
        now, self._timer = time.monotonic(), self.loop.call_later(_LOOK_SECONDS, self._look)
        unsent = self.transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent:
            self._drained_at, self._unsent = now, unsent
        if now - self._drained_at > REQUEST_SECONDS:  # the client does not read its answer
            self.transport.abort()
        elif self._began and self.flow.read_paused:  # the wait is ours
            self._began, self._heard_at = self._began + _LOOK_SECONDS, now
        elif self._began and (now - self._heard_at > SILENT_SECONDS or now - self._began > REQUEST_SECONDS):
            is_answered = self.cycle and self.cycle.scope is self.scope and self.cycle.response_started
            if self.scope and not is_answered and not self.transport.is_closing():
                self.transport.write(_TIMED_OUT)
            self.transport.close()
