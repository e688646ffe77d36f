"""Errors whose message, a cause and a remedy, is all that the user needs to see."""


class ItemstreamError(Exception):
    """The work cannot go on. The command line prints the message and exits with status 1."""


class UsageError(ItemstreamError, ValueError):
    """A setting or an argument is wrong. The command line exits with status 2."""
