"""Listening, until the process is told to stop."""

import ipaddress
import logging
import re
import socket
import sys
import threading
from contextlib import suppress
from typing import Any

import uvicorn

from stream_logreg.errors import Refusal
from stream_logreg.serve.access import TOKEN_VARIABLE
from stream_logreg.serve.app import create_app
from stream_logreg.serve.models import Models
from stream_logreg.serve.timeouts import TimedProtocol
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")

UVICORN_OPTIONS: dict[str, Any] = {
    "lifespan": "off",
    "ws": "none",
    "log_level": "warning",
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    "timeout_keep_alive": 75,  # longer than most proxies keep a connection, so none is closed just as it is used again
    "timeout_graceful_shutdown": 10,
}


def serve(path: Location, host: str, port: int, token: str | None, prefix: str = "") -> None:
    if token and not (token.isascii() and token.isprintable()):
        raise Refusal(f"{TOKEN_VARIABLE} must be printable ASCII, since it is sent in a header.")
    if not re.fullmatch(r"[\w.~/-]*", prefix, re.ASCII):
        raise Refusal("--prefix takes a path of letters, digits and . _ ~ - such as /models/churn.")
    prefix = f"/{prefix.strip('/')}".rstrip("/")
    with _bind(host, port, token) as listener:
        models, stop = Models(path), threading.Event()
        config = uvicorn.Config(create_app(models, host, token, prefix), http=TimedProtocol, **UVICORN_OPTIONS)
        follower = threading.Thread(target=models.follow, args=(stop,), name="checkpoints", daemon=True)
        follower.start()
        listener.listen(config.backlog)
        address, port = listener.getsockname()[:2]
        log.info("Serving %s at http://%s:%d%s/", path, f"[{address}]" if ":" in address else address, port, prefix)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
        stop.set()
        follower.join()


def _bind(host: str, port: int, token: str | None) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not token and not ipaddress.ip_address(address[0]).is_loopback:
            raise Refusal(
                f"Other machines could reach {address[0]}, so it needs a token. Put a long random one in "
                f"{TOKEN_VARIABLE}, or leave --host out."
            )
        listener = socket.socket(family, kind, protocol)
        if sys.platform != "win32":  # where it would let two servers have one port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Refusal(f"Could not listen on {host} port {port}: {cause}. Choose another --host or --port.") from error
    return listener
