"""Write a table, a page or a picture so that it appears whole or not at all."""

import errno
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.signals import unwinding_on_signals
from tmpp_scale.runtime.storage import PARTIAL, local_path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it to `path` if all goes well."""
    ending = f"{zlib.crc32(os.fsencode(path.name)):08x}{PARTIAL}{path.suffix}"
    for left_by_a_kill in path.parent.glob(f".*{ending}"):
        left_by_a_kill.unlink(missing_ok=True)
    draft = path.with_name(f".{uuid4().hex[:8]}{ending}")
    with unwinding_on_signals():
        try:
            yield draft
            draft.replace(path)
        except Exception as error:
            if is_full_disk(error):
                raise TmppError(f"the disk is full, so {path} was not written") from None
            raise
        finally:
            draft.unlink(missing_ok=True)


def check_output_file(output: PathName, force: bool) -> Path:
    """Refuse a name that is taken, and make its folder. Call this before any long work."""
    path = local_path(output)
    if path.is_dir():
        raise TmppError(f"{path} is a folder; give the name of a file to write")
    if path.exists() and not force:
        raise TmppError(f"{path} exists; replace it with `force=True`")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def is_full_disk(error: BaseException) -> bool:
    # Polars reports the system's message without its number, in errors of several types.
    messages = map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
    return not isinstance(error, TmppError) and any(text in str(error) for text in messages)
