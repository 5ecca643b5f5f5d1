"""Turn the names that users give into storage."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.storage.base import Storage
from tmpp_scale.runtime.storage.bucket import Bucket
from tmpp_scale.runtime.storage.folder import Folder

type Location = Path | Bucket

SCHEMES = ("s3", "gs", "az")
_URL = re.compile(r"([a-zA-Z][\w+.-]+)://?([^/]*)/*(.*?)/*", re.DOTALL)


def locate(name: PathName, options: Mapping[str, object] | None = None) -> Location:
    """A local path, or a place in a bucket, which is then reached with `options`."""
    if isinstance(name, Bucket):
        return name
    if not (url := _URL.fullmatch(os.fspath(name))):
        return Path(name).expanduser()
    scheme, bucket, key = url.groups()
    # What is refused is not repeated, as it may hold a password or a signature.
    if scheme.lower() not in SCHEMES:
        raise TmppError(f"{scheme}:// cannot be used here; give a path, or s3://, gs:// or az://")
    if not re.fullmatch(r"[\w.-]+", bucket) or re.search(r"\?.*=|//|(^|/)\.\.?(/|$)", key):
        raise TmppError(
            f"write a URL as {scheme}://BUCKET/KEY; credentials come from the environment or"
            " `storage_options`"
        )
    texts = {
        k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in (options or {}).items()
    }
    return Bucket(f"{scheme.lower()}://{bucket}", key, frozendict(texts))


def is_download(name: PathName) -> bool:
    """Such a URL can only be an input file."""
    return os.fspath(name).lower().startswith(("https://", "http://"))


def storage_at(name: PathName) -> Storage:
    place = locate(name)
    return place if isinstance(place, Bucket) else Folder(place.resolve())


def local_path(name: PathName) -> Path:
    """For what cannot lie in a bucket."""
    if isinstance(place := locate(name), Bucket):
        raise TmppError(f"{place} cannot be used here; give a local path")
    return place
