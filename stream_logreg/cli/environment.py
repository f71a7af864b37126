"""Options from variables: STREAM_LOGREG_LABEL for any command's --label, and STREAM_LOGREG_LEARN_LABEL for one's."""

import logging
import os
from collections.abc import Iterable
from typing import Any

_PREFIX = "STREAM_LOGREG_"
_ONE_COMMAND_ONLY = {"TO"}  # it means something else in each


def options_from_environment(command: str, parameters: Iterable[Any]) -> dict[str, Any]:
    """By parameter. click's own way would part a repeatable option's values at spaces, which fields' names have."""
    found, used = {}, []
    for parameter in (each for each in parameters if each.param_type_name == "option"):
        name = max(parameter.opts, key=len).lstrip("-").replace("-", "_").upper()
        variables = [f"{_PREFIX}{command.upper()}_{name}", *[_PREFIX + name] * (name not in _ONE_COMMAND_ONLY)]
        if variable := next(filter(_is_set, variables), None):
            value = os.environ[variable]
            found[parameter.name] = list(filter(None, value.splitlines())) if parameter.multiple else value
            used.append(variable)
    if used:
        logging.getLogger("stream_logreg").info("Options from the environment: %s.", ", ".join(used))
    return found


def _is_set(variable: str) -> bool:
    """Kubernetes sets STREAM_LOGREG_PORT=tcp://… in every pod, once a service is named after this program."""
    value = os.environ.get(variable, "")
    return bool(value) and not value.startswith("tcp://")
