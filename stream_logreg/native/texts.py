"""Copying texts together."""

from collections.abc import Sequence

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Texts
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import copy_words


def joined(parts: Sequence[Texts]) -> Texts:
    """In memory of their own."""
    lengths = np.concatenate([part.ends - part.starts for part in parts])
    data, ends, at = np.empty(lengths.sum() + PADDING, np.uint8), lengths.cumsum(), 0
    for part in parts:
        at = _copy(part, data, at)
    return Texts(data, ends - lengths, ends)


@kernel
def _copy(texts: Texts, data: Bytes, at: int) -> int:
    for row in range(len(texts.starts)):
        at = copy_words(texts.data, texts.starts[row], texts.ends[row] - texts.starts[row], data, at)
    return at
