"""Looks behind the library's errors for what really happened."""

import ssl
from collections.abc import Iterator

from kafka import errors


class BatchTooLargeError(errors.CorruptRecordError):  # type: ignore[misc]
    """A batch is past the limit once decompressed. As with damage, reading cannot pass it."""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and those behind it, which the library keeps as context or as an argument."""
    while error is not None:
        yield error
        wrapped = (part for part in error.args if isinstance(part, BaseException))
        error = next(wrapped, error.__context__)


def is_refusal(error: BaseException) -> bool:
    """Tell a failure of trust, credentials or protocol from a connection that was merely lost."""
    return any(
        isinstance(
            cause,
            errors.SaslAuthenticationFailedError
            | errors.UnsupportedSaslMechanismError
            | errors.IllegalSaslStateError
            | errors.InvalidReceiveError
            | ssl.SSLCertVerificationError,
        )
        or (isinstance(cause, ssl.SSLError) and "ALERT" in (getattr(cause, "reason", "") or ""))
        for cause in causes(error)
    )
