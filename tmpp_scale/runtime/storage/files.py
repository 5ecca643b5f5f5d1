"""Write a table, a page or a picture so that it appears whole or not at all."""

import errno
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4
lazy import tempfile

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.signals import unwinding_on_signals
from tmpp_scale.runtime.storage.base import PARTIAL
from tmpp_scale.runtime.storage.bucket import Bucket
from tmpp_scale.runtime.storage.locations import Location, locate


@contextmanager
def replacing(target: Location) -> Iterator[Path]:
    """Yield a temporary name, and put that file in the target's place if all goes well."""
    path = Path(tempfile.gettempdir(), target.name) if isinstance(target, Bucket) else target
    name = os.fsencode(target if isinstance(target, Bucket) else path.name)
    ending = f"{zlib.crc32(name):08x}{PARTIAL}{path.suffix}"
    for left_by_a_kill in path.parent.glob(f".*{ending}"):
        left_by_a_kill.unlink(missing_ok=True)
    draft = path.with_name(f".{uuid4().hex[:8]}{ending}")
    with unwinding_on_signals():
        try:
            if isinstance(target, Bucket):
                draft.touch(0o600)
            yield draft
            if isinstance(target, Bucket):
                target.parent.upload(target.name, draft)
            else:
                draft.replace(path)
        except Exception as error:
            if not isinstance(error, TmppError) and _cannot_grow(draft):
                raise TmppError(f"the disk is full, so {target} was not written") from None
            raise
        finally:
            draft.unlink(missing_ok=True)


def check_output_file(output: PathName, force: bool) -> Location:
    """Refuse a name that is taken, and make its folder. Call this before any long work."""
    path = locate(output)
    if path.children() if isinstance(path, Bucket) else path.is_dir():
        raise TmppError(f"{path} is a folder; give the name of a file to write")
    if path.exists() and not force:
        raise TmppError(f"{path} exists; replace it with `force=True`")
    if isinstance(path, Path):
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _cannot_grow(file: Path) -> bool:
    """A library may hide why its write failed, so try another."""
    try:
        with file.open("ab") as end:
            end.write(bytes(1 << 20))
    except OSError as error:
        return is_full_disk(error)
    return False


def is_full_disk(error: BaseException) -> bool:
    # Polars reports the system's message without its number, in errors of several types.
    messages = map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
    return not isinstance(error, TmppError) and any(text in str(error) for text in messages)
