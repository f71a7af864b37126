"""`stream_logreg.learn`: the command, called from Python."""

import os
import threading
from pathlib import Path
from typing import Any

from stream_logreg.api.arguments import names_in
from stream_logreg.api.model import Model
from stream_logreg.api.online import FilePath
from stream_logreg.durations import with_wait_in_seconds
from stream_logreg.errors import Refusal
from stream_logreg.jobs.learn import learn as learn_job
from stream_logreg.jobs.monitors import OnProgress
from stream_logreg.settings import RunOptions
from stream_logreg.sources.memory.source import MemorySource
from stream_logreg.stores.objects import location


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
    schema_registry: str | None = None,
    schema: FilePath | None = None,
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
    if checkpoint is not None and not isinstance(checkpoint, str | os.PathLike):
        raise Refusal(
            "The second argument is a checkpoint's path, not the labels. Put those in the records and name them, as in "
            "learn(frame.assign(y=y), label='y'), or use stream_logreg.sklearn.LogisticRegression().fit(X, y)."
        )
    path, config = None if checkpoint is None else location(checkpoint), Path(kafka_config) if kafka_config else None
    late, file = (None if name is None else os.fspath(name) for name in (labels, schema))
    run = RunOptions(path, follow, start, until_end, group, config, late, schema_registry, file)
    rest = with_wait_in_seconds(options), run, checkpoint_every, progress, stop or threading.Event()
    names = names_in(source)
    if names is None:
        if workers or ray or run != RunOptions(path):
            raise Refusal("The options for topics, following, late labels and workers need a file or a topic.")
        return Model(learn_job(lambda settings: MemorySource(source, settings.passes + settings.full_batch), *rest))
    if workers or ray:
        from stream_logreg.cluster.job import learn_on_cluster  # Ray is an extra

        return Model(learn_on_cluster(names, *rest, workers, ray))
    return Model(learn_job(names, *rest))
