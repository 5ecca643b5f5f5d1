"""The one error that users are meant to see."""


class TmppError(ValueError):
    """A mistake in the input or the settings. The message names the place and the cause.

    It names an option as Python does, in backticks: `memory`, `force=True`, `time_unit='ms'`.
    The command line rewrites those as its flags.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> try:
    ...     ts.simulate(seed=-1)
    ... except ts.TmppError as error:
    ...     print(error)
    `seed` must be a whole number of at least 0, not -1
    """
