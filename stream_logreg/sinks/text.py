"""Names, ids and values are users' text, and must stay text in a terminal or a spreadsheet."""

import re

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
# A handle, a telephone number or base64. With no bracket, bar, quote or `!`, it can call and fetch nothing.
_TOKEN = re.compile(r"[-+@](?=.*[A-Za-z_])[\w.-]+|\+\d[\d -]{4,}\d|[-+](?=.*[A-Za-z])[\w+/-]{10,}={0,2}", re.ASCII)


def printable(text: str) -> str:
    """With control characters written out, as in `\\x1b`."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def csv_cell(text: str) -> str:
    """What a spreadsheet would take for a formula gets an apostrophe."""
    if text.isalnum():
        return text
    if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text):
        text = "'" + text
    text = printable(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def id_cell(text: str) -> str:
    """An id is for joining on, so it is changed only if it could do harm."""
    return text if _TOKEN.fullmatch(text) else csv_cell(text)
