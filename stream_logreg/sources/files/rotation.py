"""A followed log's rotated copies: which were there before we began, and whether one has gone unread."""

import time
from contextlib import closing
from pathlib import Path

import xxhash

from stream_logreg.errors import PassingRefusal, Refusal
from stream_logreg.records.positions import Moves, position_of
from stream_logreg.settings import RunOptions
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.known import KnownFiles
from stream_logreg.sources.files.position import FilePosition, FollowPosition
from stream_logreg.sources.files.rotated_names import is_rotated_copy, rotated_copies
from stream_logreg.sources.files.small import path_of

_HEAD_BYTES = 60_000


class FollowedLog:
    def __init__(self, name: str, encoding: str, known: KnownFiles, positions: Moves, run: RunOptions) -> None:
        self.name, self._encoding, self._known, self._run = name, encoding, known, run
        self._path = Path(name).parent.resolve() / Path(name).name
        key = f"{known.prefix}follow:{self._path}"
        saved = position_of(FollowPosition, positions, key)
        self._position = saved or self._first_position()
        self.start: Moves = {} if saved else {key: self._position}

    def is_earlier(self, content: Content) -> bool:
        head = content.head(1)[0]
        return any(xxhash.xxh3_128_hexdigest(head[:length]) == digest for length, digest in self._position.earlier)

    def unfinished(self) -> dict[str, FilePosition]:
        """The versions of it that were being read while they could still grow."""
        paths = {key: (Path(path_of(place)), place) for key, place in self._known.growing().items()}
        return {
            key: place
            for key, (path, place) in paths.items()
            if path.parent == self._path.parent and (path == self._path or is_rotated_copy(path.name, self._path.name))
        }

    def _first_position(self) -> FollowPosition:
        while True:
            try:
                heads = filter(None, (self._head_of(path) for path in self._earlier_copies()))
                return FollowPosition([(len(head), xxhash.xxh3_128_hexdigest(head)) for head in heads])
            except FileNotFoundError:  # it is being rotated
                time.sleep(0.1)

    def _earlier_copies(self) -> list[str]:
        """Those from before any that the checkpoint knows or, if it knows none, from before this run."""
        copies = rotated_copies(self.name)
        for count, path in enumerate([*copies, *[self.name] * self._path.is_file()]):
            with closing(Content(path, self._encoding)) as content:
                if self._known.recognises(content):
                    return copies[:count]
        statuses = {path: Path(path).stat() for path in copies}
        if places := self._known.at_path(self.name).values():
            saved_at = self._run.checkpoint.stat().st_mtime_ns if isinstance(self._run.checkpoint, Path) else 0
            since = max(place.written_at or saved_at for place in places)
            return [path for path in copies if statuses[path].st_mtime_ns < since]
        earlier = [path for path in copies if statuses[path].st_mtime_ns < self._run.began]
        was_live = earlier == copies and copies and statuses[copies[-1]].st_ctime_ns >= self._run.began
        return earlier[:-1] if was_live else earlier

    def _head_of(self, path: str) -> bytes:
        with closing(Content(path, self._encoding)) as content:
            return content.head(1)[0][:_HEAD_BYTES]


def gone_unread(place: FilePosition) -> Refusal:
    return PassingRefusal(
        f"What was {place.name} is gone, and no rotated copy of it is left. Anything that was written to it after line "
        f"{place.line:,} is lost, and so is any later copy that was deleted.\n"
        "All that is still on disk has been learned. The same command goes on; keep more rotated copies."
    )
