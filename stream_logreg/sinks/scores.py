"""Scored events as the messages of a scores topic."""

import numpy as np

from stream_logreg.checkpoint.times import model_name
from stream_logreg.formats.json.writer import put_string
from stream_logreg.native.arrays import PADDING, Bytes, Integers, Table, Texts, texts_of
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.spans import NEWLINE, copy_words, write_integer
from stream_logreg.scoring.scorer import Scored
from stream_logreg.sinks.answers import json_predictions

_PIECES = texts_of([b',"id":', b"null", b',"partition":', b',"offset":', b"}"])
_ID, _NULL, _PARTITION, _OFFSET, _END = range(5)
_MOST_ADDED, _MOST_ESCAPED = 80, 6  # bytes: for each message, and for each byte of an id


def score_messages(scored: Scored, threshold: float, explain: bool) -> Texts:
    """What `/predict` would answer, with the event's id, partition and offset."""
    batch = scored.batch
    assert batch.envelopes
    text = json_predictions(scored, threshold, model_name(scored.checkpoint), None, explain, b"\n")
    answers = np.frombuffer(text + bytes(PADDING), np.uint8)
    size = len(answers) + _MOST_ADDED * len(batch) + _MOST_ESCAPED * int(batch.records["id_length"].sum())
    messages = Texts(np.empty(size, np.uint8), np.empty(len(batch), np.int64), np.empty(len(batch), np.int64))
    _write(
        answers,
        np.flatnonzero(answers == NEWLINE),
        batch.records,
        batch.data,
        batch.envelopes.partitions,
        _PIECES,
        messages,
    )
    return messages


@kernel
def _write(
    answers: Bytes, ends: Integers, records: Table, data: Bytes, partitions: Integers, pieces: Texts, messages: Texts
) -> None:
    out, at = messages.data, 0
    for row in range(len(records)):
        record, start = records[row], ends[row - 1] + 1 if row else 0
        messages.starts[row] = at
        at = _put(pieces, _ID, out, copy_words(answers, start, ends[row] - 1 - start, out, at))  # without its brace
        if record.id_length:
            at = put_string(data, record.id_start, record.id_start + record.id_length, out, at)
        else:
            at = _put(pieces, _NULL, out, at)
        at = write_integer(out, _put(pieces, _PARTITION, out, at), partitions[row])
        at = write_integer(out, _put(pieces, _OFFSET, out, at), record.place)
        messages.ends[row] = at = _put(pieces, _END, out, at)


@inline
def _put(pieces: Texts, piece: int, out: Bytes, at: int) -> int:
    return copy_words(pieces.data, pieces.starts[piece], pieces.ends[piece] - pieces.starts[piece], out, at)
