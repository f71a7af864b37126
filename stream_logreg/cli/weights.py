import sys
import time
from typing import TYPE_CHECKING

import click
from click import option

from stream_logreg.cli import options as o
from stream_logreg.cli.figures import records
from stream_logreg.cli.terminal import drawable, print_json, table_lines
from stream_logreg.errors import Refusal
from stream_logreg.sinks.text import csv_cell
from stream_logreg.stores.objects import Location

if TYPE_CHECKING:
    from stream_logreg.checkpoint.contents import Checkpoint
    from stream_logreg.jobs.curves import Point
    from stream_logreg.model.weights import Weights
    from stream_logreg.native.arrays import Integers


_TABLE_ROWS, _BAR_WIDTH, _WATCH_SECONDS = 30, 12, 0.25


@click.command(epilog="Example: stream-logreg weights churn.ckpt --top 10")
@o.checkpoint_file
@option("--top", type=click.IntRange(0), metavar="N", help="How many. Default: 30, or all for JSON and CSV.")
@option("--match", metavar="TEXT", help="Only names that contain this.")
@option("--field", metavar="NAME", help="One field's curve, or its values.")
@o.as_json
@option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@option("--watch", is_flag=True, help="Redraw as checkpoints land.")
@option("--at", metavar="TIME", help="As they were at a time, or an age such as 2h.")
@option("--since", metavar="TIME", help="What has moved since a time, or an age.")
def command(
    file: Location,
    top: int | None,
    match: str | None,
    field: str | None,
    as_json: bool,
    as_csv: bool,
    watch: bool,
    at: str | None,
    since: str | None,
) -> None:
    """Show the weights by name, in your own units, the most influential first."""
    from stream_logreg.checkpoint.file import read_checkpoint
    from stream_logreg.checkpoint.times import parse_past_time
    from stream_logreg.checkpoint.watch import Watcher
    from stream_logreg.cli.moves import print_moves
    from stream_logreg.jobs.curves import curve_points
    from stream_logreg.jobs.fields import field_named
    from stream_logreg.jobs.past import checkpoint_at, moves

    if as_json and as_csv:
        raise Refusal("Choose --json or --csv, not both.")
    if at and watch:
        raise Refusal("The weights --at a time don't change, so there is nothing to --watch.")
    if field and since:
        raise Refusal("With --since, choose names with --match, not --field.")
    if top is None and not (as_json or as_csv):
        top = _TABLE_ROWS
    show = _print_json if as_json else _print_csv if as_csv else _print_table
    watcher = Watcher(file, read_checkpoint)
    before = (
        checkpoint_at(file, watcher.checkpoint, parse_past_time(since, "--since"), or_oldest=True) if since else None
    )
    while True:
        if watch and sys.stdout.isatty():
            print("\x1b[H\x1b[2J", end="")
        shown = checkpoint_at(file, watcher.checkpoint, parse_past_time(at, "--at")) if at else watcher.checkpoint
        if before:
            print_moves(before, shown, moves(before, shown, top, match), as_json, as_csv)
        else:
            number = None if field is None else field_named(shown, field)
            weights = shown.weights()
            show(shown, weights, weights.ranked(top, match, number), curve_points(shown, number) if number else [])
        sys.stdout.flush()
        if not watch:
            return
        while not watcher.refresh():
            time.sleep(_WATCH_SECONDS)


def _print_json(checkpoint: Checkpoint, weights: Weights, slots: Integers, curve: list[Point]) -> None:
    print_json(weights.as_dict(slots) | ({"curve": list(map(vars, curve))} if curve else {}))


def _print_csv(checkpoint: Checkpoint, weights: Weights, slots: Integers, curve: list[Point]) -> None:
    header = "feature,weight,odds_ratio,count,influence,standard_error,step,step_odds_ratio"
    print(f"{header}\n(intercept),{weights.intercept},,{checkpoint.model.learned},,,,")
    sys.stdout.writelines(
        f"{csv_cell(f.name)},{f.weight},{f.odds_ratio},{f.count},{f.influence},"
        f"{f.standard_error},{f.step},{f.step_odds_ratio}\n"
        for f in weights.features(slots)
    )


def _print_table(checkpoint: Checkpoint, weights: Weights, slots: Integers, curve: list[Point]) -> None:
    features = list(weights.features(slots))
    most = max((feature.influence for feature in features), default=0) or 1
    rows = []
    for f in features:
        weight, per = f"{f.weight:+.4g}{' ' if f.is_sure else '?'}", f"per {f.step:,.12g}" * (f.step != 1)
        figures = weight, f"{f.standard_error:.2g}", f"{f.step_odds_ratio:.4g}", per, f"{f.count:,}"
        rows.append([f.name, *figures, _bar(f.weight, f.influence / most)])
    header = "feature", "weight ", "error", "odds ratio", "", "count", "influence"
    print(*table_lines(header, rows, left=(0, 4, 6)), sep="\n")
    if not all(feature.is_sure for feature in features):
        print("? may be noise: it is within two standard errors of 0")
    if curve:
        most = max(abs(point.effect) for point in curve) or 1
        points = [[f"{p.value:,.12g}", f"{p.effect:+.3f}", _bar(p.effect, abs(p.effect) / most)] for p in curve]
        print("", *table_lines(["value", "log-odds", ""], points, left=(2,)), sep="\n")
    model, shown = checkpoint.model, f"{len(rows):,} of {len(weights):,} features"
    if (total := model.size - 1) > len(weights):
        shown += f" ({total:,} with the points of curves and others that have no row)"
    print(f"\nintercept {weights.intercept:+.4g}; {shown}; {records(model.learned)}")


def _bar(sign: float, length: float) -> str:
    return ("-" if sign < 0 else "+") + " " + drawable("█", "#") * round(_BAR_WIDTH * length)
