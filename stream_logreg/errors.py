"""The one exception that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(ValueError):
    """A stop that the user can resolve. Its message names the cause and the way out, in one or two lines."""


@contextmanager
def needing(extra: str, what: str) -> Iterator[None]:
    """Round the import of a library that only an extra installs."""
    try:
        yield
    except ImportError as error:
        raise Refusal(f"{what} needs the {extra} extra. In the checkout, run: pip install '.[{extra}]'") from error
