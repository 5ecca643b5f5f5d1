"""Turn the names that users give into storage."""

import os
import re
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from pathlib import Path

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.storage.base import Storage
from tmpp_scale.runtime.storage.bucket import Bucket
from tmpp_scale.runtime.storage.folder import Folder

type Location = Path | Bucket

SCHEMES = ("s3", "gs", "az")
_URL = re.compile(r"([a-zA-Z][\w+.-]+)://?([^/]*)/*(.*?)/*", re.DOTALL)
_PARAMETERS = ("edges", "features", "store", "path", "output", "scratch", "nodes", "like", "after")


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


def with_storage_options[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Bind a public function's `storage_options` to the URLs among its arguments."""

    def bind(value: object, options: Mapping[str, object]) -> object:
        if isinstance(value, list | tuple) and value and isinstance(value[0], str):
            return [bind(each, options) for each in value]
        in_a_bucket = isinstance(value, str) and value.lower().partition("://")[0] in SCHEMES
        return locate(str(value), options) if in_a_bucket and "://" in str(value) else value

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> Result:
        if not isinstance(options := keywords.get("storage_options"), Mapping):
            return function(*arguments, **keywords)
        bound = signature(function).bind(*arguments, **keywords)
        for name in bound.arguments.keys() & _PARAMETERS:
            bound.arguments[name] = bind(bound.arguments[name], options)
        return function(*bound.args, **bound.kwargs)

    return call
