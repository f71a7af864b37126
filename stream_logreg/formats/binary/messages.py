"""Messages that are read by a schema: a file's, or the one in a registry that each names by its id."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import orjson

from stream_logreg.errors import Refusal
from stream_logreg.formats.binary import avro, protobuf, protobuf_schemas
from stream_logreg.formats.binary.avro_schemas import add_avro
from stream_logreg.formats.binary.plan import Plan
from stream_logreg.formats.binary.values import Writer, new_writer
from stream_logreg.formats.format import EVERYTHING, Chunk, Scanned, TextFormat, Wants
from stream_logreg.formats.json.messages import PREFIX_BYTES, fill_json, has_prefix
from stream_logreg.native.arrays import Bytes, Integers, Table, new_buffer
from stream_logreg.records.causes import ACCEPTED, NO_SCHEMA
from stream_logreg.records.cells import NUMERAL
from stream_logreg.records.names import NameTable

AVRO, PROTOBUF, JSON, UNKNOWN = range(4)
_MOST_GROWTH = 16
_UNKNOWN_SECONDS = 60  # before the registry is asked for an id again
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")  # JSON has none. Descriptors do, and may otherwise begin as it does


class Schema(NamedTuple):
    kind: int
    text: str
    references: dict[str, str]  # each after those that it refers to itself


class Schemas(Protocol):
    name: str

    @property
    def problem(self) -> str | None: ...

    def fetch(self, number: int) -> Schema | None:
        """None if there is no such id. It waits for as long as it can't tell."""

    def close(self) -> None: ...


class BySchema(TextFormat):
    def __init__(self) -> None:
        self.plan = Plan()
        self._bytes_per_cell, self._growth = 4.0, 0.0

    def scan(self, chunk: Chunk, names: NameTable, wants: Wants) -> Iterable[Scanned] | None:
        if (room := int(self._growth * chunk.size)) > chunk.size:  # times and symbols take more room as text
            data = new_buffer(room)
            data[: chunk.size] = chunk.data[: chunk.size]
            chunk = replace(chunk, data=data)
        parts = [_with_floats_spelled(part, wants) for part in super().scan(chunk, names, wants) or ()]
        self._growth = min(0.6 * parts[0].top / max(chunk.size, 1), _MOST_GROWTH) if parts else self._growth
        return parts or None

    def _scan(self, kind: int, out: Writer, names: NameTable, records: Table, roots: Integers, skips: Integers) -> int:
        """As `fill` returns."""
        plan = self.plan.arrays(names)
        if kind == AVRO:
            lack = avro.scan_avro(out, plan, avro.new_stack(), records, roots, skips)
        else:
            lack = protobuf.scan_protobuf(out, plan, protobuf.new_work(plan), records, roots, skips)
        return -lack or int(out.state["top"][0])


class AvroRecords(BySchema):
    def __init__(self, schema: str, origin: str, may_have_prefix: bool = False) -> None:
        super().__init__()
        self.root, self._may_have_prefix = add_avro(self.plan, [schema], origin), may_have_prefix

    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        out, skips = new_writer(data, size, cells, names), np.zeros(len(records), np.int64)
        top = self._scan(AVRO, out, names, records, np.full(len(records), self.root), skips)
        if top < 0 or not self._may_have_prefix:
            return top
        # A bare record may start with a zero too, so a prefix is taken off only where that fails.
        roots = np.where(has_prefix(data, records) & (records["cause"] != ACCEPTED), self.root, -1)
        return self._scan(AVRO, out, names, records, roots, skips + PREFIX_BYTES)


class ProtobufRecords(BySchema):
    def __init__(self, path: Path, message: str | None) -> None:
        super().__init__()
        self._file, self._message = protobuf_schemas.add_file(self.plan, path, message)

    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        prefixed, out = has_prefix(data, records), new_writer(data, size, cells, names)
        roots = np.where(prefixed, self._file, self._message)
        return self._scan(PROTOBUF, out, names, records, roots, PREFIX_BYTES * prefixed)


