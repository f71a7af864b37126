"""Text in SQL: users' text as literals, and letter case and words in a way that depends on no database's locale."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import groupby

from stream_logreg.errors import Refusal
from stream_logreg.export.standalone import INVISIBLE, character_class

_LAST_CHARACTER, _MOST_REPLACEMENTS = 0x323AF, 300
_HANGUL = range(0xAC00, 0xD7A4)


def literal(text: str) -> str:
    """Some databases take a backslash for an escape, so neither it nor a control character is written out."""
    parts = re.split(r"([\\\x00-\x1f\x7f-\x9f])", text)
    quoted = [f"chr({ord(part)})" if at % 2 else "'" + part.replace("'", "''") + "'" for at, part in enumerate(parts)]
    return " || ".join(quoted)


def identifier(name: str) -> str:
    if not name.isprintable() or "\\" in name:
        raise Refusal(f"SQL can't safely name the column {name[:60]!r}. Export --to python, or --ignore the field.")
    return '"' + name.replace('"', '""') + '"'


def decomposed(text: str) -> str:
    """A folded text as `folding` gives it."""
    return (
        text if text.isascii() else "".join(c if ord(c) in _HANGUL else unicodedata.normalize("NFD", c) for c in text)
    )


def folding(column: str, known: Iterable[str]) -> str:
    """An expression that folds a text far enough to tell whether it is one of these decomposed ones."""
    vocabulary = "\n".join(known)
    letters = {*vocabulary, " "}
    needed = {old: new for old, new in _folds().items() if set(new) <= letters and (len(new) < 2 or new in vocabulary)}
    longer = [(old, new) for old, new in needed.items() if len(new) > 1]
    if len(longer) > _MOST_REPLACEMENTS:
        raise Refusal("SQL can't fold the accents of so many different letters. Export --to python.")
    single = sorted((pair for pair in needed.items() if len(pair[1]) < 2), key=lambda pair: not pair[1])
    expression = f"translate({column}, {', '.join(literal(''.join(side)) for side in zip(*single, strict=True))})"
    for old, new in longer:
        expression = f"replace({expression}, {literal(old)}, {literal(new)})"
    return expression


@cache
def characters(classes: str) -> str:
    """The inside of a pattern's brackets, for these of `character_class`."""
    runs = [
        list(run) for is_in, run in groupby(range(48, _LAST_CHARACTER + 1), lambda p: _classes()[p] in classes) if is_in
    ]
    return "".join(chr(run[0]) + f"-{chr(run[-1])}" * (len(run) > 1) for run in runs)


@cache
def _classes() -> str:
    return "".join(character_class(chr(point)) for point in range(_LAST_CHARACTER + 1))


@cache
def _folds() -> dict[str, str]:
    folds = dict.fromkeys(INVISIBLE, "")
    for character in (chr(point) for point in range(_LAST_CHARACTER) if point not in _HANGUL):
        new = " " if unicodedata.category(character) == "Zs" else decomposed(decomposed(character).casefold())
        if new != character:
            folds[character] = new
    return folds
