"""Commands that turn counts into findings."""

COMMANDS = ()
