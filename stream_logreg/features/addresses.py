"""The parts of a URL, an e-mail address or an IP address, which recur where the whole does not."""

import numpy as np

from stream_logreg.features.entries import Output, keep_once, put_entry
from stream_logreg.native.arrays import Bytes
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, low_bytes, word_at
from stream_logreg.native.spans import LOWER_CASE, SPACE, find, hash_ascii, is_digit, mix, word_of
from stream_logreg.records.batch import INDICATOR
from stream_logreg.records.readings import DOMAIN, HOST, NETWORK, PATH, QUERY, SUBNET, SUBPATH

_SLASH, _COLON, _AT, _DOT, _QUESTION, _HASH, _AND, _EQUALS = b"/:@.?#&="
_AFTER_SCHEME, _WWW = word_of(b"://"), word_of(b"www.")
_LONGEST_SCHEME, _LONGEST_IP, _LONGEST_PART = 20, 45, 255


@rare
def put_address(data: Bytes, start: int, end: int, binding: np.record, out: Output, used: int) -> int:
    """Returns the end of the entries, which has not moved if this is no address."""
    colon = find(data, start, min(end, start + _LONGEST_SCHEME), _COLON)
    if (
        colon + 3 < end
        and low_bytes(word_at(data, colon), 3) == _AFTER_SCHEME
        and find(data, start, colon, SPACE) == colon
    ):
        return _put_url(data, colon + 3, end, binding, out, used)
    if find(data, start, end, SPACE) < end:
        return used
    if byte_at(data, start) == _SLASH or (end - start > 4 and low_bytes(word_at(data, start), 4) == _WWW):
        return _put_url(data, start, end, binding, out, used)
    at_sign = find(data, start, end, _AT)
    if start < at_sign < end and find(data, at_sign, end, _DOT) < end:
        return _put(data, at_sign + 1, end, DOMAIN, binding, out, used)
    network, subnet = _prefixes(data, start, end)
    return _put(data, start, subnet, SUBNET, binding, out, _put(data, start, network, NETWORK, binding, out, used))


@rare
def _put_url(data: Bytes, at: int, end: int, binding: np.record, out: Output, used: int) -> int:
    """From after its scheme."""
    end = find(data, at, end, _HASH)
    query = find(data, at, end, _QUESTION)
    path = find(data, at, query, _SLASH)
    while find(data, at, path, _AT) < path:  # a user and a password
        at = find(data, at, path, _AT) + 1
    used = _put(data, at, path, HOST, binding, out, used)
    first = find(data, path + 1, query, _SLASH)
    used = _put(data, path, first, PATH, binding, out, used)
    if first + 1 < query:
        used = _put(data, path, find(data, first + 1, query, _SLASH), SUBPATH, binding, out, used)
    while query < end:
        at, query = query + 1, find(data, query + 1, end, _AND)
        used = _put(data, at, find(data, at, query, _EQUALS), QUERY, binding, out, used)
    return used


@inline
def _prefixes(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Where an IP address's first two and first three numbers end. For other text, both are `start`."""
    network = subnet = last = start
    dots = colons = letters = 0
    is_shortened = False
    for at in range(start, end if end - start <= _LONGEST_IP else start):
        byte = byte_at(data, at)
        if byte in (_DOT, _COLON):
            dots, colons = dots + (byte == _DOT), colons + (byte == _COLON)
            is_shortened |= at == last
            if not is_shortened and dots + colons <= 3:
                network, subnet = at if dots + colons <= 2 else network, at
            last = at + 1
        elif at - last == 4 or not (is_digit(byte) or 97 <= byte | 0x20 <= 102):
            return start, start
        else:
            letters += not is_digit(byte)
    is_fourth = dots == 3 and not (colons or letters or is_shortened)
    is_sixth = not dots and (colons == 7 or (colons >= 2 and is_shortened))
    return (network, subnet) if is_fourth or is_sixth else (start, start)


@rare
def _put(data: Bytes, start: int, end: int, reading: int, binding: np.record, out: Output, used: int) -> int:
    if used == out.limit or not 0 < end - start <= _LONGEST_PART:
        return used
    key, _ = hash_ascii(data, start, end - start, mix(binding.key, reading), LOWER_CASE)
    put_entry(out.entries, used, key, 1.0, INDICATOR, reading, binding.field, start, end - start)
    return keep_once(out, used)
