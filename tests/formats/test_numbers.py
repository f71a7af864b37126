import itertools
import json
import random
import struct
from decimal import Decimal

from tests.formats.cells import scanned


def texts(chance):
    number = struct.unpack("d", struct.pack("Q", chance.randrange(0x7FE << 52)))[0]
    yield repr(number)
    yield repr(-chance.random() * 10 ** chance.randint(-8, 8))
    yield f"{chance.randrange(10 ** chance.randint(1, 25))}e{chance.randint(-345, 310)}"
    yield f"{chance.randrange(10 ** chance.randint(1, 12))}.{chance.randrange(10**12):0{chance.randint(1, 20)}}"
    yield f"{chance.uniform(-1, 1) * 10 ** chance.randint(-6, 18):.{chance.randint(0, 20)}f}"
    # Exactly halfway between two floats, and a hair to either side.
    half = Decimal(chance.randrange(2**52, 2**53)) + Decimal("0.5")
    yield from (str(half), f"{half}{'0' * chance.randint(0, 900)}1", str(half - Decimal("0.001")))


def test_numbers_are_the_nearest_float():
    chance = random.Random(0)
    cases = ["0", "-0.0", "5e-324", "1.7976931348623157e308", "1E+2", "0e999999999999999999999", "9007199254740993"]
    cases += [text for _ in range(10_000) for text in texts(chance)]
    found = scanned([b'{"x":%s}' % text.encode() for text in cases])
    assert [text for text, pairs in zip(cases, found, strict=True) if repr(pairs[0][1]) != repr(float(text))] == []


def test_short_numbers_beside_others_are_read_as_json_reads_them():
    """They are read four at a time, so each is tried in every place of a four."""
    chance = random.Random(1)
    cases = ["".join(each) for size in range(1, 6) for each in itertools.product("-.07e", repeat=size)]
    cases += ["".join(chance.choices("0123456789" * 3 + "-./: ", k=chance.randint(5, 9))) for _ in range(10_000)]
    lines = []
    for number, text in enumerate(cases):
        values = ["-1.5", "0", "12345678", "0.25"]
        values[number % 4] = text
        lines.append('{"a":%s,"b":%s,"c":%s,"d":%s}' % tuple(values))  # noqa: UP031
    for line, found in zip(lines, scanned([line.encode() for line in lines]), strict=True):
        try:
            expected = json.loads(line, parse_int=float)
        except ValueError:
            assert not isinstance(found, list), line
        else:
            assert repr(dict(found)) == repr(expected), line
