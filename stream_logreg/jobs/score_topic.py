"""Score a topic into another, with exactly one message for each event, through any crash."""

import logging
import threading
import time
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from stream_logreg.checkpoint.watch import Watcher
from stream_logreg.errors import Refusal
from stream_logreg.features.reader import Purpose
from stream_logreg.jobs.score import Scoring
from stream_logreg.native.arrays import Integers, Texts
from stream_logreg.native.texts import joined
from stream_logreg.pipeline.monitors.rejects import RejectReport
from stream_logreg.records.causes import FILTERED
from stream_logreg.records.positions import position_of
from stream_logreg.scoring.scorer import Scored
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sinks.scores import score_messages
from stream_logreg.sinks.topic import existing_or_new
from stream_logreg.sinks.transactions import TransactionalProducer
from stream_logreg.sources.choice import is_topic, open_source
from stream_logreg.sources.kafka.address import Address, each_topic, parse_address
from stream_logreg.sources.kafka.cluster import LATEST, Cluster
from stream_logreg.sources.kafka.errors import NeedsSeek, patiently
from stream_logreg.sources.kafka.position import TopicPosition
from stream_logreg.sources.kafka.security import Security, read_security
from stream_logreg.sources.source import Source
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")

_BACKLOG_SECONDS = 0.2  # for which scores are gathered while more events wait, since few large batches cost less
_IDLE_SECONDS = 3600  # between commits, since Kafka forgets offsets and producers that are not used for a week


def score_topic(
    path: Location,
    source: str,
    to: str,
    options: dict[str, Any],
    run: RunOptions,
    id_field: str | None,
    threshold: float,
    explain: bool,
    stop: threading.Event,
) -> tuple[int, int]:
    """Returns how many messages were written, and how many of those are errors."""
    events, scores = _addresses(source, to)
    watcher = Watcher(path)
    id_field = id_field or watcher.checkpoint.settings.join_fields()[0] or "id"
    security, rejects = read_security(run.kafka_config, scores), RejectReport()
    with Cluster(scores, security) as cluster:
        writer = _Writer(events, cluster, security, run)

        def open_events(settings: Settings) -> Source:
            positions = {events.key: writer.position} if writer.position else {}
            return open_source(source, settings, replace(run, group=None, is_prompt=True), positions)

        purpose = Purpose(copied=id_field, filters="where" in options)
        try:
            with closing(Scoring(watcher, open_events, options, run, purpose, lasting=True).__iter__()) as scoring:
                for scored in scoring:
                    rejects.note(scored.batch, scored.batch.rejected())
                    writer.write(scored, threshold, explain)
                    if stop.is_set():
                        break
        except NeedsSeek as refusal:  # a scorer's offsets are not in the checkpoint
            raise refusal.advising("this command with a new --group, and --from where it should start") from None
        writer.commit()
    return writer.producer.delivered, rejects.counts.total()


def _addresses(source: str, to: str) -> tuple[Address, Address]:
    if not is_topic(source) or not is_topic(to) or len(each_topic(source)) > 1:
        raise Refusal("--to scores one topic into another. For a file, leave it out, or `publish` the file first.")
    events, scores = parse_address(source), parse_address(to)
    if events.topic == scores.topic:
        raise Refusal(f"The scores would go into {events.topic} among the events, and be scored in turn. Name another.")
    return events, scores


class _Writer:
    """An event's message goes to the partition of the same number, so that each key's keep their order."""

    def __init__(self, events: Address, cluster: Cluster, security: Security, run: RunOptions) -> None:
        with Cluster(events, read_security(run.kafka_config, events)) as theirs:
            metadata = patiently(theirs.metadata)
        own = existing_or_new(cluster, security, len(metadata.leaders))
        if own.cluster_id != metadata.cluster_id:
            raise Refusal("The two topics are on different clusters, which no transaction spans. Use the same one.")
        name = run.group or f"stream-logreg.{events.topic}.{cluster.address.topic}"
        self._events, self._partitions = events, len(own.leaders)
        self.producer = TransactionalProducer(cluster, own, name)
        self._committed = self.position = self.producer.committed(events.topic, metadata)
        self._committed_at = time.monotonic()
        self._held: list[tuple[Texts, Texts, Integers]] = []  # values, keys and partitions
        if (
            not self.position
            and not run.start
            and any(patiently(lambda: cluster.offsets(cluster.metadata(), LATEST)).values())
        ):
            raise Refusal(
                f"{cluster.address.topic} has messages, but the group {name} has no offsets to go on from: it is new, "
                "or Kafka has forgotten it.\nSay where to start: --from earliest, --from latest or --from TIME."
            )
        if self.position and run.start:
            log.info("Going on from the offsets of the group %s: --from is for a new one.", name)

    def write(self, scored: Scored, threshold: float, explain: bool) -> None:
        batch = scored.batch
        if envelopes := batch.envelopes:
            rows = np.flatnonzero(batch.records["cause"] != FILTERED)
            keys = Texts(batch.data, envelopes.key_starts, envelopes.key_ends).chosen(rows)
            values = score_messages(scored, threshold, explain).chosen(rows)
            self._held.append((values, joined([keys]), envelopes.partitions[rows] % self._partitions))
        self.position = position_of(TopicPosition, batch.position(len(batch)), self._events.key) or self.position
        waited = time.monotonic() - self._committed_at
        if batch.caught_up or not self._committed or waited > _BACKLOG_SECONDS:
            self.commit(even_if_idle=waited > _IDLE_SECONDS)

    def commit(self, even_if_idle: bool = False) -> None:
        if self.position and (self.position != self._committed or even_if_idle):
            self._send()
            self.producer.commit(self._events.topic, self.position)
            self._committed, self._committed_at = self.position, time.monotonic()

    def _send(self) -> None:
        if not self._held:
            return
        (values, keys, parts), self._held = zip(*self._held, strict=True), []
        all_values, all_keys, partitions = joined(values), joined(keys), np.concatenate(parts)
        self.producer.add(numbers := np.unique(partitions).tolist())
        for number in numbers:
            rows = np.flatnonzero(partitions == number)
            self.producer.send(all_values.chosen(rows), all_keys.chosen(rows), number)
