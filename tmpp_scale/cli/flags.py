"""Flags that several commands share. Their names are those of the Python keywords."""

from collections.abc import Callable

import click

type Command = Callable[..., object]
type Decorator = Callable[[Command], Command]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def output(metavar: str, text: str, required: bool = True) -> Decorator:
    return click.option("-o", "--output", metavar=metavar, required=required, help=text)


def given[Value](arguments: dict[str, Value]) -> dict[str, Value]:
    """Leave it to the function to choose what the user has not."""
    return {name: value for name, value in arguments.items() if value is not None}


table = output("TABLE", "A .csv or .parquet file.  [default: CSV on stdout]", required=False)
how_many = click.option("-n", type=int, default=10, show_default=True, help="How many to list.")
edges = click.argument("edges", nargs=-1, required=True)
force = click.option("--force", is_flag=True, help="Replace an existing result.")
ties = click.option(
    "--ties",
    type=click.Choice(["strict", "order"]),
    default="strict",
    show_default=True,
    help="Edges at equal times never share an instance, or follow the order of their rows.",
)
origin = click.option(
    "--origin", metavar="TIME", help="A time at which a snapshot begins, as 2024-01-01."
)
motifs = together(
    click.option(
        "--motif",
        "motifs",
        metavar="FAMILY|NAME=PATTERN",
        multiple=True,
        callback=lambda context, parameter, chosen: chosen or None,
        help="Other motifs than the 36, as laundering or 'ring=a>b b>c c>a'. Repeatable.",
    ),
    click.option("--max-gap", metavar="G", help="The longest time from one edge to the next."),
    click.option(
        "--consecutive", is_flag=True, help="No other edge may fall between a node's own."
    ),
)
allow_slow = click.option("--allow-slow", is_flag=True, help="Go on with a search of over an hour.")
tail = click.option(
    "--tail/--no-tail", default=True, help="Keep the last edges in the store, for tmpp update."
)
one_delta = click.option("--delta", metavar="D", help="Which delta to use, if there are several.")
positionless = click.option(
    "--positionless", is_flag=True, default=None, help="Sum each motif's positions."
)

reading = together(
    click.option("--columns", metavar="SOURCE,TARGET,TIME", help="Names, or numbers from 1."),
    click.option("--separator", metavar="MARK", help="What parts the fields of text, as ';'."),
    click.option("--header/--no-header", default=None, help="Whether the first row has names."),
    click.option("--skip-rows", type=int, metavar="N", help="Pass over the first N lines."),
    click.option(
        "--bipartite/--no-bipartite",
        default=None,
        help="Whether sources and targets are two kinds of node, with ids of their own.",
    ),
    click.option("--split-targets", metavar="SEP", help="What parts several targets in a field."),
    click.option("--time-unit", metavar="UNIT", help="What numeric times count: s, ms, us, ns..."),
    click.option("--time-format", metavar="FORMAT", help="A strftime pattern, as '%d/%m/%Y'."),
    click.option("--decimal", metavar="MARK", help="The decimal mark of numeric times: . or ,"),
    click.option("--encoding", metavar="NAME", help="The encoding of text that is not UTF-8."),
    click.option(
        "--missing",
        metavar="WORD",
        multiple=True,
        callback=lambda context, parameter, words: words or None,
        help="An id that means no value, in place of the usual NULL and others. Repeatable.",
    ),
    click.option("--skip-bad-rows", is_flag=True, help="Drop and count unreadable rows."),
    click.option("--where", metavar="SQL", help="Read only these rows, as 'amount > 10000'."),
    click.option("--since", metavar="T", help="Read only the rows from this time on."),
    click.option("--until", metavar="T", help="Read only the rows before this time."),
    click.option(
        "--largest-scc", is_flag=True, help="Keep only the largest strongly connected component."
    ),
)
resources = together(
    click.option("--memory", metavar="SIZE", help="Peak memory, as 2GB.  [default: half of all]"),
    click.option("--workers", type=int, metavar="N", help="Threads.  [default: one per core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler."),
    click.option("--scratch", metavar="DIR", help="For temporary files.  [default: by the output]"),
)
running = together(resources, force)
