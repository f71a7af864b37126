"""How far each file has been learned. A file is known by its content, so a new name or compression changes nothing."""

import os
import re
from collections import defaultdict
from typing import Any

import xxhash
from msgspec.structs import replace

from stream_logreg.errors import Refusal
from stream_logreg.formats.choice import AVRO_MAGIC, is_json_items
from stream_logreg.records.positions import Moves, positions_of
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.position import FILE, FilePosition
from stream_logreg.sources.files.small import SmallFiles, is_distinctive, is_gone, path_of

# Files that start with the same 8 lines and kilobyte are taken to be versions of one file.
OPENING_LINES = 8
_OPENING = re.compile(rb"(?s).{1024}.*?\n")
_LONGEST_OPENING = 1 << 20


class FileCursor:
    """A place that moves, and the running digest of what it has passed."""

    def __init__(
        self, known: "KnownFiles", key: str, place: FilePosition, head: bytes, digest: xxhash.xxh3_128
    ) -> None:
        self.key, self.place, self.digest = key, place, digest
        self.is_new = not place.known
        self.was_called: str | None = None  # if it was learned under another name
        self.has_news = False  # its place has changed, but no chunk says so
        self._known, self.head = known, head

    @classmethod
    def untracked(cls, content: Content) -> "FileCursor":
        """For content that has no position to keep."""
        return cls(KnownFiles({}), "", FilePosition(content.name), b"", xxhash.xxh3_128())

    def after(self, start: FilePosition, digest: xxhash.xxh3_128, length: int, lines: int) -> FilePosition:
        """The place that many bytes and lines on from `start`, given the digest of all before it."""
        moved = replace(start, offset=start.offset + length, line=start.line + lines, retry_from=None)
        return self.knowing(moved, moved.offset, digest)

    def knowing(self, place: FilePosition, length: int, digest: xxhash.xxh3_128) -> FilePosition:
        if length <= place.known_length:
            return place
        if place.known_length < _LONGEST_OPENING:
            opening = self.head[: min(length, _opening_length(self.head))]
            place = replace(place, opening_length=len(opening), opening=xxhash.xxh3_128_hexdigest(opening))
            place = replace(place, is_distinctive=is_distinctive(self.head[:length]))
        return replace(place, known_length=length, known=digest.hexdigest())

    def move(self, place: FilePosition) -> None:
        self.place, self.has_news = place, False
        self._known.record(self.key, place)

    def note(self, **facts: Any) -> None:
        """About the file, with no move."""
        if (place := replace(self.place, **facts)) != self.place:
            self.move(place)
            self.has_news = bool(self.key and place.known)

    def position(self, place: FilePosition) -> Moves:
        return {self.key: place} if self.key and place.known else {}


