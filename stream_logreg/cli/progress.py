"""Showing a run's progress: a bar on a terminal, and otherwise a plain line now and then."""

import sys
import time
from collections import deque
from typing import Any, Self

from stream_logreg.cli.figures import ago, lately, overall, source_lines
from stream_logreg.durations import show_duration

_PLAIN_SECONDS = 10.0
_RATE_REPORTS = 25


class ProgressDisplay:
    """A context manager, called with each summary."""

    def __init__(self) -> None:
        self.learned_before: int | None = None
        self._marks: deque[tuple[float, int, float | None]] = deque(maxlen=_RATE_REPORTS)
        self._printed_at = time.monotonic()
        self._live: Any = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(file=sys.stderr), auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()

    def __call__(self, summary: dict[str, Any]) -> None:
        now = time.monotonic()
        if self.learned_before is None:
            self.learned_before = summary["learned"]
        self._marks.append((now, summary["learned"], summary["fraction"]))
        if self._live:
            self._draw(summary)
        elif now - self._printed_at >= _PLAIN_SECONDS and (summary["learned"] or summary["sources"]):
            self._printed_at = now
            print("; ".join(self._lines(summary)), file=sys.stderr, flush=True)

    def _lines(self, summary: dict[str, Any]) -> list[str]:
        (then, learned_then, fraction_then), (now, learned, fraction) = self._marks[0], self._marks[-1]
        counts = [f"{learned:,} learned", f"{summary['rejected']:,} rejected"]
        counts += [f"{(learned - learned_then) / (now - then):,.0f}/s"] if now > then else []
        if fraction and fraction > (fraction_then or 0):
            left = (now - then) * (1 - fraction) / (fraction - (fraction_then or 0))
            counts += [f"{fraction:.0%} done", f"{show_duration(left)} left"]
        return [
            ", ".join([*counts, f"saved {ago(summary['saved_at'])}"]),
            f"overall: {overall(summary)}",
            f"recent:  {lately(summary)}",
            *source_lines(summary),
        ]

    def _draw(self, summary: dict[str, Any]) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        fraction = summary["fraction"]
        bar = ProgressBar(total=None if fraction is None else 1, completed=fraction or 0, width=60)
        self._live.update(Group(bar, Text(""), *map(Text, self._lines(summary))), refresh=True)
