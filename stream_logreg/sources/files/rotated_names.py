"""The names that rotation gives to a log's copies."""

import re
from pathlib import Path

from stream_logreg.formats.choice import ARCHIVE_SUFFIX

# What rotation adds to a name: as in `app.log.1` and `app.log-20260101`, or `app.1.log` and `app-2026-01-01.log`.
_AFTER, _WITHIN = r"(?:[-._]\d[-._T\d]*|\.old)", r"(?:\.\d+|[-._]\d{4}-?\d\d-?\d\d[-._T\d]*)"


def rotated_copies(source: str) -> list[str]:
    """Oldest first."""
    path = Path(source)
    copies = [file for file in path.parent.iterdir() if is_rotated_copy(file.name, path.name) and file.is_file()]
    return [str(file) for file in sorted(copies, key=lambda file: file.stat().st_mtime_ns)]


def is_rotated_copy(name: str, live: str) -> bool:
    stem, suffix = map(re.escape, (Path(live).stem, Path(live).suffix))
    return bool(re.fullmatch(f"{stem}({suffix}{_AFTER}|{_WITHIN}{suffix})", ARCHIVE_SUFFIX.sub("", name)))


def live_name(path: str) -> str:
    """What a file was called before it was rotated and compressed, if it was."""
    return re.sub(rf"{_AFTER}$|{_WITHIN}(?=\.\w+$)", "", ARCHIVE_SUFFIX.sub("", path), count=1)
