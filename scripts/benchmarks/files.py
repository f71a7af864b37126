"""Each command on files of several shapes, whole process, against Vowpal Wabbit on its own text format."""

from collections.abc import Iterator
from pathlib import Path

from scripts.benchmarks.harness import OURS, VW, Row, learning, piped, process_seconds, versus, vowpal_wabbit
from scripts.benchmarks.shapes import data_file

_TEXT = ["--text", "text"]
_WIDE_SHARE = 50  # a wide record has about that many times the values of a click

# The case, our shape, suffix and options, and the shape and suffix of the same records for the peer.
CASES = [
    ("5 fields", "narrow", "jsonl", [], "narrow", "vw"),
    ("2,000 numbers in CSV, a fiftieth as many", "wide", "csv", [], "wide", "vw"),
    ("free text", "text", "jsonl", _TEXT, "text", "vw"),
    ("non-ASCII text with escapes", "escaped", "jsonl", _TEXT, "escaped", "vw"),
    ("nested, keys in varying order", "nested", "jsonl", [], "clicks", "vw"),
    ("5 fields, gzip", "narrow", "jsonl.gz", [], "narrow", "vw.gz"),
]


def measure(folder: Path, records: int) -> Iterator[Row]:
    for case, shape, suffix, options, peer_shape, peer_suffix in CASES:
        count = max(records // _WIDE_SHARE, 1000) if shape == "wide" else records
        ours = learning(data_file(folder, shape, count, suffix), *options)
        yield versus(f"`learn`: {case}", count, ours, vowpal_wabbit(data_file(folder, peer_shape, count, peer_suffix)))

    source, vw_source = (data_file(folder, "narrow", records, suffix) for suffix in ("jsonl", "vw"))
    theirs = vw_source, lambda: piped(["shuf", vw_source], [*VW, "-d", "/dev/stdin"])
    yield versus("`learn --shuffle`: 5 fields", records, learning(source, "--shuffle"), theirs, "`shuf` into VW")

    learned = min(records, 1_000_000)
    process_seconds(*learning(data_file(folder, "nested", learned, "jsonl"))[1]())
    process_seconds(*VW, "-d", data_file(folder, "clicks", learned, "vw"), "-f", folder / "model.vw")
    source, vw_source = data_file(folder, "nested", records, "jsonl"), data_file(folder, "clicks", records, "vw")
    for command, peer_options in {"predict": ["-p", "stdout"], "evaluate": []}.items():
        ours = source, lambda command=command: [*OURS, command, folder / "benchmark.ckpt", source]
        yield versus(
            f"`{command}`: nested",
            records,
            ours,
            vowpal_wabbit(vw_source, "-t", "-i", folder / "model.vw", *peer_options),
        )
