"""Many predictions as text at once. orjson writes floats at full precision far faster than Python does."""

import numpy as np
import orjson

from stream_logreg.records.chunk import Floats


def spell_predictions(chances: Floats, threshold: float, endings: tuple[bytes, bytes]) -> bytes:
    """Each probability, or `null` for NaN, followed by the ending for its prediction, 0 or 1."""
    text = np.frombuffer(orjson.dumps(chances, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)[1:].copy()
    text[-1] = ord(",")
    text[text == ord(",")] = chances >= threshold
    return text.tobytes().replace(b"\x00", endings[0]).replace(b"\x01", endings[1])
