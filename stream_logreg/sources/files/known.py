"""How far each file has been learned. A file is known by its content, so a new name or compression changes nothing."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import xxhash
from msgspec.structs import replace

from stream_logreg.errors import Refusal
from stream_logreg.formats.choice import AVRO_MAGIC, is_json_items
from stream_logreg.records.positions import Moves, position_of, positions_of
from stream_logreg.sources.files.content import Content, File
from stream_logreg.sources.files.digests import Digest, digests_at, is_edited
from stream_logreg.sources.files.partitions import are_apart
from stream_logreg.sources.files.position import FILE, SHUFFLE, DigestKind, FilePosition, ShufflePosition
from stream_logreg.sources.files.small import SmallFiles, is_distinctive, is_gone, path_of
from stream_logreg.stores.objects import is_object

log = logging.getLogger("stream_logreg")

# Files that start with the same 8 lines and kilobyte are taken to be versions of one file.
OPENING_LINES = 8
_OPENING = re.compile(rb"(?s).{1024}.*?\n")
_LONGEST_OPENING = 1 << 20

Match = tuple[str, FilePosition, Callable[[int], Digest]]  # a known file's key and place, and its digest at an offset


class FileCursor:
    """A place that moves, and the running digest of what it has passed."""

    def __init__(self, known: KnownFiles, key: str, place: FilePosition, head: bytes, digest: Digest) -> None:
        self.key, self.place, self.digest = key, place, digest
        self.is_new = not place.known
        self.was_called: str | None = None  # if it was learned under another name
        self.has_news = False  # its place has changed, but no chunk says so
        self._known, self.head = known, head

    @classmethod
    def untracked(cls, content: Content) -> FileCursor:
        """For content that has no position to keep."""
        return cls(KnownFiles({}), "", FilePosition(content.name), b"", Digest())

    @classmethod
    def for_another(cls, content: Content, place: FilePosition, is_new: bool) -> FileCursor:
        """For a process that is to say how far it got. Text must be at its start, or be given its digest so far."""
        cursor = cls(KnownFiles({}), "another's", place, content.head(OPENING_LINES)[0], Digest(place.digest_kind))
        cursor.is_new = is_new
        return cursor

    def after(self, start: FilePosition, digest: Digest, length: int, lines: int) -> FilePosition:
        """The place that many bytes and lines on from `start`, given the digest of all before it."""
        moved = replace(start, offset=start.offset + length, line=start.line + lines, retry_from=None)
        return self.knowing(moved, moved.offset, digest)

    def knowing(self, place: FilePosition, length: int, digest: Digest) -> FilePosition:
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

    @property
    def is_awaited(self) -> bool:
        """Whether other processes are yet to say how far it goes."""
        return self.key in self._known.awaited

    def await_others(self, is_awaited: bool) -> None:
        if is_awaited:  # any number of Avro files may open with one long schema
            opening = self.head if self.head.startswith(AVRO_MAGIC) else self.head[: _opening_length(self.head)]
            self._known.awaited[self.key] = self.place.name, opening
        else:
            del self._known.awaited[self.key]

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
        self.awaited: dict[str, tuple[str, bytes]] = {}  # the names and openings of those that others are reading
        self._objects: dict[str, str] = {}  # the latest key at each URL
        # A shuffle knows its files by their digests, so they must be of the kind that it began with.
        shuffle = position_of(ShufflePosition, positions, SHUFFLE)
        self._digest_kind: DigestKind = "whole" if shuffle and shuffle.ranks_every_line else "blocks"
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
            if place.etag:
                self._objects[place.path] = key
            if place.is_distinctive:
                self._by_opening[place.opening_length][place.opening].add(key)

    def has_finished(self, file: File, pass_number: int) -> bool:
        """Whether it is an object that need not even be opened."""
        place = None if isinstance(file, str) else self._place_of(file.url, file.etag)
        return bool(place and (place.pass_number, place.is_finished) >= (pass_number, True))

    def may_be_awaited(self, content: Content) -> bool:
        """Whether it may be a version of a file that other processes are yet to settle."""
        if not self.awaited:
            return False
        head = content.head(OPENING_LINES)[0]
        return any(head.startswith(each) and not are_apart(name, content.name) for name, each in self.awaited.values())

    def recognises(self, content: Content) -> bool:
        return bool(self.starting_like(content))

    def at_path(self, name: str) -> dict[str, FilePosition]:
        path = name if is_object(name) else os.path.realpath(name)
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

        Unless `strict`, a part match is a new file, and a last line may have grown.
        """
        if not content.resumable:
            return FileCursor.untracked(content)
        head = content.head(OPENING_LINES)[0]
        if found := self._same_object(content) or _matching(content, candidates := self.starting_like(content)):
            key, place, digest_at = found
            if place.pass_number > pass_number and not last_pass:
                return None
            resumed = _resumed(content, head, place, pass_number, strict)
            cursor = FileCursor(self, key, resumed, head, digest_at(resumed.offset))
            _note_whereabouts(cursor, content, place)
            return cursor
        for place in candidates.values() if strict else ():
            # Files of a few kinds of record may start alike by chance, and Avro's start with their schema.
            lines = set() if head.startswith(AVRO_MAGIC) else set(head[: place.opening_length].splitlines())
            if path_of(place) == content.path or len(lines) >= OPENING_LINES:
                raise _partial(content, place)
        if strict and content.path in self._objects:
            log.warning("%s has been replaced since it was learned. It is learned again, as a new file.", content.name)
        self._last_number += 1
        place = replace(beginning_of(content, self._digest_kind), pass_number=pass_number)
        return FileCursor(self, f"{self.prefix}{self._last_number}", place, head, Digest(self._digest_kind))

    def starting_like(self, content: Content) -> dict[str, FilePosition]:
        head, keys = content.head(OPENING_LINES)[0], list(self._small.that_may_be(content))
        for length, by_digest in self._by_opening.items():
            keys += sorted(by_digest.get(xxhash.xxh3_128_hexdigest(head[:length]), ())) if length <= len(head) else []
        places = {key: self._places[key] for key in keys if not are_apart(self._places[key].name, content.name)}
        return {key: p for key, p in places.items() if p.opening == xxhash.xxh3_128_hexdigest(head[: p.opening_length])}

    def _same_object(self, content: Content) -> Match | None:
        """An object that still has its ETag needs no checking."""
        place = self._place_of(content.path, content.etag)
        if not place or place.digest_kind == "whole":
            return None
        resumed = partial(Digest.resumed, content, place.known, place.known_length)
        return self._objects[content.path], place, resumed if place.digest_kind == "blocks" else lambda _: Digest()

    def _place_of(self, url: str, etag: str) -> FilePosition | None:
        place = self._places.get(self._objects.get(url, ""))
        return place if place and (place.path, place.etag) == (url, etag) else None


