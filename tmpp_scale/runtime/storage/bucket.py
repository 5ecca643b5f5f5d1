"""Storage in S3, Google Cloud Storage or Azure, through obstore, which retries what can be."""

import os
import re
from collections.abc import Buffer, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import batched
from pathlib import Path, PurePosixPath
from typing import Any

lazy import obstore

from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.storage.base import note_written
from tmpp_scale.runtime.storage.lease import Lease

_COPIES_AT_ONCE, _KEYS_PER_REQUEST = 16, 1000


@dataclass(frozen=True)
class Bucket:
    """A key or a prefix in a bucket. Nothing that it prints or raises holds a credential."""

    root: str
    """As `s3://bucket`."""
    key: str
    options: frozendict[str, str] = field(default=frozendict(), repr=False)
    remote = True

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    @property
    def parent(self) -> Bucket:
        return replace(self, key=self.key.rpartition("/")[0])

    def __fspath__(self) -> str:
        return f"{self.root}/{self.key}".rstrip("/")

    __str__ = __fspath__

    def __truediv__(self, name: str) -> Bucket:
        return replace(self, key=self._full(name))

    def put(self, key: str, *parts: Buffer) -> None:
        data = b"".join(parts)
        with self.client() as client:
            client.put(self._full(key), data, use_multipart=len(data) > 1 << 30)
        note_written(f"{self}/{key}", len(data))

    def upload(self, key: str, file: Path) -> None:
        with self.client() as client:
            client.put(self._full(key), file, max_concurrency=4)

    def create(self, key: str, data: bytes) -> bool:
        """Put an object only if it is absent. Say whether it now holds `data`."""
        with self.client() as client, suppress(obstore.exceptions.AlreadyExistsError):
            client.put(self._full(key), data, mode="create")
            return True
        # A request whose answer was lost is repeated, and then meets its own object.
        with suppress(FileNotFoundError):
            return self.get(key) == data
        return False

    def get(self, key: str, start: int = 0, stop: int | None = None) -> memoryview:
        ranged = {"range": {"offset": start} if stop is None else (start, stop)}
        with (self / key).client() as client:
            data = client.get(self._full(key), options=ranged if start or stop else None).bytes()
        if stop is not None and len(data) < stop - start:
            raise FileNotFoundError(f"{self}/{key} is cut short")
        return memoryview(bytearray(data))

    def list(self) -> dict[str, int]:
        with self.client() as client:
            found = client.list(self.key, chunk_size=_KEYS_PER_REQUEST).collect()
        return {each["path"].removeprefix(self._full("")): each["size"] for each in found}

    def children(self) -> set[str]:
        with self.client() as client:
            found = client.list_with_delimiter(self.key)
        paths = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return {path.removeprefix(self._full("")) for path in paths}

    def exists(self) -> bool:
        with self.client() as client:
            if any(client.list(self.key, chunk_size=1)):
                return True
        return bool(self.key) and self.parent.stamp(self.name) is not None

    def stamp(self, key: str) -> str | None:
        with suppress(FileNotFoundError), self.client() as client:
            return client.head(self._full(key))["e_tag"]
        return None

    def delete(self, keys: Iterable[str]) -> None:
        for batch in batched(map(self._full, keys), _KEYS_PER_REQUEST, strict=False):
            try:
                with self.client() as client:
                    client.delete(batch)
            except FileNotFoundError:
                # Only S3 deletes a missing object without complaint.
                for key in batch:
                    with suppress(FileNotFoundError), self.client() as client:
                        client.delete(key)

    def remove(self) -> None:
        self.delete(self.list())

    def copy_to(self, target: Bucket, keys: Iterable[str]) -> None:
        def copy(key: str) -> None:
            with (self / key).client() as client:
                client.copy(self._full(key), target._full(key))

        with ThreadPoolExecutor(_COPIES_AT_ONCE) as pool:
            list(pool.map(copy, keys, buffersize=_COPIES_AT_ONCE))

    def make(self, private: bool = False) -> Bucket:
        return self

    def lock(self) -> Lease:
        return Lease(self / "lock")

    @contextmanager
    def client(self) -> Iterator[Any]:
        """Yield obstore's client for the whole bucket, and reword what it raises."""
        try:
            errors = obstore.exceptions.BaseError, FileNotFoundError
        except ImportError:
            raise TmppError(f"{self} needs the extra: pip install 'tmpp-scale[cloud]'") from None
        try:
            yield _connect(self.root, self.options, _settings())
        except errors as error:
            raise self.reworded(error) from None

    def reworded(self, error: BaseException) -> Exception:
        """Replies and addresses in a library's error may hold keys, so only its kind is kept."""
        text = str(error)
        code = re.search(r"<Code>(\w+)</Code>|status code: (\d{3}[\w ]*)", text)
        reason = f" ({(code[1] or code[2]).strip()})" if code else ""
        if re.search("NoSuchBucket|ContainerNotFound", text):
            return TmppError(f"the bucket {self.root} does not exist")
        if isinstance(error, FileNotFoundError) or "404 Not Found" in text:
            return FileNotFoundError(f"{self} does not exist")
        if re.search("40[13] (Unauthorized|Forbidden)", text):
            return PermissionError(f"access to {self} is denied{reason}; check the credentials")
        if unknown := re.search(r"key: '(\w+)' is not valid", text):
            return TmppError(f"`storage_options` has the unknown key {unknown[1]!r}")
        return ConnectionError(
            f"a request for {self} kept failing{reason}; check the endpoint, the credentials and"
            " the network, and repeat the command"
        )

    def _full(self, key: str) -> str:
        return f"{self.key}/{key}" if self.key else key


def _settings() -> tuple[str, ...]:
    names = (name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_")))
    return tuple(f"{name}={os.environ[name]}" for name in names)


@lru_cache(16)
def _connect(root: str, options: frozendict[str, str], settings: object) -> Any:
    """A client reads the environment once, so there is one for each state of its `settings`."""
    # Polars takes the settings of the HTTP client among the others, and obstore takes them apart.
    own = {key: value for key, value in options.items() if key.lower().endswith("allow_http")}
    rest: Any = {key: value for key, value in options.items() if key not in own}
    client: Any = {"allow_http": next(iter(own.values()))} if own else None
    return obstore.store.from_url(root, config=rest, client_options=client)
