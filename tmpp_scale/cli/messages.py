"""Word the library's messages for the command line."""

import re
import shlex
from ast import literal_eval

import click

_KEYWORD = re.compile(r"""`(\w+)(?:=(True|False|[\d.]+|'[^']*'|"[^"]*"))?`""")


def with_flags(message: str, commands: list[click.Command]) -> str:
    """Turn `time_unit='ms'` into --time-unit ms. Of two flags for a keyword, the later counts."""
    options = {
        option.name: option
        for command in commands
        for option in command.params
        if isinstance(option, click.Option)
    }

    def flag(found: re.Match[str]) -> str:
        if (option := options.get(found[1])) is None:
            return found[0]
        value = True if found[2] is None else literal_eval(found[2])
        name = ((value is False and option.secondary_opts) or option.opts)[-1]
        return name if isinstance(value, bool) else f"{name} {shlex.quote(str(value))}"

    return _KEYWORD.sub(flag, message)
