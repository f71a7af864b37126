"""Printing figures, tables and messages."""

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from stream_logreg.sinks.text import printable


def figure(number: float | None, form: str = ".4f") -> str:
    return "n/a" if number is None else format(number, form)


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def table_lines(header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Aligned columns, to the right except for those in `left`."""
    from rich.cells import cell_len

    cells = [list(header), *([printable(cell) for cell in row] for row in rows)]
    widths = [min(max(map(cell_len, column)), 70) for column in zip(*cells, strict=True)]

    def aligned(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return cell + gap if column in left else gap + cell

    return ["  ".join(aligned(*cell) for cell in enumerate(row)).rstrip() for row in cells]


def drawable(fancy: str, plain: str) -> str:
    """Block characters, where the output's encoding has them."""
    return fancy if sys.stdout.encoding.lower().startswith("utf") else plain


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since the progress bar stands in for stderr while it is shown.
        print(printable(record.getMessage()), file=sys.stderr, flush=True)
