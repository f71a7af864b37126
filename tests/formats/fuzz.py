"""Mutated records through every scanner. Run as `NUMBA_BOUNDSCHECK=1 python -m tests.formats.fuzz RECORDS`."""

import gc
import json
import logging
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from stream_logreg.errors import Refusal
from stream_logreg.formats.choice import LINE_FORMATS
from stream_logreg.formats.framing import Lines
from tests.formats.cells import scanned, values_in
from tests.memory import InMemory
from tests.support import learn

SEEDS = {
    "jsonl": [
        b'{"a":-12.5e-3,"c":"x","d":0,"t":"Two words","label":1}',
        '{"o":{"k\\n":[1, 2.0, {"z":null}], "e": "é\\ud83d\\ude00\\u00e9\\""}, "b": [true], "label": 0}'.encode(),
        b'{"a":0.12345678901234567,"n":NaN,"big":123456789012345678901234567890,"l":[[],{}],"label":"yes"}',
    ],
    "vw": ["1 2.5 'tag|user:0.5 age:31 né |item a b:1e-3 :4".encode(), b"-1 | x:1 y:nan z:word"],
    "libsvm": [b"+1 qid:3 1:0.5 20:1e10 300:-7 # note", b"-1 4:1"],
    "csv": ['1.5,"a ""b"", é",Two words,1'.encode(), b'"$1,234.50", x ,"multi\nline",0'],
}
PIECES = [bytes([byte]) for byte in b'{}[]":,\\|. -+e019u#\t\x00\x1f\x80\xc3\xed\xf4\xff'] + [
    b"null",
    b"\\u",
    b"9" * 25,
]
AT_ONCE = 5000


def mutated(chance, seeds):
    line = bytearray(chance.choice(seeds))
    for _ in range(chance.randint(1, 3)):
        at, start = chance.randrange(len(line) + 1), chance.randrange(len(line) + 1)
        inserted = chance.choice([b"", chance.choice(PIECES), chance.choice(PIECES), line[start : start + 12]])
        line[at : at + chance.choice([0, 0, 1, 1, 4, 999])] = inserted
    return bytes(line)


def by_library(line):
    def constant(name):
        if name != "NaN":
            raise ValueError(name)
        return float(name)

    try:
        record = json.loads(line.decode(), parse_constant=constant, parse_int=float)
    except ValueError:
        return None
    return values_in(record) if isinstance(record, dict) else None


def check(name, lines, folder):
    if name == "jsonl":
        for line, found in zip(lines, scanned(lines), strict=True):
            assert found == by_library(line), (line, found)
        InMemory(text=["t"], bins=True, cross=["o,b"]).learn(lines)
    elif name == "csv":
        (folder / "f.csv").write_bytes(b"\n".join([b"a,c,t,label", *SEEDS[name] * 600, *lines]))
        with suppress(Refusal):
            learn(folder / "f.csv", text=["t"])
    else:
        InMemory(LINE_FORMATS[name]()).learn(lines)


def main(records):
    logging.disable()
    gc.set_threshold(200_000)  # as the command does, since compiling is quicker so
    with pytest.raises(IndexError):  # or else the bounds checks are off, and the rest proves little
        Lines()(np.zeros(10, np.uint8), 10, True)
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        for name, seeds in SEEDS.items():
            for _ in range(records // AT_ONCE):
                lines = [mutated(chance, seeds) for _ in range(AT_ONCE)]
                if name == "csv":  # good rows between, or else the flood of rejects would stop the reading
                    lines = [row for line in lines for row in (line, *seeds)]
                check(name, lines, Path(folder))
            print(name, records)


if __name__ == "__main__":
    main(int(sys.argv[1]))
