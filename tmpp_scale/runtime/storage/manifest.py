"""A result exists once its manifest does. This reads manifests, and swaps one result for another.

The swap needs no rename. The output's manifest is first replaced by the new one, marked as pending,
and readers then take the new arrays from the draft. Those are copied, and the mark is removed.
So a kill leaves the old result or the new, and files that are not ours never move.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.storage.base import PARTIAL, Storage

MANIFEST = "zarr.json"
_OF_AN_ARRAY = re.compile(rf"zarr\.json|c([./]\d+)*|.*{PARTIAL}")

type Manifest = dict[str, Any]
"""A Zarr group's attributes. `files` names the arrays, each with its number of files."""


def read_manifest(storage: Storage) -> Manifest | None:
    """Return the manifest of a store of ours, or None if there is anything else."""
    try:
        attrs = json.loads(bytes(storage.get(MANIFEST)))["attributes"]
        return attrs if "tmpp_kind" in attrs else None
    except (
        FileNotFoundError,
        NotADirectoryError,
        IsADirectoryError,
        ValueError,
        KeyError,
        TypeError,
    ):
        return None


def write_manifest(storage: Storage, manifest: Mapping[str, Any]) -> None:
    group = {"attributes": manifest, "zarr_format": 3, "node_type": "group"}
    storage.put(MANIFEST, json.dumps(group, indent=2).encode())


def array_keys(storage: Storage, names: Iterable[str]) -> list[str]:
    """The keys of these arrays' own files, and of nothing else that lies among them."""
    return [
        f"{name}/{key}"
        for name in names
        if ".." not in name.split("/") and name[:1].isalpha()
        for key in (storage / name).list()
        if _OF_AN_ARRAY.fullmatch(key)
    ]


def commit(
    work: Storage,
    draft: str,
    output: Storage,
    manifest: Manifest,
    new: list[str],
    extended: list[str],
) -> None:
    """Publish the `new` arrays in `work / draft`. Those that are `extended` keep their chunks."""
    old = (read_manifest(output) or {}).get("files", {})
    for key in array_keys(output, set(new) - set(old))[:1]:
        raise TmppError(f"{output}/{key} is not part of the store, and is in the way; move it")
    obsolete = [name for name in old if name not in extended]
    pending = {"draft": draft, "arrays": new, "obsolete": obsolete, "extended": extended}
    write_manifest(output, manifest | {"pending": pending})
    complete_commit(work, output)


def complete_commit(work: Storage, output: Storage) -> None:
    """Finish the swap, if one is pending. It can be repeated after a kill."""
    manifest = read_manifest(output) or {}
    if pending := manifest.pop("pending", None):
        draft = work / pending["draft"]
        output.delete(array_keys(output, pending["obsolete"]))
        draft.copy_to(output, array_keys(draft, pending["arrays"]))
        write_manifest(output, manifest)
