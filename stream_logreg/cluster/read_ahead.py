"""Reading and decoding the start of a worker's next share, while the last round is exchanged."""

import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing

from stream_logreg.records.batch import Batch

_MOST_BYTES, _MOST_SHARE = 128 << 20, 0.15  # an exchange takes about that share of a round


class ReadAhead:
    def __init__(self, batches: Generator[tuple[int, Batch], None, None], records: int) -> None:
        self._most_records = _MOST_SHARE * records
        self._batches, self._ready = batches, deque[tuple[int, Batch]]()
        self._error: Exception | None = None
        self._is_wanted = threading.Event()
        self._thread = threading.Thread(target=self._read, name="read ahead", daemon=True)
        self._thread.start()

    def batches(self) -> Iterator[tuple[int, Batch]]:
        """Those that are ready, and then the rest, which the caller's own thread reads."""
        with closing(self):
            self._stop()
            while self._ready:
                yield self._ready.popleft()
            if self._error:
                raise self._error
            yield from self._batches

    def close(self) -> None:
        self._stop()
        self._batches.close()

    def _stop(self) -> None:
        self._is_wanted.set()
        self._thread.join()

    def _read(self) -> None:
        size = records = 0
        try:
            for turn, batch in self._batches:
                self._ready.append((turn, batch))
                size, records = size + batch.entries.nbytes + batch.data.nbytes // 2, records + len(batch)
                if size > _MOST_BYTES or records > self._most_records or self._is_wanted.is_set():
                    return
        except Exception as error:
            self._error = error
