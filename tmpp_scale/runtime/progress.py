"""Progress bars and notices, shown only when stderr is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress, TimeElapsedColumn


def notify(message: str) -> None:
    """Tell someone who is watching why they wait."""
    if sys.stderr.isatty():
        print(message, file=sys.stderr)


@contextmanager
def progress_bar(label: str, steps: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. The bar vanishes at the end."""
    if not sys.stderr.isatty():
        yield lambda: None
        return

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as progress:
        bar = progress.add_task(label, total=steps if steps > 1 else None)
        yield lambda: progress.advance(bar)
