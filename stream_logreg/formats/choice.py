"""Which format a file or a topic is in."""

import re
from pathlib import PurePath

from stream_logreg.errors import Refusal
from stream_logreg.formats.format import TextFormat
from stream_logreg.formats.json.messages import JsonMessages
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.formats.sparse_text import Libsvm, VowpalWabbit
from stream_logreg.formats.tables.layout import find_layout, not_utf8
from stream_logreg.formats.tables.marks import find_marks
from stream_logreg.formats.tables.scanner import DelimitedText
from stream_logreg.settings import Settings

# The formats in which each line is a record that stands alone, as it can in a message or a request.
LINE_FORMATS: dict[str, type[TextFormat]] = {"jsonl": JsonLines, "libsvm": Libsvm, "vw": VowpalWabbit}

JSON_ITEMS = "json"
PARQUET_MAGIC, AVRO_MAGIC = b"PAR1", b"Obj\x01"

ARCHIVE_SUFFIX = re.compile(r"\.(gz|zst|bz2|xz|zip)$")

_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".vw": "vw"}
_BY_SUFFIX |= {".libsvm": "libsvm", ".svm": "libsvm", ".svmlight": "libsvm"}
_LOOKS = {
    "jsonl": re.compile(rb'\s*\{\s*["}]'),
    "libsvm": re.compile(rb"\s*([-+]?[\d.]+[ \t]+)?(\w+:[-+.\w]+[ \t]+)*\d+:[-+.\w]+\s*(#|$)"),
    "vw": re.compile(
        rb"\s*(([-+]?[\d.][-+.\deE]*[ \t]+){1,3}[^\s|]*\s*|'[^\s|]*\s*|[^\s|,;]*)"  # the label's numbers, and the tag
        rb"(\|[^\s|]*\s*)*\|[^\s|]*\s+[^\s|]"
    ),
}


def message_format(chosen: str | None) -> TextFormat:
    """Messages are JSON, unless a sparse format was asked for. A table's format can only have meant earlier files."""
    return LINE_FORMATS[chosen]() if chosen in ("vw", "libsvm") else JsonMessages()


def table_format(head: bytes, final: bool, settings: Settings, origin: str) -> TextFormat | None:
    """`final` says that `head` is the whole file. None if it has no rows yet."""
    layout = find_layout(head, final, not settings.no_header, settings.label, origin)
    if layout is None:
        return None
    table = DelimitedText(layout, head, final, settings.no_header, origin)
    table.marks = find_marks(table, layout.lines.delimiter, settings.decimal)
    return table if table.sample or final else None


def detect_format(head: bytes, name: str, chosen: str | None) -> str:
    """The format that was chosen, or else the one that the leading lines or the file's name suggest."""
    if head.startswith(PARQUET_MAGIC) or chosen == "parquet":
        return "parquet"
    if head.startswith(AVRO_MAGIC) or chosen == "avro":
        return "avro"
    if head.startswith(b"PK\x03\x04"):
        raise Refusal(f"{name} is a zip file in a pipe or in another archive, which is not read. Unzip it first.")
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or head[:200].count(0) > 3:
        raise not_utf8(name)
    by_suffix = _BY_SUFFIX.get(PurePath(ARCHIVE_SUFFIX.sub("", name.lower())).suffix)
    found = chosen or _by_content(head, by_suffix) or by_suffix or "csv"
    if found in ("jsonl", "csv") and is_json_items(head):
        return JSON_ITEMS
    return "csv" if found == "tsv" else found


def is_json_items(head: bytes) -> bool:
    """A JSON array, or indented objects."""
    return bool(re.match(rb'\s*\[\s*(\{|\]\s*$|$)|\s*\{[ \t]*\r?\n\s*"', head))


def _by_content(head: bytes, by_suffix: str | None) -> str | None:
    lines = [line[:4096] for line in head[: 1 << 20].split(b"\n", 20)[:20] if line.strip() and line[:1] != b"#"]
    lines = [line.rsplit(b" ", 1)[0] if len(line) == 4096 else line for line in lines]
    for name, look in _LOOKS.items():
        # Only JSON is plain enough to overrule the file's name.
        if (name == "jsonl" or not by_suffix) and sum(bool(look.match(line)) for line in lines) * 2 >= len(lines) > 0:
            return None if name == "vw" and _is_pipe_table(lines) else name
    return None


def _is_pipe_table(lines: list[bytes]) -> bool:
    """A header such as `age | city | label`, where Vowpal Wabbit has a label or nothing."""
    is_header = re.match(rb"\s*[^\W\d]", lines[0]) and not re.search(rb"\S:[-+]?\.?\d", lines[0])
    return bool(is_header) and len({line.count(b"|") for line in lines}) == 1
