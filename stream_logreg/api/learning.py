"""`stream_logreg.learn`: the command, called from Python."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from stream_logreg.api.dicts import ORIGIN, dict_batches
from stream_logreg.api.frames import column_names, frame_batches, is_frame
from stream_logreg.api.model import Model
from stream_logreg.api.resident import FilePath
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.durations import parse_duration
from stream_logreg.errors import Refusal
from stream_logreg.jobs.learn import OnProgress
from stream_logreg.jobs.learn import learn as learn_job
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import no_position
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.gate import gated
from stream_logreg.streams.plan import check_unjoined
from stream_logreg.streams.reach import Reach
from stream_logreg.streams.shuffle import shuffled
from stream_logreg.streams.stream import Stream


def learn(
    source: Any,
    checkpoint: FilePath | None = None,
    *,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
    checkpoint_every: str | int = "30s",
    follow: bool = False,
    start: str | None = None,
    until_end: bool = False,
    group: str | None = None,
    kafka_config: FilePath | None = None,
    labels: FilePath | None = None,
    workers: int | None = None,
    ray: str | None = None,
    **options: Any,
) -> Model:
    """Learn a source, as `stream-logreg learn` does, and return the model.

    `source` is a path or a topic's URL, a list of those, an iterable of dicts, or a frame. `checkpoint` is made or
    resumed; without one nothing is written. `progress` is called with a summary a few times a second, and setting
    `stop` saves and returns. The rest are the command's options, with `_` for `-` and `start` for `--from`.

    >>> records = [{"colour": "red", "ripe": "yes"}, {"colour": "green", "ripe": "no"}] * 20
    >>> seen = []
    >>> learn(records, label="ripe", passes=2, progress=seen.append)
    <stream_logreg.Model: 2 features, 80 records>
    >>> seen[-1]["learned"], seen[-1]["fraction"]
    (80, 1.0)
    """
    if isinstance(options.get("wait"), str):
        options["wait"] = parse_duration(options["wait"], "--wait")
    path, config = (None if name is None else Path(name) for name in (checkpoint, kafka_config))
    reach = Reach(path, follow, start, until_end, group, config, None if labels is None else os.fspath(labels))
    rest = options, reach, checkpoint_every, progress, stop or threading.Event()
    names = _names_in(source)
    if names is None:
        if workers or ray or reach != Reach(path):
            raise Refusal("The options for topics, following, late labels and workers need a file or a topic.")
        return Model(learn_job(lambda saved, decoder: _MemoryStream(source, saved, decoder), *rest))
    if workers or ray:
        from stream_logreg.cluster.job import learn_on_cluster  # Ray is an extra

        return Model(learn_on_cluster(names, *rest, workers, ray))
    return Model(learn_job(names, *rest))


def _names_in(source: Any) -> list[str] | None:
    """None for records that are in memory."""
    items = source if isinstance(source, list | tuple) else [source]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    if hasattr(source, "dtype"):
        raise Refusal("An array has no field names. Put it in a frame, or use stream_logreg.sklearn.")
    if not is_frame(source) and (isinstance(source, Mapping | bytes) or not isinstance(source, Iterable)):
        raise Refusal(f"Pass a path, a topic's URL, a list of dicts or a frame, not a {type(source).__name__}.")
    return None


class _MemoryStream(Stream):
    """Like stdin, it has no position: records that are passed twice are learned twice."""

    def __init__(self, data: Any, checkpoint: Checkpoint, decoder: Decoder) -> None:
        check_unjoined(checkpoint)
        self._data, self._decoder, self._has_learned = data, decoder, checkpoint.model.learned > 0
        self._passes = checkpoint.settings.passes + checkpoint.settings.full_batch
        self.replayable = hasattr(data, "__len__") and not isinstance(data, Iterator)
        self._read = 0
        if self._passes > 1 and not self.replayable:
            raise Refusal(
                "passes and full_batch read the records again, which an iterator does not allow. Pass a list."
            )

    def batches(self) -> Iterator[Batch]:
        batches = gated(self._decoded(), self._decoder.schema, self._has_learned)
        if not self._decoder.settings.shuffle:
            return batches
        return (replace(batch, position=no_position) for batch in shuffled(batches, {}, None))

    def fraction(self) -> float | None:
        return self._read / max(self._passes * len(self._data), 1) if self.replayable else None

    def _decoded(self) -> Iterator[Batch]:
        data, decoder = self._data, self._decoder
        decoder.report.expect_familiar()
        if is_frame(data) and "." not in decoder.settings.label + (decoder.settings.weight or ""):
            decoder.schema.add(names := column_names(data))
            decoder.report.check_columns(names, ORIGIN, labelled=True)
        for pass_number in range(self._passes):
            for batch in frame_batches(data, decoder) if is_frame(data) else dict_batches(data, decoder):
                batch.pass_number = pass_number
                self._read += len(batch)
                yield batch
