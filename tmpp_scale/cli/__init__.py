"""The `tmpp` command. Each command is a thin front on a public function, which it loads late."""

import gc
import os
import threading

import click

from tmpp_scale.cli import counts, events, examples, findings, roles, stores
from tmpp_scale.cli.messages import with_flags
from tmpp_scale.errors import TmppError
from tmpp_scale.version import __version__

_JOBS = (examples, counts, findings, events, roles, stores)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TmppError, OSError) as error:
            raise click.ClickException(with_flags(str(error))) from None
        except KeyboardInterrupt:
            # The job has cleaned up. Python would now wait for kernels that are still running.
            click.echo("Interrupted. A long job resumes if the command is repeated.", err=True)
            os._exit(130)
        except MemoryError:
            raise click.ClickException("the machine ran out of memory; lower --memory") from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for job in _JOBS:
            with formatter.section(job.TITLE):
                formatter.write_dl(
                    [(f"{own.name:{width}}", own.get_short_help_str(80)) for own in job.COMMANDS]
                )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tmpp-scale")
def tmpp() -> None:
    """Find the role that each node plays in a network of timestamped interactions."""


for _job in _JOBS:
    for _command in _job.COMMANDS:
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
