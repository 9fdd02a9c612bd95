"""Errors that mean something to every service."""


class SetupError(Exception):
    """The installation or its settings are wrong. The text is one line, with the cause and the remedy."""


class Outage(Exception):
    """Something that we depend on is unavailable. The message is tried again for as long as that lasts."""
