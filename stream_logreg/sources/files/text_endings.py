"""Whether a last line that has no line end was cut in mid-write. Many sound files end so too."""

import re

from stream_logreg.formats.framing import NONE, Lines
from stream_logreg.sources.files.content import Content

_BLOCK = 4096  # programs write whole multiples of this, until they close the file
_BYTES_COMPARED, _LINES_COMPARED = 1 << 20, 2000
_LEAST_LINES = 100  # a sound line is unlike n others about once in n times, at most
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)


def seems_cut(content: Content, start: int, line: bytes, syntax: Lines) -> bool:
    """The line is at the offset `start`. It is judged by those before it, wherever this run began."""
    content.seek(first := max(start - _BYTES_COMPARED, 0))
    content.read_into(memoryview(before := bytearray(start - first)))
    others = [each for each in bytes(before).splitlines()[1:][-_LINES_COMPARED:] if each.strip()]
    if others and (start + len(line)) % _BLOCK == 0:
        return True
    if len(others) < _LEAST_LINES:
        return False
    if syntax.delimiter == NONE:
        has_too_few = len(line.split()) < min(len(each.split()) for each in others)
        return has_too_few or _is_only_a_start(line.split()[-1], [each.split()[-1] for each in others])
    last, *cells = (each.rpartition(bytes([syntax.delimiter]))[2].strip() for each in (line, *others))
    is_in_quotes = line.count(b'"') % 2 and not any(each.count(b'"') % 2 for each in others)
    return bool(is_in_quotes) or _is_only_a_start(last, cells)


def _is_only_a_start(value: bytes, others: list[bytes]) -> bool:
    """As `chr` is where others have `chrome`, and `3.1` where all have two decimals."""
    own, shapes = _shape(value), set(map(_shape, others))
    return own not in shapes and any(each.startswith(own) for each in shapes)


def _shape(value: bytes) -> bytes:
    """A whole part may have any length, so a sorted column's last number is like the others."""
    return re.sub(rb"(?<![0.])0+", b"0", value.translate(_DIGITS_ALIKE))
