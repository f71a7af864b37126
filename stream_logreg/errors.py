"""The exceptions that users are meant to see."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

_PASSING = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EIO,
    errno.ESTALE,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
    errno.EADDRINUSE,
)


class Refusal(ValueError):
    """A stop that the user can resolve. Its message names the cause and the way out, in one or two lines."""


class PassingRefusal(Refusal):
    """Its cause may go away by itself, so the same command is worth running again."""


def may_pass(error: BaseException) -> bool:
    """Whether running the same command again can help, as it can't with a wrong name or a wrong permission."""
    cause = error if isinstance(error, OSError) else error.__cause__
    if isinstance(cause, OSError) and not isinstance(error, PassingRefusal):
        return isinstance(cause, ConnectionError | TimeoutError) or cause.errno in _PASSING
    return isinstance(error, PassingRefusal | MemoryError)


def lacks_extra(extra: str, what: str) -> Refusal:
    return Refusal(
        f"{what} needs the {extra} extra. In a checkout, run: pip install '.[{extra}]'. For a wheel or a git URL, "
        f"run: pip install 'stream-logreg[{extra}] @ URL'"
    )


@contextmanager
def needing(extra: str, what: str) -> Iterator[None]:
    """Wraps the import of a library that only an extra installs."""
    try:
        yield
    except ImportError as error:
        raise lacks_extra(extra, what) from error


def describe(error: BaseException) -> str:
    """For users, whatever its type."""
    if isinstance(error, MemoryError):
        return f"Out of memory ({str(error) or 'no more to be had'}). What was saved is whole."
    if isinstance(error, OSError):
        return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}"
    return str(error) if isinstance(error, Refusal) else repr(error)
