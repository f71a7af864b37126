"""The one loop: take a batch, learn it, move the position, and save when it is time."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing

from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.model.engine import Engine
from stream_logreg.native.threads import in_background
from stream_logreg.pipeline.saver import Saver
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import move


class Learner:
    def __init__(self, saver: Saver, decoder: Decoder) -> None:
        self._saver, self._checkpoint, self._decoder = saver, saver.checkpoint, decoder
        self._engine = Engine(self._checkpoint.model, self._checkpoint.settings)

    def run(self, stop: threading.Event) -> bool:
        """Learn until the stream ends, which returns True, or `stop` is set."""
        with closing(self._batches()) as batches:
            for batch in batches:
                log_odds = self._engine.learn(batch)
                move(self._checkpoint.positions, batch.position(len(batch)))
                self._saver.note(batch, log_odds)
                self._saver.save_if_due(self._prepare)
                if stop.is_set():
                    self._saver.save(self._prepare)
                    return False
        self._decoder.end()
        self._engine.finish_pass()
        self._saver.end(self._prepare)
        return True

    def _batches(self) -> Generator[Batch]:
        began, learned = dict(self._checkpoint.positions), self._checkpoint.model.learned
        try:
            with closing(in_background(self._saver.stream.batches, idle=Batch.empty)) as batches:
                for batch in batches:
                    yield from self._cut_where_saves_are_due(batch)
        except Refusal, OSError:
            if self._checkpoint.positions != began or self._checkpoint.model.learned > learned:
                self._saver.save(self._prepare)  # the trouble is with what comes next, so what came before is kept
            raise

    def _cut_where_saves_are_due(self, batch: Batch) -> Iterator[Batch]:
        first = 0
        while (stop := first + self._saver.records_until_due) < len(batch):
            yield batch.part(first, stop)
            first = stop
        yield batch.part(first, len(batch))

    def _prepare(self) -> None:
        self._engine.check_finite()
        self._checkpoint.description = self._decoder.description()
