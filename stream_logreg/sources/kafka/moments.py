"""The moments that `--from` and `seek --to` name."""

from stream_logreg.durations import parse_time
from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.cluster import EARLIEST, LATEST


def parse_moment(text: str) -> int:
    """EARLIEST, LATEST, or milliseconds since 1970. A time without a zone is UTC."""
    if text in ("earliest", "latest"):
        return EARLIEST if text == "earliest" else LATEST
    try:
        return max(0, round(parse_time(text) * 1000))
    except ValueError:
        raise Refusal(
            f"Can't read {text!r} as a place in a topic. Give earliest, latest or a time such as 2026-03-01T12:00Z; "
            "seek also takes offsets by partition, such as 0=1500,1=latest."
        ) from None
