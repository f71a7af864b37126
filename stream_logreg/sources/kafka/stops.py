"""The places in a log that can't be read past, each as a refusal with its way out."""

from stream_logreg.sources.kafka.address import Address
from stream_logreg.sources.kafka.errors import NeedsSeek
from stream_logreg.sources.kafka.runs import Oversized, Unreadable
from stream_logreg.sources.kafka.wire.batches import OLD_FORMAT
from stream_logreg.sources.kafka.wire.compression import MAX_BATCH_BYTES, MAX_BATCH_RECORDS

_RANGES_SHOWN = 4


def lost_to_retention(address: Address, lost: dict[int, range], everywhere: bool) -> NeedsSeek:
    ranges = [f"{offsets[0]} to {offsets[-1]} of partition {number}" for number, offsets in lost.items()]
    if len(ranges) > _RANGES_SHOWN:
        ranges[_RANGES_SHOWN:] = [f"more in {len(ranges) - _RANGES_SHOWN} other partitions"]
    # A plain `earliest` would rewind the partitions that lost nothing.
    to = "earliest" if everywhere else ",".join(f"{number}=earliest" for number in lost)
    return NeedsSeek(
        f"Retention deleted offsets of {address.topic} before they were learned: {', '.join(ranges)}.\n"
        "To skip them and keep the model, run ",
        address.seek_command(to),
    )


def truncated(address: Address, number: int, offset: int, agreed: int) -> NeedsSeek:
    return NeedsSeek(
        f"The log of {address.topic}, partition {number}, was truncated: "
        f"it no longer holds what was read up to offset {offset}.\n"
        f"To keep the model and go on from offset {agreed}, run ",
        address.seek_command(f"{number}={agreed}"),
    )


def unreadable(address: Address, number: int, fault: Unreadable | Oversized) -> NeedsSeek:
    if isinstance(fault, Oversized):
        return NeedsSeek(
            f"Offsets {fault.first_offset} to {fault.last_offset} of {address.topic}, partition {number}, are one "
            f"compressed batch that unpacks to over {MAX_BATCH_BYTES >> 20} MiB or {MAX_BATCH_RECORDS:,} records.\n"
            "Lower the producer's batch size, and skip it with ",
            address.seek_command(f"{number}={fault.last_offset + 1}"),
        )
    place = f"Offset {fault.offset} of {address.topic}, partition {number},"
    skip = address.seek_command(f"{number}={fault.offset + 1}")
    what = "is in a format older than Kafka 0.11" if fault.state == OLD_FORMAT else "is damaged (bad CRC or layout)"
    return NeedsSeek(
        f"{place} starts a batch that {what}.\nSkip it with ", skip, ", or a later offset if the batch goes on."
    )
