"""Commands that follow roles over time."""

COMMANDS = ()
