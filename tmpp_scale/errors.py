"""The one error that users are meant to see."""


class TmppError(ValueError):
    """A mistake in the input or the settings. The message names the place and the cause."""
