"""Learn some sources into a checkpoint, across workers."""

import threading
from contextlib import ExitStack, closing, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.cluster.driver import Driver
from stream_logreg.cluster.runtime import connected, require_ray
from stream_logreg.cluster.stream import ClusterStream
from stream_logreg.errors import Refusal
from stream_logreg.jobs.learn import parse_interval
from stream_logreg.jobs.monitors import OnProgress, standard_monitors
from stream_logreg.jobs.resume import resume
from stream_logreg.pipeline.monitors.heartbeat import Heartbeat
from stream_logreg.settings import RunOptions
from stream_logreg.sources.choice import is_topic
from stream_logreg.sources.files.content import STDIN
from stream_logreg.sources.kafka.address import each_topic

if TYPE_CHECKING:
    from stream_logreg.cluster.pool import WorkerPool


def learn_on_cluster(
    sources: list[str],
    options: dict[str, Any],
    run: RunOptions,
    every: str | int = "30s",
    on_progress: OnProgress | None = None,
    stop: threading.Event | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> Checkpoint:
    """As `jobs.learn.learn`. Ray is started, or joined, only once there is a round for it."""
    interval, stop = parse_interval(str(every)), stop or threading.Event()
    require_ray(ray_address)
    with CheckpointWriter(run.checkpoint) if run.checkpoint else nullcontext() as writer, ExitStack() as stack:
        checkpoint, remembered, has_changed = resume(writer, options)
        heartbeat = stack.enter_context(Heartbeat(checkpoint, run.checkpoint))
        _refuse_what_needs_one_learner(sources, checkpoint, run)

        @cache
        def start_pool() -> WorkerPool:
            stack.enter_context(connected(ray_address))
            from stream_logreg.cluster.pool import WorkerPool  # Ray reads its settings when it is imported

            return WorkerPool(workers, stop)

        heartbeat.stream = stream = stack.enter_context(closing(ClusterStream(sources, checkpoint, run, remembered)))
        monitors = [*standard_monitors(checkpoint, stream, writer, on_progress), heartbeat]
        Driver(checkpoint, writer, stream, monitors, interval, stop, has_changed).run(start_pool)
    return checkpoint


def _refuse_what_needs_one_learner(sources: list[str], checkpoint: Checkpoint, run: RunOptions) -> None:
    settings = checkpoint.settings
    paths = [Path(source) for source in sources if not is_topic(source)]
    topics = [topic for source in sources if is_topic(source) for topic in each_topic(source)]
    pipes = STDIN in sources or any(path.is_fifo() or path.is_char_device() for path in paths)
    for name, applies, why in [
        ("Stdin or a pipe", pipes, "a round can't be read again from it"),
        ("More than one topic", len(topics) > 1, "one process merges them"),
        ("--follow", run.follow, "one process tracks the files' rotation"),
        ("--labels", run.labels, "an event and its label must meet in one process"),
        ("--shuffle", settings.shuffle, "one process holds the shuffled order"),
        ("--full-batch", settings.full_batch, "its one step a pass leaves nothing to merge"),
        ("--l1", settings.l1, "a merge would not keep its exact zeros"),
    ]:
        if applies:
            raise Refusal(f"{name} can't be used across workers: {why}. Leave out --workers and --ray.")
