"""Asking a registry or a token endpoint for JSON."""

import base64
import json
import ssl
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.errors import Recovering

_SECONDS, _MOST_BYTES = 10, 16 << 20


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A login must go nowhere else."""

    def redirect_request(self, *_: Any) -> None:
        return None


def without_secrets(url: str, setting: str) -> str:
    """A login or a query may hold one."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    except ValueError:
        pass
    raise Refusal(f"{setting} must be a URL that starts with http:// or https://.")


def basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def ask(url: str, headers: dict[str, str], context: ssl.SSLContext, body: bytes | None = None) -> tuple[int, Any]:
    """The status, and the answer if it is a JSON object. A failure that may pass raises Recovering."""
    opener = urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=context))
    host = urlsplit(url).netloc
    try:
        try:
            answer = opener.open(urllib.request.Request(url, body, headers), timeout=_SECONDS)
        except HTTPError as error:
            answer = error
        with answer:
            status, content = answer.status, answer.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        reason = error.reason if isinstance(error, URLError) else error
        if isinstance(reason, ssl.SSLCertVerificationError):
            raise Refusal(
                f"The TLS certificate of {host} is not trusted: {reason.verify_message.rstrip('.')}."
            ) from None
        raise Recovering(f"no answer from {host} ({getattr(reason, 'strerror', None) or reason})") from None
    except ValueError:  # its message would show the header
        raise Refusal(f"The login for {host} has a character that HTTP does not allow.") from None
    if status >= 500 or status in (408, 429):
        raise Recovering(f"{host} answered with status {status}")
    try:
        found = json.loads(content)
    except ValueError:
        found = None
    return status, found if isinstance(found, dict) else {}
