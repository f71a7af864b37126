"""Unpacking a record batch in bounded memory. A megabyte on the wire can stand for gigabytes."""

from collections.abc import Callable, Iterator
from compression import zstd
from functools import partial
from typing import Any

import snappy
from isal import igzip_lib
from lz4.frame import LZ4FrameDecompressor

MAX_BATCH_BYTES = 64 << 20
MAX_BATCH_RECORDS = 1_000_000

_PIECE_BYTES = 1 << 20
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16


class TooLarge(Exception):
    """The batch is past one of the limits."""


def unpack(codec: int, body: memoryview, count: int) -> bytes:
    """Damage gives no bytes, which `read_records` then reports at the right offset."""
    if count > MAX_BATCH_RECORDS:
        raise TooLarge
    pieces, size = [], 0
    try:
        for piece in _PIECES[codec](body):
            size += len(piece)
            if size > MAX_BATCH_BYTES:
                raise TooLarge
            pieces.append(piece)
    except TooLarge, MemoryError:
        raise
    except Exception:  # each library has its own
        return b""
    return b"".join(pieces)


def _frames(new_decompressor: Callable[[], Any], body: memoryview) -> Iterator[bytes]:
    rest = bytes(body)
    while rest:
        decompressor = new_decompressor()
        yield decompressor.decompress(rest, _PIECE_BYTES)
        while not decompressor.eof:
            piece = decompressor.decompress(b"", _PIECE_BYTES)
            if not piece and not decompressor.eof:
                raise EOFError
            yield piece
        rest = decompressor.unused_data


def _snappy(body: memoryview) -> Iterator[bytes]:
    """Java's producer frames its blocks. Others send one bare block."""
    if body[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield _snappy_block(body)
        return
    at = _XERIAL_HEADER_BYTES
    while at < len(body):
        end = at + 4 + int.from_bytes(body[at : at + 4])
        yield _snappy_block(body[at + 4 : end])
        at = end


def _snappy_block(block: memoryview) -> bytes:
    """A block can't be unpacked in pieces, but it opens with its plain size as a varint."""
    size = 0
    for index, byte in enumerate(block[:5]):
        size |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            break
    if size > MAX_BATCH_BYTES:
        raise TooLarge
    return snappy.decompress(bytes(block))


_PIECES: dict[int, Callable[[memoryview], Iterator[bytes]]] = {
    0: lambda body: iter([bytes(body)]),
    1: partial(_frames, partial(igzip_lib.IgzipDecompressor, flag=igzip_lib.DECOMP_GZIP)),
    2: _snappy,
    3: partial(_frames, LZ4FrameDecompressor),
    4: partial(_frames, zstd.ZstdDecompressor),
}
