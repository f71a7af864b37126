"""From the sources that a user names to one Stream."""

from stream_logreg.checkpoint.contents import JOIN, Checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.settings import option
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.reach import Reach
from stream_logreg.streams.side import open_side
from stream_logreg.streams.stream import Stream


def stream_to_learn(sources: list[str], checkpoint: Checkpoint, decoder: Decoder, reach: Reach) -> Stream:
    """The sources from where the checkpoint left each, joined with their late labels if there are any."""
    if reach.labels is None:
        check_unjoined(checkpoint)
        return open_side(sources, decoder, checkpoint.positions, reach, checkpoint.model.learned > 0).stream
    from stream_logreg.streams.join.setup import joined_stream  # its many kernels are slow to import

    return joined_stream(sources, reach.labels, checkpoint, decoder, reach)


def check_unjoined(checkpoint: Checkpoint) -> None:
    if JOIN in checkpoint.positions:
        raise Refusal(
            "This checkpoint joins events with late labels. Name them again with --labels SOURCE, "
            "or start a new checkpoint."
        )
    if given := [name for name in ("join_on", "wait", "time") if getattr(checkpoint.settings, name)]:
        raise Refusal(f"{option(given[0])} is for late labels, and needs --labels SOURCE.")
