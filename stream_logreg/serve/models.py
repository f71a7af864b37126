"""The model that answers requests and the newest checkpoint, which differ under an alarm, kept up to date."""

import logging
import threading
from contextlib import suppress
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.times import model_name
from stream_logreg.checkpoint.watch import Watcher
from stream_logreg.errors import Refusal
from stream_logreg.jobs.state import ALARM
from stream_logreg.jobs.status import status_of
from stream_logreg.model.engine import Engine
from stream_logreg.page.figures import ModelFigures
from stream_logreg.scoring.scorer import Scorer
from stream_logreg.serve.answers import Answerer
from stream_logreg.serve.requests_watch import RequestsWatch
from stream_logreg.serve.timeline import Timeline
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")

_POLL_SECONDS = 0.1


class Served:
    """A checkpoint that is ready for requests. A request keeps the one that it began with."""

    def __init__(self, checkpoint: Checkpoint, watch: RequestsWatch | None = None) -> None:
        self.checkpoint, self.figures = checkpoint, ModelFigures(checkpoint)
        engine = Engine(checkpoint.model, checkpoint.settings)
        self.for_small, self.for_large = (Answerer(Scorer(checkpoint, engine=engine)) for _ in range(2))
        for body in (b'[{"warm up": 1}]', b"{}"):  # so that no request waits for a kernel to load
            self.for_small.answer(body)
        self.for_small.watch = self.for_large.watch = watch or RequestsWatch()
        self.for_watching = Scorer(checkpoint, engine=engine)


class Models:
    """One thread refreshes, and it replaces values whole, so requests need no lock."""

    def __init__(self, path: Location) -> None:
        self.path = path
        self.problem: str | None = None  # why the file as it is now is not in use
        self.reloads = self.failed_reloads = 0
        self._newest, self._to_score = Watcher(path, self._read_newest), Watcher(path)
        self._watch = RequestsWatch()
        self.served = Served(self._to_score.checkpoint, self._watch)
        self._status = status_of(self.newest, path)  # the last that could be had
        self.timeline = Timeline(path)
        self.timeline.note(self.newest)

    @property
    def newest(self) -> Checkpoint:
        return self._newest.checkpoint

    def status(self) -> dict[str, Any]:
        served, problem = self.served.checkpoint, self._newest.trouble or self.problem
        serving = {"saved_at": served.saved_at, "learned": served.model.learned, "problem": problem}
        counts = {"reloads": self.reloads, "failed_reloads": self.failed_reloads}
        if not self._newest.trouble:
            with suppress(ConnectionError):
                self._status = status_of(self.newest, self.path)
        status = self._status | {"serving": serving | counts | {"model": model_name(served)}}
        status["warnings"] = [*status["warnings"], *self._watch.warnings]
        return status | {"state": ALARM, "why": f"Keeping the last good model. {problem}"} if problem else status

    def follow(self, stop: threading.Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            try:
                self.refresh()
            except Exception as error:  # whatever a file holds, the next one must still be picked up
                self._note_failure(error)
                log.warning("Keeping the last good model: %r", error)

    def refresh(self) -> None:
        if self._newest.refresh():
            self.problem = None
        if not (self.problem or self._newest.trouble) and self._to_score.refresh():
            if self._to_score.checkpoint.saved_at != self.served.checkpoint.saved_at:  # a pinned one comes again
                self.served = Served(self._to_score.checkpoint, self._watch)
                self.reloads += 1
            self._to_score.checkpoint = self.served.checkpoint
        if self.newest.saved_at == self.served.checkpoint.saved_at:
            self._newest.checkpoint = self.served.checkpoint  # one copy in memory will do
        self.timeline.note(self.newest)
        self._watch.look(self.served.for_watching)

    def _read_newest(self, path: Location) -> Checkpoint:
        try:
            return read_checkpoint(path)
        except (Refusal, OSError) as error:
            self._note_failure(error)
            raise

    def _note_failure(self, error: Exception) -> None:
        self.problem = str(error) or repr(error)
        self.failed_reloads += 1
