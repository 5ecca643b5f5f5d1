"""Word the library's messages for the command line."""

import re
import shlex
from ast import literal_eval

import click

_KEYWORD = re.compile(r"""`(\w+)(?:=(True|False|[\d.]+|'[^']*'|"[^"]*"))?`""")


def with_flags(message: str) -> str:
    """Turn `time_unit='ms'` into --time-unit ms. The flags of the running command go first."""
    root = click.get_current_context().find_root()
    assert isinstance(root.command, click.Group)
    known = root.command.commands
    commands = [*known.values(), known[str(root.invoked_subcommand)]]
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