def beginning_of(content: Content, digest_kind: DigestKind = "blocks") -> FilePosition:
    return FilePosition(
        content.name, digest_kind=digest_kind, path=content.path, written_at=content.written_at, etag=content.etag
    )


def _matching(content: Content, candidates: dict[str, FilePosition]) -> Match | None:
    """The longest of them that the content starts with."""

    @cache
    def digests(kind: DigestKind) -> dict[int, Digest]:
        places = [place for place in candidates.values() if place.digest_kind == kind]
        offsets = [mark for place in places for mark in (place.offset, place.retry_from or 0) if kind != "ends"]
        return digests_at(content, {0, *offsets, *(place.known_length for place in places)}, kind)

    for key, place in sorted(candidates.items(), key=lambda item: -item[1].known_length):
        found = digests(place.digest_kind)
        is_alike = place.known_length in found and found[place.known_length].hexdigest() == place.known
        if is_alike and not (place.digest_kind == "ends" and is_edited(content, place)):
            return key, place, defaultdict(Digest, found).__getitem__
    return None


def _resumed(content: Content, head: bytes, place: FilePosition, pass_number: int, strict: bool) -> FilePosition:
    if place.pass_number < pass_number:
        place = replace(place, offset=0, line=0, pass_number=pass_number, retry_from=None, is_finished=False)
    may_have_grown = not content.etag or place.etag != content.etag
    may_be_in_a_line = may_have_grown and place.offset == place.known_length and place.line and not is_json_items(head)
    if may_be_in_a_line and _line_goes_on(content, place.offset):
        if place.retry_from is not None:
            place = replace(place, offset=place.retry_from)
        elif strict:
            raise _grown_line(content, place.line + 1)
    return replace(place, name=content.name)


def _note_whereabouts(cursor: FileCursor, content: Content, before: FilePosition) -> None:
    cursor.was_called = before.name if path_of(before) != content.path else None
    is_a_copy = cursor.was_called and before.is_distinctive and not (content.etag or is_gone(before))
    if not is_a_copy:
        is_finished = cursor.place.is_finished and before.etag == content.etag
        cursor.note(path=content.path, written_at=content.written_at, etag=content.etag, is_finished=is_finished)
        cursor.has_news &= not before.is_distinctive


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


def _grown_line(content: Content, line: int) -> Refusal:
    return Refusal(
        f"Line {line:,} of {content.name} had no line end when it was learned, and has grown since: it was cut short.\n"
        f"`stream-logreg seek CHECKPOINT {content.name} --to {line + 1}` goes on after it, and `--to {line}` learns it "
        "again, whole."
    )


def _partial(content: Content, place: FilePosition) -> Refusal:
    return Refusal(
        f"{content.name} starts like {place.name}, which was learned, but matches it only in part.\n"
        f"`stream-logreg seek CHECKPOINT {content.name} --to WHERE` says where to go on: earliest, latest or a line."
    )
