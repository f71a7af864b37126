"""Run benchmarks, and print a table for each."""

import argparse
import compileall
import importlib
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from scripts.benchmarks.harness import Row

# Those that make up one table, with a column for each number of records.
SWEEP = ["files", "library", "serving", "topics"]
SWEEP_SIZES = [1000, 1_000_000, 10_000_000]
# The others' usual numbers of records.
SIZES = {"headline": [5_000_000], "footprint": [20_000_000], "join": [5_000_000], "stages": [5_000_000]}
SIZES |= {"cluster": [5_000_000, 20_000_000], "backlog": [5_000_000]}
SIZES |= {"schemas": [2_000_000], "scores": [1_000_000], "lake": [2_000_000]}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="+", choices=["sweep", *SWEEP, *SIZES, "quality"])
    parser.add_argument("--records", type=int, nargs="+")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "stream-logreg-benchmark")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(__file__).parents[2] / "stream_logreg", quiet=1)  # as pip has for each peer
    for name in arguments.names:
        print(f"\n## {name}\n")
        if name == "quality":
            importlib.import_module("scripts.benchmarks.quality").main()
        elif name in SIZES:
            print_rows(measured([name], arguments.folder, arguments.records or SIZES[name]))
        else:
            sizes = arguments.records or SWEEP_SIZES
            print_by_size(measured(SWEEP if name == "sweep" else [name], arguments.folder, sizes), sizes)


def measured(names: list[str], folder: Path, sizes: list[int]) -> Iterator[tuple[int, Row]]:
    for name in names:
        for size in sizes:
            yield from (
                (size, row) for row in importlib.import_module(f"scripts.benchmarks.{name}").measure(folder, size)
            )


def print_rows(rows: Iterator[tuple[int, Row]]) -> None:
    print("| Case | Records | Ours, a second | Peer | Peer, a second | Ratio | Note |\n" + "|---" * 7 + "|")
    for _, row in rows:
        peer = [f"{row.peer_rate:,.0f}", f"{row.rate / row.peer_rate:.2f}"] if row.peer_rate else ["", ""]
        print(
            "|",
            " | ".join([row.case, f"{row.records:,}", f"{row.rate:,.0f}", row.peer, *peer, row.note]),
            "|",
            flush=True,
        )


def print_by_size(rows: Iterator[tuple[int, Row]], sizes: list[int]) -> None:
    """Each cell has the ratio to the peer, and our records a second."""
    table: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    notes = []
    for size, row in rows:
        print(row, file=sys.stderr, flush=True)
        rate = f"{row.rate / 1e6:.1f}M" if row.rate >= 1e6 else f"{row.rate / 1e3:.{int(row.rate < 1e4)}f}k"
        table[row.case, row.peer][size] = f"{row.rate / row.peer_rate:.2f}× ({rate})"
        notes += [f"- {row.case}, {row.records:,} records: {row.note}"] * bool(row.note)
    print("| Case | Peer |", " | ".join(f"{size:,}" for size in sizes), "|\n" + "|---" * (2 + len(sizes)) + "|")
    for names, cells in table.items():
        print("|", " | ".join([*names, *(cells.get(size, "") for size in sizes)]), "|")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
