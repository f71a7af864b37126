"""`--follow` on an object store: each object that appears under a prefix, or changes."""

import time
from collections.abc import Generator, Iterator
from contextlib import suppress

from msgspec.structs import replace

from stream_logreg.errors import describe
from stream_logreg.formats.format import Chunk
from stream_logreg.records.positions import Moves
from stream_logreg.settings import Settings
from stream_logreg.sources.files.known import KnownFiles
from stream_logreg.sources.files.listing import IDLE_SHARE
from stream_logreg.sources.files.open_file import bare_chunk
from stream_logreg.sources.files.partitions import LabelPartitions, Order
from stream_logreg.sources.files.paths import list_objects
from stream_logreg.sources.files.skipped import SkippedFiles
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.files.table_logs import refuse_tables_around
from stream_logreg.sources.source import ALL_OF_IT, Health, Needs, Source
from stream_logreg.stores.objects import Location, ObjectPath, Version
from stream_logreg.stores.reader import Changed

_LEAST_PAUSE, _TICK = 1.0, 0.5  # seconds


class FollowedObjects(Source):
    """An object appears whole, so each listing's new ones are read as files that end."""

    live = True
    skipped: SkippedFiles

    def __init__(
        self, names: list[str], settings: Settings, known: KnownFiles, checkpoint: Location | None, order: Order
    ) -> None:
        self.name, self._settings, self._known, self.skipped = names[-1], settings, known, SkippedFiles()
        self._sources, self._checkpoint = [ObjectPath.of(name) for name in names], checkpoint
        self._health, self._done, self._due = Health(), set[Version](), 0.0
        self._listed = self._list()  # which refuses a wrong name
        self._order, self._label_partitions = order, LabelPartitions(settings)
        refuse_tables_around(names)

    def read(self, needs: Needs = ALL_OF_IT) -> Generator[Chunk]:
        while True:
            with suppress(Changed):  # the next listing has what it is now
                yield from self._read_new(needs)
            yield bare_chunk(self.name, {}, caught_up=True)
            while time.monotonic() < self._due:
                time.sleep(_TICK)
                yield bare_chunk(self.name, {}, caught_up=True)
            try:
                self._listed = self._list()
            except ConnectionError as error:
                self._health = replace(self._health, note=f"{describe(error)}. Trying again.", is_away=True)
                self._due = time.monotonic() + _LEAST_PAUSE

    def health(self, positions: Moves) -> Health:
        return self._health

    def _list(self) -> list[Version]:
        began = time.process_time()
        listed = [each for source in self._sources for each in list_objects(source, self._checkpoint, self.skipped)]
        self._due = time.monotonic() + max((time.process_time() - began) / IDLE_SHARE, _LEAST_PAUSE)
        self._health = Health(answered_at=time.time())
        return listed

    def _read_new(self, needs: Needs) -> Iterator[Chunk]:
        if new := [each for each in self._listed if each not in self._done]:
            if self._order is Order.IN_TURNS:
                self._label_partitions.refuse_to_follow(new)
            files = FileSource(new, self._settings, self._known, self.skipped, order=self._order)
            for chunk in files.read(needs):
                chunk.is_alone = False
                yield chunk
        self._done = set(self._listed)
