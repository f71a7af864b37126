"""Run the soak on three local brokers, and print its figures."""

import argparse
import sys
import tempfile
from pathlib import Path

from scripts.soaking.run import soak
from tests.kafka.three_brokers import ThreeBrokers

parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
parser.add_argument("--kills", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--folder", type=Path, help="to keep the checkpoints and logs in")
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    folder = arguments.folder or Path(temporary)
    with ThreeBrokers(folder / "brokers") as brokers:
        results = soak(brokers, folder, arguments.kills, arguments.seed)
for name, figure in results.figures.items():
    print(f"| {name} | {figure:,} |")
sys.exit("\n".join(results.problems) or None)