class KnownFiles:
    """It runs ahead of the checkpoint, so a file that is named twice in one run is read once."""

    def __init__(self, positions: Moves, prefix: str = FILE) -> None:
        self.prefix, self._small = prefix, SmallFiles()
        self._places: dict[str, FilePosition] = {}
        self._by_opening: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for key, place in positions_of(FilePosition, positions).items():
            if key.startswith(prefix):
                self.record(key, place)
        self._last_number = max((int(key.removeprefix(prefix)) for key in self._places), default=0)

    def __len__(self) -> int:
        return len(self._places)

    def record(self, key: str, place: FilePosition) -> None:
        if key and place.known:
            self._places[key] = place
            self._small.record(key, place)
            if place.is_distinctive:
                self._by_opening[place.opening_length][place.opening].add(key)

    def recognises(self, content: Content) -> bool:
        return bool(self.starting_like(content))

    def at_path(self, name: str) -> dict[str, FilePosition]:
        path = os.path.realpath(name)
        return {key: place for key, place in self._places.items() if path_of(place) == path}

    def growing(self) -> dict[str, FilePosition]:
        return {key: place for key, place in self._places.items() if place.is_growing}

    def is_at(self, cursor: FileCursor) -> bool:
        """False once another cursor has moved the same file's place."""
        return self._places.get(cursor.key, cursor.place).offset == cursor.place.offset

    def open(
        self, content: Content, pass_number: int = 0, last_pass: bool = False, strict: bool = True
    ) -> FileCursor | None:
        """Where to go on in a file, or None if it is past this pass, unless that is the `last_pass`.

        Unless `strict`, a part match is a new file.
        """
        if not content.resumable:
            return FileCursor.untracked(content)
        head = content.head(OPENING_LINES)[0]
        candidates = self.starting_like(content)
        marks = {mark for p in candidates.values() for mark in (p.known_length, p.offset, p.retry_from or 0)}
        digests = digests_at(content, marks | {0})
        for key, place in sorted(candidates.items(), key=lambda item: -item[1].known_length):
            if place.known_length in digests and digests[place.known_length].hexdigest() == place.known:
                if place.pass_number > pass_number and not last_pass:
                    return None
                resumed = _resumed(content, head, place, pass_number)
                cursor = FileCursor(self, key, resumed, head, digests.get(resumed.offset, digests[0]))
                _note_whereabouts(cursor, content, place)
                return cursor
        for place in candidates.values() if strict else ():
            # Files of a few kinds of record may start alike by chance, and Avro's start with their schema.
            lines = set() if head.startswith(AVRO_MAGIC) else set(head[: place.opening_length].splitlines())
            if path_of(place) == content.path or len(lines) >= OPENING_LINES:
                raise _partial(content, place)
        self._last_number += 1
        place = FilePosition(content.name, pass_number=pass_number, path=content.path, written_at=content.written_at)
        return FileCursor(self, f"{self.prefix}{self._last_number}", place, head, digests[0])

    def starting_like(self, content: Content) -> dict[str, FilePosition]:
        head, keys = content.head(OPENING_LINES)[0], list(self._small.that_may_be(content))
        for length, by_digest in self._by_opening.items():
            keys += sorted(by_digest.get(xxhash.xxh3_128_hexdigest(head[:length]), ())) if length <= len(head) else []
        places = {key: self._places[key] for key in keys}
        return {key: p for key, p in places.items() if p.opening == xxhash.xxh3_128_hexdigest(head[: p.opening_length])}


def _resumed(content: Content, head: bytes, place: FilePosition, pass_number: int) -> FilePosition:
    if place.pass_number < pass_number:
        return replace(place, name=content.name, offset=0, line=0, pass_number=pass_number, retry_from=None)
    may_be_in_a_line = place.offset == place.known_length and place.line and not is_json_items(head)
    if may_be_in_a_line and _line_goes_on(content, place.offset):
        if place.retry_from is None:
            raise _partial(content, place)
        place = replace(place, offset=place.retry_from)
    return replace(place, name=content.name)


def _note_whereabouts(cursor: FileCursor, content: Content, before: FilePosition) -> None:
    cursor.was_called = before.name if path_of(before) != content.path else None
    if not (cursor.was_called and before.is_distinctive) or is_gone(before):  # or else it is only a copy
        cursor.note(path=content.path, written_at=content.written_at)
        cursor.has_news &= not before.is_distinctive


def digests_at(content: Content, lengths: set[int]) -> dict[int, xxhash.xxh3_128]:
    """The digest of the content's first bytes, for each of these lengths that it reaches."""
    content.seek(0)
    block = memoryview(bytearray(min(max(lengths), 1 << 20)))
    digest, done, digests = xxhash.xxh3_128(), 0, {}
    for length in sorted(lengths):
        while done < length and (count := content.read_into(block[: length - done])):
            digest.update(block[:count])
            done += count
        if done == length:
            digests[length] = digest.copy()
    return digests


def _line_goes_on(content: Content, offset: int) -> bool:
    """Whether the file ended in the middle of a line that has since grown."""
    around = bytearray(b"\n\n")
    content.seek(offset - 1)
    content.read_into(memoryview(around))
    return not set(around) & set(b"\r\n")


def _opening_length(head: bytes) -> int:
    head = head[:_LONGEST_OPENING]
    lines = len(head) - len(head.split(b"\n", OPENING_LINES)[-1]) if head.count(b"\n") >= OPENING_LINES else len(head)
    kilobyte = _OPENING.match(head)
    return max(lines, kilobyte.end() if kilobyte else len(head))


def _partial(content: Content, place: FilePosition) -> Refusal:
    return Refusal(
        f"{content.name} starts like {place.name}, which was learned, but matches it only in part.\n"
        f"`stream-logreg seek CHECKPOINT {content.name} --to WHERE` says where to go on: earliest, latest or a line."
    )
