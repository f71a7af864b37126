"""Each command on files of several shapes, whole process, against Vowpal Wabbit on its own text format."""

import os
from collections.abc import Iterator
from pathlib import Path

from scripts.benchmarks.harness import OURS, VW, Row, best_seconds, learn_seconds, process_seconds, vw_seconds
from scripts.benchmarks.shapes import data_file

_TEXT = ["--text", "text"]
_WIDE_SHARE = 50  # a wide record has about that many times the values of a click

# The case, our shape, suffix and options, and the shape and suffix of the same records for the peer.
CASES = [
    ("5 fields", "narrow", "jsonl", [], "narrow", "vw"),
    ("2,000 numbers, csv", "wide", "csv", [], "wide", "vw"),
    ("free text", "text", "jsonl", _TEXT, "text", "vw"),
    ("non-ASCII text with escapes", "escaped", "jsonl", _TEXT, "escaped", "vw"),
    ("nested, keys in varying order", "nested", "jsonl", [], "clicks", "vw"),
    ("5 fields, gzip", "narrow", "jsonl.gz", [], "narrow", "vw.gz"),
]


def measure(folder: Path, records: int) -> Iterator[Row]:
    for case, shape, suffix, options, peer_shape, peer_suffix in CASES:
        count = max(records // _WIDE_SHARE, 1000) if shape == "wide" else records
        ours = learn_seconds(data_file(folder, shape, count, suffix), *options)
        theirs = vw_seconds(data_file(folder, peer_shape, count, peer_suffix))
        yield Row(f"learn: {case}", count, count / ours, "VW", count / theirs)

    source, vw_source = data_file(folder, "nested", records, "jsonl"), data_file(folder, "clicks", records, "vw")
    learn_seconds(data_file(folder, "nested", min(records, 1_000_000), "jsonl"))
    process_seconds(*VW, "-d", data_file(folder, "clicks", min(records, 1_000_000), "vw"), "-f", folder / "model.vw")
    for command, peer_options in {"predict": ["-p", os.devnull], "evaluate": []}.items():
        ours = best_seconds(source, lambda command=command: [*OURS, command, folder / "benchmark.ckpt", source])
        theirs = vw_seconds(vw_source, "-t", "-i", folder / "model.vw", *peer_options)
        yield Row(f"{command}: nested", records, records / ours, "VW -t", records / theirs)
