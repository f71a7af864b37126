"""Which of Kafka's errors stop a run, and how long the others are waited out."""

import time
from collections.abc import Callable

from kafka import errors

from stream_logreg.errors import PassingRefusal, Refusal

PATIENCE_SECONDS = 5.0  # with what may be a wrong address or name
RECOVERY_SECONDS = 120.0  # with a cluster that is known to be there
RETRY_SECONDS = 0.25

# These say that the request itself is wrong. Any other may pass, as may one that is newer than this list.
_LASTING = (
    *(errors.InvalidTopicError, errors.InvalidRequestError, errors.UnsupportedVersionError),
    *(errors.IllegalSaslStateError, errors.SaslAuthenticationFailedError),
    # Fetch and ListOffsets
    *(errors.CorruptRecordError, errors.UnsupportedCompressionTypeError, errors.UnsupportedForMessageFormatError),
    # Produce
    *(errors.InvalidRecordError, errors.InvalidTimestampError, errors.InvalidRequiredAcksError),
    *(errors.OutOfOrderSequenceNumberError, errors.InvalidProducerEpochError, errors.ProducerFencedError),
    errors.PolicyViolationError,
    # OffsetCommit
    *(errors.InvalidGroupIdError, errors.IllegalGenerationError, errors.GroupIdNotFoundError),
    *(errors.OffsetMetadataTooLargeError, errors.InvalidCommitOffsetSizeError),
)


class NeedsSeek(Refusal):
    """Reading can go on only from another offset. How to get there depends on who keeps the offsets."""

    def __init__(self, before: str, command: str, after: str = ".") -> None:
        super().__init__(before, command, after)

    def __str__(self) -> str:
        return "".join(self.args)

    def advising(self, command: str) -> NeedsSeek:
        before, _, after = self.args
        return NeedsSeek(before, command, after)


class Unavailable(Exception):
    """A failure that may pass. Its message names the cause."""


class MissingTopic(Unavailable):
    """It may pass: brokers hear of a new topic at slightly different times."""


class Recovering(Unavailable):
    """The cluster answers, but part of it is away or is electing a leader."""


def check(error_code: int, url: str) -> None:
    if not error_code:
        return
    error = errors.for_code(error_code)
    name = f"error {error_code}" if error.__name__ == "UnrecognizedBrokerError" else error.__name__
    if issubclass(error, errors.AuthorizationError):
        raise Refusal(f"Kafka denies access to {url} ({name}). Check this user's ACLs.")
    if error in _LASTING:
        raise Refusal(f"Kafka refused a request about {url} ({name}). Check the broker's log.")
    raise Recovering(f"the broker answered {name}; check its log")


class Patience:
    """With one thing that keeps failing. It lasts longer once the cluster has shown that it is there."""

    def __init__(self, first_seconds: float | None = None, recovery_seconds: float = RECOVERY_SECONDS) -> None:
        self._began, self._seconds = time.monotonic(), first_seconds or PATIENCE_SECONDS
        self._recovery_seconds = recovery_seconds

    def wait_after(self, failure: Unavailable) -> None:
        if isinstance(failure, Recovering):
            self._seconds = self._recovery_seconds
        if time.monotonic() > self._began + self._seconds:
            raise PassingRefusal(f"Kafka: {failure}.") from None
        time.sleep(RETRY_SECONDS)


def patiently[Result](attempt: Callable[[], Result], seconds: float | None = None) -> Result:
    """Retry for a while, then tell the user why not."""
    patience = Patience(seconds, seconds or RECOVERY_SECONDS)
    while True:
        try:
            return attempt()
        except Unavailable as failure:
            patience.wait_after(failure)
