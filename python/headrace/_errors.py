"""The exceptions, and Iggy's numbers and words for them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace._info import SendMessagesConfirmation
    from headrace._native import SendMessage

# For failures that arise in the client, and so come without a number from the server.
_CODES = {
    "unknown_command": 3,
    "invalid_argument": 4,
    "unsupported": 5,
    "disconnected": 8,
    "not_connected": 61,
    "buffer_timeout": 4052,
    "buffer_full": 4055,
    "producer_closed": 4057,
}
_UNSPECIFIED = 1
_SENT_WHILE_DISCONNECTED = 4050
_NOT_FOUND_BY_NAME = {"stream_not_found": 1010, "topic_not_found": 2011, "group_not_found": 5003}
_OPTION_KINDS = {
    4041: "unsupported_option_key",
    4103: "option_not_updatable",
    4105: "read_only_option",
    4106: "stream_encryption_unavailable",
    4107: "unsupported_critical_option",
}

# Programs search an error's text for these. A refusal has no fields, so Iggy's SDK prints each id
# as 0 and each name as nothing.
_WORDS = {
    3: "Invalid command",
    5: "Feature is unavailable",
    8: "Disconnected",
    20: "Resource with key:  was not found.",
    30: "Stale client",
    40: "Unauthenticated",
    41: "Unauthorized",
    42: "Invalid credentials",
    43: "Invalid username",
    44: "Invalid password",
    46: "User already exists",
    51: "Personal access token:  for user with ID: 0 already exists",
    53: "Invalid personal access token",
    61: "Not connected, Disconnected",
    70: "Invalid encryption key",
    1009: "Stream with ID: 0 was not found.",
    1010: "Stream with name:  was not found.",
    1012: "Stream with name:  already exists.",
    1013: "Invalid stream name",
    2010: "Topic with ID: 0 for stream with ID: 0 was not found.",
    2011: "Topic with name:  for stream with ID:  was not found.",
    2013: "Topic with name:  for stream with ID: 0 already exists.",
    2014: "Invalid topic name",
    2015: "Too many partitions",
    2019: "Invalid partitions count",
    3007: "Partition with ID: 0 for topic with ID: 0 for stream with ID: 0 was not found.",
    3021: "Consumer offset for consumer with ID: 0 was not found.",
    4009: "Invalid messages count",
    4041: "Unsupported option key",
    4042: "Invalid option value",
    4050: "Cannot send messages due to client disconnection",
    4052: "Background send timeout",
    4055: "Background send buffer overflow",
    4100: "Invalid offset",
    5000: "Consumer group with ID: 0 for topic with ID: 0 was not found.",
    5003: "Consumer group with name:  for topic with ID: 0 was not found.",
    5004: "Consumer group with name:  for topic with ID: 0 already exists.",
    5005: "Invalid consumer group name",
    5006: "Consumer group member with client ID: 0 for group with ID: 0 for topic with ID: 0 "
    "was not found.",
    8000: "Invalid connection string",
}


class IggyError(RuntimeError):
    """A failure in the server, the connection or the client library.

    `code` is Iggy's number for it, or 1 if Iggy has none. `status` is the library's name for it,
    such as "topic_not_found" or "timeout". `explanation` is its text without Iggy's words.
    """

    code: int = _UNSPECIFIED
    status: str = "unknown"
    explanation: str = ""


class OptionError(IggyError):
    """The server refused an option. `kind` is Iggy's name for why, such as "read_only_option"."""

    @property
    def kind(self) -> str:
        return _OPTION_KINDS.get(self.code, "unknown")


class BarrierFormatError(IggyError):
    """A record of the topic that publishes cuts does not match its layout."""


class ProducerSendError(IggyError):
    """Messages that a producer could not deliver. `__cause__` is the first reason.

    `failed` are the messages, in order. Its first `uncertain` may have been stored after all, and
    the rest were not. `committed` tells where the earlier part of a direct send went.

    `failed_count` exceeds `len(failed)` if a background producer had too many to keep. A flush or
    shutdown may report several requests at once: `failures` then has an error for each, with its
    own `stream` and `topic`.
    """

    code = 4056
    status = "producer_send_failed"
    cause: str
    failed: list[SendMessage]
    failed_count: int
    uncertain: int
    committed: list[SendMessagesConfirmation]
    stream: str | int
    topic: str | int
    failures: Sequence[ProducerSendError] = ()
    operation_id: None = None


def library_error(status: str, code: int, explanation: str) -> IggyError:
    code = code or _CODES.get(status, _UNSPECIFIED)
    words = _WORDS.get(code)
    family = OptionError if code in _OPTION_KINDS else IggyError
    if status == "barrier_format":
        family = BarrierFormatError
    error = family(f"{explanation} [Iggy error {code}: {words}]" if words else explanation)
    error.code, error.status, error.explanation = code, status, explanation
    return error


@contextmanager
def looking_up(**refs: str | int) -> Iterator[None]:
    """Iggy's producers and consumers have other numbers for a missing name than for an id."""
    try:
        yield
    except IggyError as error:
        if not isinstance(refs.get(error.status.removesuffix("_not_found")), str):
            raise
        code = _NOT_FOUND_BY_NAME[error.status]
        raise library_error(error.status, code, error.explanation) from None


def send_error(
    cause: IggyError,
    destination: tuple[str | int, str | int],
    failed: list[SendMessage],
    *,
    uncertain: int = 0,
    failed_count: int = 0,
    committed: Sequence[SendMessagesConfirmation] = (),
) -> ProducerSendError:
    if cause.status == "not_connected":
        cause = library_error(cause.status, _SENT_WHILE_DISCONNECTED, cause.explanation)
    error = ProducerSendError(f"Producer send failed: {cause}")
    error.__cause__ = cause
    error.cause = error.explanation = str(cause)
    error.stream, error.topic = destination
    error.failed, error.failed_count = failed, failed_count or len(failed)
    error.uncertain, error.committed = uncertain, list(committed)
    return error
