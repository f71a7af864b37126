"""Which files a command line means."""

import re
from pathlib import Path

from stream_logreg.errors import Refusal
from stream_logreg.settings import URL
from stream_logreg.sources.files.content import STDIN

# In a folder: hidden files, markers such as _SUCCESS, notes, files still being written, and checkpoints.
_NOT_DATA = re.compile(r"^[._]|^(readme|licen[cs]e)\b|\.(md|crc|tmp|part|lock)$|\.ckpt(\.|$)", re.IGNORECASE)
_TOPIC_WITHOUT_SCHEME = re.compile(r"[\w.-]+:\d+/[\w.-]+")


def data_files(sources: list[str], checkpoint: Path | None, allow_none: bool = False) -> list[str]:
    paths = [path for source in sources for path in list_files(source, checkpoint)]
    if not paths and not allow_none:
        raise Refusal(f"There are no data files in {sources[0]}.")
    return paths


def list_files(source: str, checkpoint: Path | None) -> list[str]:
    """A file itself, or a folder's data files at any depth, in the order that a person would sort their names."""
    path = Path(source)
    if source != STDIN and not path.exists():
        if url := URL.match(source):
            raise Refusal(
                f"{url[1]}:// is not a source that is read. Name a file, a folder or kafka://host:port/topic."
            )
        topic = f" For a topic, write kafka://{source}." if _TOPIC_WITHOUT_SCHEME.fullmatch(source) else ""
        raise Refusal(f"There is no file or folder {source}.{topic}")
    if not path.is_dir() or source == STDIN:
        return [source]
    files = [file for file in path.rglob("*") if _is_data(file, file.relative_to(path).parts, checkpoint)]
    return sorted(map(str, files), key=_natural_order)


def rotated_copies(source: str, checkpoint: Path | None) -> list[str]:
    """Such as `app.log.1` and `app.log-20260101.gz` for `app.log`, oldest first."""
    path = Path(source)
    pattern = re.compile(re.escape(path.name) + r"[-._][\d_T-]+(\.gz|\.zst)?|" + re.escape(path.name) + r"\.old")
    copies = [file for file in path.parent.iterdir() if pattern.fullmatch(file.name) and _is_data(file, (), checkpoint)]
    return [str(file) for file in sorted(copies, key=lambda file: file.stat().st_mtime_ns)]


def _is_data(file: Path, parts: tuple[str, ...], checkpoint: Path | None) -> bool:
    is_ours = checkpoint is not None and f"{file.resolve()}.".startswith(f"{checkpoint.resolve()}.")
    return file.is_file() and not is_ours and not any(map(_NOT_DATA.search, parts))


def _natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
