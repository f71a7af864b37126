"""Write the character tables that features are made with, for the characters of Unicode 14.

Features' keys depend on these tables, so they are part of the checkpoint format. Python knows later characters too,
so the file also holds the ranges that Unicode 14 had assigned. Run: python -m scripts.unicode_tables
"""

import unicodedata
from bisect import bisect

import numpy as np

from stream_logreg.features import unicode as tables

HANGUL = range(0xAC00, 0xD7A4)
HANGUL_ENDINGS = [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]
INVISIBLE = "\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}\N{WORD JOINER}\N{ZERO WIDTH NO-BREAK SPACE}"
IDEOGRAPHS = range(0x20000, 0x323B0)  # assigned or not

with np.load(tables.TABLES_FILE) as saved:
    ASSIGNED = saved["assigned"].tolist()  # the start and the end of each range


def is_assigned(character: str) -> bool:
    return bisect(ASSIGNED, ord(character)) % 2 == 1


def expansion(character: str) -> str:
    """Without case, and decomposed."""
    if character in INVISIBLE or unicodedata.category(character) == "Zs":
        return "" if character in INVISIBLE else " "
    if ord(character) in HANGUL:
        return character
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", character).casefold())


def composed_pairs() -> list[list[int]]:
    pairs = []
    for point in range(tables.TABLED):
        parts = unicodedata.decomposition(chr(point)).split() if is_assigned(chr(point)) and point not in HANGUL else []
        if len(parts) == 2 and not parts[0].startswith("<") and unicodedata.is_normalized("NFC", chr(point)):
            pairs.append([int(parts[0], 16), int(parts[1], 16), point])
    return sorted(pairs)


def build() -> dict[str, np.ndarray]:
    pairs, entries, expansions = composed_pairs(), [], []
    endings = {*(pair[1] for pair in pairs), *HANGUL_ENDINGS}
    for point in range(tables.TABLED):
        character = chr(point)
        if not is_assigned(character):
            entries.append(point | tables.IN_WORDS * (point in IDEOGRAPHS))
            continue
        lower, parts, order = character.lower()[0], expansion(character), unicodedata.combining(character)
        if parts != lower:
            expansions.append([point, *map(ord, parts), *[0] * (tables.LONGEST_EXPANSION - len(parts))])
        flags = tables.IN_WORDS * (character.isalnum() or character == "_" or point in IDEOGRAPHS)
        flags |= tables.MARK * unicodedata.category(character).startswith("M")
        flags |= tables.INTRICATE * bool(order or point in endings or unicodedata.normalize("NFC", parts) != lower)
        entries.append(ord(lower) | flags | order << tables.ORDER_SHIFT)
    offsets = np.array(entries, np.uint32) - np.arange(tables.TABLED, dtype=np.uint32)
    runs = np.flatnonzero(np.diff(offsets, prepend=-1))
    arrays = {"runs": runs, "offsets": offsets[runs], "expansions": expansions, "pairs": pairs, "assigned": ASSIGNED}
    return {name: np.array(array, np.uint32) for name, array in arrays.items()}


if __name__ == "__main__":
    np.savez_compressed(tables.TABLES_FILE, **build())
