"""Online logistic regression for Kafka topics and log files. See docs/library.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_logreg.api.learning import learn
    from stream_logreg.api.model import Model, load
    from stream_logreg.errors import Refusal

__all__ = ["Model", "Refusal", "learn", "load"]

# Imported on first use: most need numba, which commands such as `weights` do without.
_HOMES = {"Model": "api.model", "load": "api.model", "learn": "api.learning", "Refusal": "errors"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
