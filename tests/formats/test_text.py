import random
import re

from tests.formats.cells import scanned
from tests.memory import InMemory

EDGES = [0x41, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF1]
EDGES += [0xF4, 0xF5, 0xFF]


def decoded(text):
    try:
        return text.decode()
    except UnicodeDecodeError:
        return None


def test_utf8_is_checked_as_python_checks_it_wherever_a_block_ends():
    chance = random.Random(0)
    texts = [
        b"a" * chance.randrange(70)
        + bytes(chance.choices(EDGES, k=1) + chance.choices(EDGES[:9], k=chance.randrange(4)))
        + chance.choice([b"", b"z", "é".encode()])
        for _ in range(40_000)
    ]
    found = [pairs and pairs[0][1] for pairs in scanned([b'{"t":"%s"}' % text for text in texts])]
    assert found == list(map(decoded, texts))
    assert sum(bool(text and not text.isascii()) for text in found) > 1000


def test_words_are_those_that_a_regular_expression_finds():
    chance = random.Random(0)
    alphabets = ["abz", "abZ09_", "éüñçÉ", "абяЖ", "日本語한국", "ひらが", "ไทย", "\U00020000\U0001f600߿ࠀ"]
    gaps = [" ", " ", ", ", "\n", "\N{EM DASH}", "。", '"', ""]

    def word():
        return "".join(chance.choices("".join(chance.choices(alphabets, k=2)), k=chance.choice([1, 2, 5, 9, 16, 40])))

    texts = ["".join(word() + chance.choice(gaps) for _ in range(chance.randint(1, 8))) for _ in range(5000)]
    found = InMemory(text=["t"], plain=True).features([{"t": text, "label": 1} for text in texts])
    assert [set(names) for names in found] == [
        {f"t~{word}" for word in re.findall(r"\w+", text.lower())} for text in texts
    ]
