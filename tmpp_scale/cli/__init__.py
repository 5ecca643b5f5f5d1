"""The `tmpp` command. Each command is a thin front on a public function, which it loads late."""

import gc
import os
import threading
from typing import Any

import click

from tmpp_scale import __version__
from tmpp_scale.cli import counts, findings, roles, stores
from tmpp_scale.cli.messages import with_flags
from tmpp_scale.errors import TmppError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TmppError, OSError) as error:
            commands = [*self.commands.values(), self.commands[str(ctx.invoked_subcommand)]]
            raise click.ClickException(with_flags(str(error), commands)) from None
        except KeyboardInterrupt:
            # The job has cleaned up. Python would now wait for kernels that are still running.
            click.echo("Interrupted. A long job resumes if the command is repeated.", err=True)
            os._exit(130)
        except MemoryError:
            raise click.ClickException("the machine ran out of memory; lower --memory") from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tmpp-scale")
def tmpp() -> None:
    """Find the role that each node plays in a network of timestamped interactions."""


for _module in (counts, stores, findings, roles):
    for _command in _module.COMMANDS:
        tmpp.add_command(_command)


def main() -> None:
    # Libraries make a great many objects as they load. Searching those for cycles, then and
    # again at exit, would take a third of a short run, so only long runs collect any.
    gc.disable()
    resume = threading.Timer(3, gc.enable)
    resume.daemon = True
    resume.start()
    try:
        tmpp(prog_name="tmpp")
    finally:
        gc.freeze()
