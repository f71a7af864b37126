"""A binary file, which is known by the whole of its content, and in which a position is a row."""

from abc import abstractmethod

from msgspec.structs import replace

from stream_logreg.errors import Refusal
from stream_logreg.formats.format import Chunk
from stream_logreg.sources.files.digests import digests_at, middle_digest
from stream_logreg.sources.files.open_file import OpenFile
from stream_logreg.sources.files.position import DigestKind, FilePosition


class RowFile(OpenFile):
    unit = "row"
    kind: str

    def position_before(self, number: int) -> FilePosition:
        rows = self._row_count()
        return replace(self.cursor.place, offset=min(max(number - 1, 0), rows))

    def count_before(self, position: FilePosition) -> int:
        return position.offset

    @abstractmethod
    def _row_count(self) -> int: ...

    def _check_is_a_file(self) -> None:
        if not (self.content.resumable and self.content.is_as_stored):
            raise Refusal(f"{self.kind} is not read from a pipe or an archive, so {self.content.name} won't do.")

    def _identify(self, is_distinctive: bool) -> None:
        content, cursor = self.content, self.cursor
        if cursor.key and cursor.place.known_length < content.size:
            kind: DigestKind = "whole" if cursor.place.digest_kind == "whole" else "ends"
            length, digest = max(digests_at(content, {0, content.size}, kind).items())
            if length < content.size:  # or else it would be learned with no position
                raise Refusal(f"{content.name} became shorter while it was being read. Run this again.")
            place = cursor.knowing(cursor.place, length, digest)
            middle = middle_digest(content, length) if kind == "ends" else ""
            cursor.place = replace(place, is_distinctive=is_distinctive, digest_kind=kind, middle=middle)

    def _placed(self, chunk: Chunk, is_bulk: bool) -> Chunk:
        """Move the cursor past the chunk's rows, and give the chunk its position."""
        cursor, start = self.cursor, self.cursor.place
        cursor.move(replace(start, offset=start.offset + len(chunk)))
        chunk.position = lambda count: cursor.position(replace(start, offset=start.offset + count))
        return self.marked(chunk, is_bulk, chunk.places - 0.5)
