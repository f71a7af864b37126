"""From what a user names to Sources."""

import logging
from contextlib import closing
from itertools import takewhile

from stream_logreg.errors import Refusal
from stream_logreg.records.positions import Moves, Positions, move
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.files.content import STDIN
from stream_logreg.sources.files.follow import FollowedFiles
from stream_logreg.sources.files.follow_objects import FollowedObjects
from stream_logreg.sources.files.known import KnownFiles
from stream_logreg.sources.files.partitions import Order
from stream_logreg.sources.files.position import FILE, LABEL_FILE
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.kafka.address import each_topic
from stream_logreg.sources.source import Source
from stream_logreg.stores.objects import is_object

log = logging.getLogger("stream_logreg")

SAME_TOPIC = "labels:"  # the prefix of a topic's key as the labels, where it is the events too


def is_topic(name: str) -> bool:
    return name.startswith("kafka:")


def open_source(
    name: str, settings: Settings, run: RunOptions, positions: Moves | None = None, prefix: str = FILE
) -> Source:
    """One source, read once. Without `positions`, every file is read whole, even one that repeats another."""
    if is_topic(name):
        return _open_topics([name], settings, run, positions or {}, prefix)
    return FileSource.of([name], settings, None if positions is None else KnownFiles(positions, prefix), run.checkpoint)


def open_to_learn(
    names: list[str], settings: Settings, run: RunOptions, positions: Positions, prefix: str = FILE, mixes: bool = False
) -> list[Source]:
    """Files, topics, or files and then topics. The keys of the files' positions start with `prefix`.

    `mixes` says that the caller mixes the records of partitions by rank.
    """
    files = list(takewhile(lambda name: not is_topic(name), names))
    topics, passes = names[len(files) :], settings.passes + settings.full_batch
    if not names or not all(map(is_topic, topics)):
        raise Refusal("Name files, topics, or files and then topics.")
    if (topics or run.follow) and settings.full_batch:
        raise Refusal("--full-batch needs files that end, so it can't learn a topic or --follow.")
    if run.follow and (topics or STDIN in files or passes > 1 or settings.shuffle):
        raise Refusal("--follow reads files once and in order: not stdin or a topic, and with --passes 1 --no-shuffle.")
    known = KnownFiles(positions, LABEL_FILE if prefix == SAME_TOPIC else prefix)
    order = Order.BY_NAME if settings.shuffle else Order.IN_TURNS if mixes else Order.BY_TIME
    if run.follow and len(set(map(is_object, files))) > 1:
        raise Refusal("--follow takes files or objects, not both. Learn one kind first, and then follow the other.")
    if run.follow and is_object(files[0]):
        return [FollowedObjects(files, settings, known, run.checkpoint, order)]
    if run.follow:
        return [FollowedFiles(files, settings, known, positions, run, order)]
    sources: list[Source] = [FileSource.of(files, settings, known, run.checkpoint, passes, order)] if files else []
    if topics:
        sources.append(_topics_after(bool(files), known, topics, settings, run, positions, prefix))
    return sources


def _open_topics(urls: list[str], settings: Settings, run: RunOptions, positions: Moves, prefix: str) -> Source:
    from stream_logreg.sources.kafka.messages import topic_format  # kafka-python is slow to import
    from stream_logreg.sources.kafka.source import TopicSource
    from stream_logreg.sources.kafka.topics import Topics

    format, own = topic_format(settings, run), prefix if prefix == SAME_TOPIC else ""
    topics = [TopicSource(url, positions, run, format, prefix=own) for each in urls for url in each_topic(each)]
    if len({topic.key for topic in topics}) < len(topics):
        raise Refusal("Two of these topics have the same name, by which a checkpoint knows them.")
    return topics[0] if len(topics) == 1 else Topics(topics)


def _topics_after(
    has_files: bool,
    known: KnownFiles,
    urls: list[str],
    settings: Settings,
    run: RunOptions,
    positions: Positions,
    prefix: str,
) -> Source:
    topics = _open_topics(urls, settings, run, positions, prefix)
    if topics.knows():
        if run.start:
            log.info(
                "Resuming %s from the checkpoint: --from is for a new topic, and `seek` moves this one.", topics.name
            )
        return topics
    if not run.start and (has_files or len(known)):
        raise Refusal(
            f"This model has learned files, which may hold the same records as {topics.name}.\n"
            "Say where the topic takes over: --from earliest, --from latest or --from TIME."
        )
    if has_files:
        # Fix the start now, or "latest" would pass over all that arrives while the files are learned.
        with closing(topics.read()) as chunks:
            move(positions, next(chunks).position(0))
        return _open_topics(urls, settings, run, positions, prefix)
    if settings.passes > 1 or settings.shuffle:
        log.warning("A topic is read once and in order. --passes and --shuffle apply to files only.")
    return topics