class Registered(BySchema):
    """A message with no id is JSON."""

    def __init__(self, schemas: Schemas) -> None:
        super().__init__()
        self._schemas, self._known, self._unknown = schemas, dict[int, tuple[int, int]](), dict[int, float]()

    @property
    def problem(self) -> str | None:
        return self._schemas.problem

    def may_wait(self, chunk: Chunk) -> bool:
        distinct, _ = _ids(chunk.data, chunk.starts, chunk.ends - chunk.starts)
        return any(number >= 0 and number not in self._known for number in distinct)

    def close(self) -> None:
        self._schemas.close()

    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        if not len(records):
            return size
        distinct, places = _ids(data, records["text_start"], records["text_length"])
        kinds, roots = np.array(list(map(self._root, distinct))).T.take(places, axis=1)
        records["cause"][kinds == UNKNOWN] = NO_SCHEMA
        top, used = size, 0
        if (kinds == JSON).any():
            top = fill_json(data, size, records, np.flatnonzero(kinds == JSON), cells, names)
            used = records["stop"].max()
        out, skips = new_writer(data, top, cells, names), np.full(len(records), PREFIX_BYTES)
        out.state["used"] = used
        for kind in (AVRO, PROTOBUF):
            if top >= 0 and (kinds == kind).any():
                top = self._scan(kind, out, names, records, np.where(kinds == kind, roots, -1), skips)
        return top

    def _root(self, number: int) -> tuple[int, int]:
        if number < 0:
            return JSON, 0
        if number not in self._known and time.monotonic() > self._unknown.get(number, 0):
            if schema := self._schemas.fetch(number):
                with self.plan.lock:
                    self._known[number] = schema.kind, self._add(schema, f"Schema {number} of {self._schemas.name}")
            else:
                self._unknown[number] = time.monotonic() + _UNKNOWN_SECONDS
        return self._known.get(number, (UNKNOWN, 0))

    def _add(self, schema: Schema, origin: str) -> int:
        if schema.kind == AVRO:
            return add_avro(self.plan, [*schema.references.values(), schema.text], origin)
        if schema.kind == PROTOBUF:
            return protobuf_schemas.add_registered(self.plan, schema.text, schema.references, origin)
        return 0


def _ids(data: Bytes, starts: Table, lengths: Table) -> tuple[list[int], Integers]:
    """The schemas that some messages name, with -1 for none, and which of them each has."""
    prefixes = np.ndarray(len(data) - 7, ">u8", data, strides=1)[starts] >> 8 * (8 - PREFIX_BYTES)
    ids = np.where((lengths >= PREFIX_BYTES) & (prefixes >> 32 == 0), prefixes.astype(np.int64), -1)
    distinct, places = (ids[:1], 0 * ids) if (ids == ids[:1]).all() else np.unique(ids, return_inverse=True)
    return distinct.tolist(), places


def of_schema_file(name: str) -> BySchema:
    """A Protobuf message other than the file's first is named after a colon."""
    file, _, message = (name, "", "") if Path(name).exists() else name.rpartition(":")
    if not (path := Path(file or name)).is_file():
        raise Refusal(f"There is no schema file {path}.")
    text = path.read_bytes().decode("utf-8-sig", "replace")
    if text.lstrip(" \t\r\n").startswith(("{", "[")) and not _CONTROL.search(text):
        return AvroRecords(text, str(path), may_have_prefix=True)
    return ProtobufRecords(path, message or None)


def _with_floats_spelled(scanned: Scanned, wants: Wants) -> Scanned:
    """Few fields need a float's text, such as one that is pinned as a category."""
    rows = np.flatnonzero(scanned.names.arrays.rows["lacks_text"][: scanned.name_count])
    spelled = rows[np.equal(wants(tuple(map(scanned.names.name, rows.tolist()))), EVERYTHING)] if len(rows) else rows
    if not len(spelled):
        return scanned
    cells = scanned.cells
    chosen = np.flatnonzero(np.isin(cells["name"], spelled) & (cells["type"] == NUMERAL) & (cells["length"] == 0))
    text = np.frombuffer(orjson.dumps(cells["number"][chosen], option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)
    marks = np.append(0, np.flatnonzero(np.isin(text, list(b",]"))))[: len(chosen) + 1]
    cells["start"][chosen], cells["length"][chosen] = scanned.top + marks[:-1] + 1, np.diff(marks) - 1
    scanned.data = np.concatenate([scanned.data[: scanned.top], text, scanned.data[scanned.top :]])
    scanned.top += len(text)
    return scanned
