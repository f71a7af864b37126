"""The answer to a fetch, in versions 4 to 13.

kafka-python would copy every record once more, with the GIL held. Here they go from the socket to where they stay.
"""

import struct
from dataclasses import dataclass
from io import BufferedReader

import numpy as np

NOT_KAFKA = "its answer is not in Kafka's protocol"
_DIVERGING_EPOCH = 0  # a tag


@dataclass
class FetchedPartition:
    number: int
    error_code: int
    end: int  # the last stable offset
    aborted: list[tuple[int, int]]  # each such transaction's producer and first offset
    records: memoryview
    agreed_end: int  # where its log parts from the one that was read, or -1


@dataclass
class FetchResponse:
    throttle_time_ms: int
    error_code: int
    partitions: list[FetchedPartition]


class Frame:
    """The next bytes of a connection, which are one answer."""

    def __init__(self, file: BufferedReader, size: int) -> None:
        self._file, self.left = file, size

    def read(self, size: int) -> bytes:
        self._count(size)
        data = self._file.read(size)
        _check_whole(len(data), size)
        return data

    def read_large(self, size: int) -> memoryview:
        """Into memory that need not be cleared first."""
        self._count(size)
        data = np.empty(size, np.uint8).data
        _check_whole(self._file.readinto(data), size)
        return data.toreadonly()

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def varint(self) -> int:
        value = 0
        for shift in range(0, 35, 7):
            (byte,) = self.read(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ConnectionError(NOT_KAFKA)

    def _count(self, size: int) -> None:
        if size > self.left:
            raise ConnectionError(NOT_KAFKA)
        self.left -= size


def _check_whole(count: int, size: int) -> None:
    if count < size:
        raise ConnectionError("it closed the connection")


def read_fetch_response(frame: Frame, version: int) -> FetchResponse:
    """All that follows the correlation id."""
    is_flexible = version >= 12  # its lengths are varints, and each structure ends in tagged fields

    def length(layout: str = ">i") -> int:
        """A null is empty."""
        return max(frame.varint() - 1 if is_flexible else frame.unpack(layout)[0], 0)

    def tags() -> dict[int, bytes]:
        return {frame.varint(): frame.read(frame.varint()) for _ in range(frame.varint() if is_flexible else 0)}

    def transaction() -> tuple[int, int]:
        producer, first_offset = frame.unpack(">qq")
        tags()
        return producer, first_offset

    def partition() -> FetchedPartition:
        number, error_code, _, end = frame.unpack(">ihqq")
        frame.read(8 * (version >= 5))  # the log's start
        aborted = [transaction() for _ in range(length())]
        frame.read(4 * (version >= 11))  # the replica that it would rather have us read
        records, diverging = frame.read_large(length()), tags().get(_DIVERGING_EPOCH)
        agreed_end = int.from_bytes(diverging[4:12], signed=True) if diverging else -1
        return FetchedPartition(number, error_code, end, aborted, records, agreed_end)

    tags()  # of the header
    (throttle_time_ms,) = frame.unpack(">i")
    answer = FetchResponse(throttle_time_ms, frame.unpack(">hi")[0] if version >= 7 else 0, [])
    for _ in range(length()):
        frame.read(16 if version >= 13 else length(">h"))  # the topic's id or name
        answer.partitions += [partition() for _ in range(length())]
        tags()
    frame.read(frame.left)
    return answer
