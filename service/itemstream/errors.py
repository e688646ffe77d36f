"""Errors whose message, a cause and a remedy, is all that the user needs to see."""


class ItemstreamError(Exception):
    """The work cannot go on. The command line prints the message and exits with status 1."""


class UsageError(ItemstreamError, ValueError):
    """A setting or an argument is wrong. The command line exits with status 2."""


class StopRequestedError(Exception):
    """Unwinds a stage when the service is asked to stop."""


class StaleError(Exception):
    """What a stage knew when it began no longer holds, so it must begin again."""
