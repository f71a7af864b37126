"""A cluster run opens its sources again each time that it goes from learning alone to rounds, or back."""

import logging

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.cluster.stream import ClusterStream
from stream_logreg.settings import RunOptions
from stream_logreg.sources.kafka.position import TopicPosition

TOPIC = "kafka://127.0.0.1:1/clicks"  # nothing connects before it is read


def test_only_a_run_that_resumes_a_topic_is_told_that_from_does_not_apply(caplog):
    caplog.set_level(logging.INFO, "stream_logreg")
    checkpoint, run = Checkpoint.new({}), RunOptions(start="earliest")
    stream = ClusterStream([TOPIC], checkpoint, run, [])
    checkpoint.positions["kafka:clicks"] = TopicPosition()
    stream.reopen()
    assert "--from" not in caplog.text
    ClusterStream([TOPIC], checkpoint, run, []).reopen()
    assert caplog.text.count("--from is for a new topic") == 1
