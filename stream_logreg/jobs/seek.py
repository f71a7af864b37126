"""Move a source's position in a checkpoint, and record that it was moved."""

import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.store import Store
from stream_logreg.errors import Refusal
from stream_logreg.records.chunk import Positions
from stream_logreg.sources.content import Content
from stream_logreg.sources.ledger import Cursor, Ledger, Place, digests_at
from stream_logreg.sources.paths import data_files
from stream_logreg.streams import shuffle
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.files import FileReader
from stream_logreg.streams.reach import Reach, is_topic

_MOST_KEPT = 100


def seek(path: Path, source: str, to: str, reach: Reach) -> list[str]:
    """Returns what was skipped or will be read again, in words."""
    with Store(path) as store:
        checkpoint = read_checkpoint(path)
        if is_topic(source):
            from stream_logreg.sources.kafka.seek import seek as seek_topic  # kafka-python is slow to import

            moves = [seek_topic(source, checkpoint.positions, to, reach.kafka_config)]
        else:
            ledger = Ledger(checkpoint.positions)
            moves = [_seek_file(file, to, ledger, checkpoint) for file in data_files([source], reach.checkpoint)]
            checkpoint.positions.pop(shuffle.KEY, None)
        for moved, _ in moves:
            checkpoint.positions.update(moved)
        log = [*checkpoint.notes.get("seeks", []), *({"at": time.time(), "what": what} for _, what in moves)]
        checkpoint.notes["seeks"] = log[-_MOST_KEPT:]
        store.save(checkpoint)
    return [what for _, what in moves]


def _seek_file(path: str, to: str, ledger: Ledger, checkpoint: Checkpoint) -> tuple[Positions, str]:
    if to not in ("earliest", "latest") and not to.isdecimal():
        raise Refusal(f"In a file, --to takes earliest, latest or the number of the next line to read, not {to!r}.")
    line = {"earliest": 0, "latest": 1 << 62}[to] if not to.isdecimal() else int(to)
    with closing(Content(path, checkpoint.settings.encoding)) as content:
        if not content.resumable:
            raise Refusal(f"{content.name} has no position to move.")
        cursor = ledger.open(content, last_pass=True, strict=False)
        assert cursor
        was, decoder = cursor.place, Decoder(checkpoint, learning=False, labelled=False)
        fresh = Cursor(Ledger({}), cursor.key, Place(path), cursor.head, digests_at(content, {0})[0])
        reader = FileReader(content, fresh, decoder)
        if reader.format_name() == "parquet":
            place, unit, before = _parquet_place(reader, line), "row", was.offset
        else:
            place, unit, before = _text_place(reader, line), "line", was.line
        after = place.offset if unit == "row" else place.line
    place = replace(place, pass_number=was.pass_number)
    ledger.record(cursor.key, place)
    change = (
        f"{after - before:,} {unit}s are skipped"
        if after >= before
        else f"{before - after:,} {unit}s will be read again"
    )
    return cursor.position(place), f"{path} goes on after {unit} {after:,}: {change}."


def _text_place(reader: FileReader, line: int) -> Place:
    """The file is read to its end in any case, so that it is known as a whole."""
    found = None
    for chunk in reader.chunks(whole=True):
        if found is None and (count := int(np.searchsorted(chunk.places, line))) < len(chunk):
            found = chunk.position(count).get(reader.cursor.key, {"offset": 0, "line": 0})
    end = reader.cursor.place
    return replace(end, offset=found["offset"], line=found["line"]) if found else end


def _parquet_place(reader: FileReader, row: int) -> Place:
    from stream_logreg.streams.columns import open_parquet  # pyarrow is slow to import

    rows = open_parquet(reader.content, reader.cursor).metadata.num_rows
    return replace(reader.cursor.place, offset=min(max(row - 1, 0), rows))
