"""Write a file so that it appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it to `path` if all goes well."""
    draft = path.with_name(f".{uuid4().hex[:12]}.partial{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_output_file(output: PathName, force: bool) -> Path:
    """Refuse a name that is taken, and make its folder. Call this before any long work."""
    path = Path(output).expanduser()
    if path.is_dir():
        raise TmppError(f"{path} is a folder; give the name of a file to write")
    if path.exists() and not force:
        raise TmppError(f"{path} exists; replace it with --force")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
