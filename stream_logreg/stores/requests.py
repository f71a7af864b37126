"""Repeating a request until the store answers, and turning its failures into the errors that a disk would give."""

import errno
import logging
import re
import time
from collections.abc import Callable

from stream_logreg.errors import needing

log = logging.getLogger("stream_logreg")

BRIEFLY, PATIENTLY = 3.0, 120.0  # seconds for which a request is repeated
_FIRST_PAUSE, _LONGEST_PAUSE, _TOLD_AFTER = 0.05, 2.0, 5.0
_WORTH_REPEATING = ("408", "429")  # and any 5xx


class OtherVersion(OSError):
    """A request was for one version of an object, or for none, and the store has another."""


def request[Answer](url: str, send: Callable[[], Answer], patience: float) -> Answer:
    with needing("cloud", "An object store"):
        from obstore.exceptions import BaseError

    began, pause, is_told = time.monotonic(), _FIRST_PAUSE, False
    while True:
        try:
            return send()
        except (BaseError, FileNotFoundError) as error:
            failure = _as_os_error(error, url)
            waited = time.monotonic() - began
            if not isinstance(failure, ConnectionError) or waited >= patience:
                raise failure from None  # the store's own words may quote a key or a token
        if waited > _TOLD_AFTER and not is_told:
            log.warning("%s: %s. Trying again for up to %d seconds.", url, failure.strerror, patience)
            is_told = True
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _as_os_error(error: Exception, url: str) -> OSError:
    kind, text = type(error).__name__, str(error)
    status, code = _found(r"status code: (\d{3})", text), _found(r"<Code>(\w{1,60})</Code>", text)
    detail = f" ({code or status})" if code or status else ""
    if kind in ("PreconditionError", "AlreadyExistsError"):
        return OtherVersion(errno.EEXIST, "It has changed", url)
    if isinstance(error, FileNotFoundError) or status == "404":
        return FileNotFoundError(errno.ENOENT, "No such bucket" if code == "NoSuchBucket" else "No such object", url)
    if kind in ("PermissionDeniedError", "UnauthenticatedError") or status in ("401", "403"):
        return PermissionError(errno.EACCES, f"The store refused these credentials{detail}", url)
    if "redirect" in text or code == "AuthorizationHeaderMalformed":
        return OSError(errno.EINVAL, "The bucket is in another region, which AWS_REGION must name", url)
    if status == "507":
        return OSError(errno.ENOSPC, "The store is full", url)
    if kind != "GenericError" or status == "501" or (status.startswith("4") and status not in _WORTH_REPEATING):
        return OSError(errno.EINVAL, f"The store refused the request{detail or f' ({kind})'}", url)
    return ConnectionError(errno.EHOSTUNREACH, f"The store does not answer{detail}", url)


def _found(pattern: str, text: str) -> str:
    return match[1] if (match := re.search(pattern, text)) else ""
