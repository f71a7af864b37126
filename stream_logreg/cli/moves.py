"""Printing what `weights --since` found."""

import sys

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.times import show_time
from stream_logreg.cli.terminal import print_json, table_lines
from stream_logreg.jobs.past import Move
from stream_logreg.sinks.text import csv_cell


def print_moves(before: Checkpoint, after: Checkpoint, moves: list[Move], as_json: bool, as_csv: bool) -> None:
    old, new = before.weights().intercept, after.weights().intercept
    intercept = Move("(intercept)", old, new, new - old)
    if as_json:
        ends = {"since": before.saved_at, "saved_at": after.saved_at, "intercept": _figures(intercept)}
        print_json(ends | {"moves": {move.name: _figures(move) for move in moves}})
    elif as_csv:
        print("feature,before,after,change")
        sys.stdout.writelines(f"{csv_cell(m.name)},{m.before},{m.after},{m.change}\n" for m in [intercept, *moves])
    else:
        rows = ([move.name, *(f"{value:+.4g}" for value in _figures(move).values())] for move in moves)
        print(*table_lines(["feature", "before", "after", "change"], rows), sep="\n")
        print(
            f"\nintercept {old:+.4g} to {new:+.4g}; {after.model.learned - before.model.learned:+,} records "
            f"since {show_time(before.saved_at or 0)}"
        )


def _figures(move: Move) -> dict[str, float]:
    return {"before": move.before, "after": move.after, "change": move.change}
