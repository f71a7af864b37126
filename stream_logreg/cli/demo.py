import click

from stream_logreg.cli.compiler import start_compiler
from stream_logreg.cli.terminal import drawable, table_lines

_CHART_ROWS = 10


@click.command(epilog="Example: stream-logreg demo")
def command() -> None:
    """Learn a generated click stream that drifts halfway. Needs no file and no broker."""
    start_compiler()
    from stream_logreg.jobs.demo import RECORDS, STEP, TRUTH, run_demo

    outcome = run_demo()
    print(f"\nLog loss over each {STEP:,} of {RECORDS:,} generated records, each scored before it was learned:\n")
    print(*_chart(outcome.losses), " " * (8 + len(outcome.losses) // 2) + "^ the true weights change", "", sep="\n")
    rows = [
        [name, *(f"{weight:+.3f}" for weight in (before, outcome.halfway[name], after, outcome.final[name]))]
        for name, (before, after) in TRUTH.items()
    ]
    print(*table_lines(["feature", "true before", "learned", "true after", "learned"], rows), sep="\n")


def _chart(values: list[float]) -> list[str]:
    blocks = drawable(" ▁▂▃▄▅▆▇█", "    ..###")
    step = (max(values) - min(values)) / (_CHART_ROWS - 1)
    lines = []
    for row in reversed(range(_CHART_ROWS)):
        floor = min(values) + (row - 1) * step
        bars = "".join(blocks[round(8 * min(max((value - floor) / step, 0), 1))] for value in values)
        lines.append(f"{floor + step:6.3f} |{bars}")
    return lines
