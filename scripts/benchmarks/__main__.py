"""Run benchmarks, and print a table for each."""

import argparse
import compileall
import importlib
import tempfile
from pathlib import Path

# Each module's usual numbers of records.
SIZES = {
    "headline": [5_000_000],
    "files": [1000, 1_000_000, 10_000_000],
    "footprint": [20_000_000],
    "topics": [2_000_000],
    "library": [1000, 1_000_000],
    "serving": [1_000_000],
    "join": [5_000_000],
    "cluster": [5_000_000],
    "quality": [],
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="+", choices=SIZES)
    parser.add_argument("--records", type=int, nargs="+")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "stream-logreg-benchmark")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(__file__).parents[2] / "stream_logreg", quiet=1)  # as pip has for each peer
    for name in arguments.names:
        module = importlib.import_module(f"scripts.benchmarks.{name}")
        print(f"\n## {name}\n")
        if not SIZES[name]:
            module.main()
            continue
        print("| Case | Records | Ours, a second | Peer | Peer, a second | Ratio | Note |\n" + "|---" * 7 + "|")
        for records in arguments.records or SIZES[name]:
            for row in module.measure(arguments.folder, records):
                peer = [f"{row.peer_rate:,.0f}", f"{row.rate / row.peer_rate:.2f}"] if row.peer_rate else ["", ""]
                cells = [row.case, f"{row.records:,}", f"{row.rate:,.0f}", row.peer, *peer, row.note]
                print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
