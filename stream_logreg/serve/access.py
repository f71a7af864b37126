"""Who may ask: the holder of the token or, without one, programs on this machine but not other sites' pages."""

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import Scope

from stream_logreg.serve.replies import Declined

TOKEN_VARIABLE = "STREAM_LOGREG_TOKEN"


class Access:
    def __init__(self, host: str, token: str | None) -> None:
        self._host, self._token = host.lower(), token and token.encode()

    def check(self, scope: Scope) -> None:
        headers = dict(scope["headers"])
        if self._token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
                advice = "Send the server's token in the header `Authorization: Bearer TOKEN`."
                raise Declined(401, advice, {"www-authenticate": "Bearer"})
            return
        # A site can point its own name at 127.0.0.1, and the browser then lets it read the answers.
        host = headers.get(b"host", b"localhost")
        if not _is_local(host, self._host):
            raise Declined(403, f"Ask for localhost, or start the server with a token in {TOKEN_VARIABLE}.")
        origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site")
        if (origin and origin.partition(b"://")[2] != host) or site in (b"cross-site", b"same-site"):
            raise Declined(403, "Pages from other sites may not use this server.")


@lru_cache(maxsize=16)
def _is_local(header: bytes, own_name: str) -> bool:
    try:
        name = urlsplit("//" + header.decode()).hostname or ""
        return name in ("localhost", own_name) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
