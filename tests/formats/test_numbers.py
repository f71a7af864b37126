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
