"""The places in which one run works.

A result is built in `OUT.tmpp-work/<recipe>/`, so an earlier result is untouched until it is whole.
The recipe's hash tells a repeat of a killed run from a different run.
"""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.storage.base import PARTIAL, Busy, Storage
from tmpp_scale.runtime.storage.locations import Location, storage_at
from tmpp_scale.runtime.storage.manifest import Manifest, commit, complete_commit, read_manifest

WORK_SUFFIX = ".tmpp-work"
_TEMPORARY = "tmpp-temporary-"


@dataclass(frozen=True)
class TableOutput:
    """A file that the caller checks and writes itself. The run only works beside it."""

    place: Location

    def __fspath__(self) -> str:
        return os.fspath(self.place)


class Workspace:
    """`draft` is where the store is built, and `scratch` where tasks leave arrays."""

    def __init__(
        self, output: PathName | None, scratch: PathName | None, recipe: object, force: bool
    ) -> None:
        is_table = isinstance(output, TableOutput)
        output = output.place if isinstance(output, TableOutput) else output
        self.output = None if output is None else storage_at(output)
        self._force = force
        if self.output is None:
            parent = storage_at(scratch or tempfile.gettempdir())
            _remove_abandoned(parent)
            self.roots = [(parent / f"{_TEMPORARY}{uuid4().hex}{WORK_SUFFIX}").make(private=True)]
        else:
            if not is_table:
                self._check_output(self.output)
            self.roots = [work_folder(self.output).make()]
            if scratch is not None:
                self.roots.append(storage_at(scratch) / f"{_hash(str(self.output))}{WORK_SUFFIX}")
        try:
            self._lock = self.roots[0].lock()
        except Busy:
            raise self._taken() from None
        self._run = _hash(recipe)
        try:
            if self.output is not None:
                complete_commit(self.roots[0], self.output)
            for root in self.roots:
                for other_run in root.children() - {self._run, "lock"}:
                    (root / other_run).remove()
            first, last = ((root / self._run).make() for root in (self.roots[0], self.roots[-1]))
        except BaseException:
            self.close(keep=True)
            raise
        self.draft, self.journal, self.scratch = (
            first / "store",
            first / "journal",
            last / "scratch",
        )

    def publish(
        self, output: Storage, manifest: Manifest, new: list[str], extended: list[str]
    ) -> None:
        """Put the finished draft, which has the `new` arrays, in the output's place."""
        try:
            self._lock.check()
        except Busy:
            raise self._taken() from None
        self._check_output(output)
        if output.remote or output.exists():
            commit(self.roots[0], f"{self._run}/store", output, manifest, new, extended)
        else:
            Path(self.draft).rename(output)

    def close(self, keep: bool) -> None:
        """Let other runs in, and unless `keep`, remove all that this one made."""
        # What cannot be removed now goes with the next run, and must not hide why this one ended.
        with suppress(OSError, Busy):
            try:
                self._lock.check()
                # The draft of a swap that was interrupted is the result.
                keep = keep or "pending" in ((self.output and read_manifest(self.output)) or {})
                for root in () if keep else reversed(self.roots):
                    (root / self._run if root is self.roots[0] else root).remove()
            finally:
                self._lock.release()
            if not keep and not self.roots[0].remote:
                self.roots[0].remove()

    def _taken(self) -> TmppError:
        return TmppError(
            f"another run is writing {self.output}; wait for it, or choose another name"
        )

    def _check_output(self, output: Storage) -> None:
        if not output.name:
            raise TmppError(f"{output} cannot be a store; give a name within it")
        if not output.exists():
            return
        if read_manifest(output) is None:
            is_file = output.parent.stamp(output.name) is not None
            if is_file or not all(name.endswith(PARTIAL) for name in output.children()):
                raise TmppError(f"{output} exists and is not a tmpp store; choose another name")
        elif not self._force:
            raise TmppError(f"{output} exists; replace it with `force=True`")


def work_folder(output: Storage) -> Storage:
    """Where a result is built, until it is whole."""
    return output.parent / f"{output.name}{WORK_SUFFIX}"


def _remove_abandoned(parent: Storage) -> None:
    """Remove the temporary folders of killed runs. A lease would take too long to test."""
    for name in () if parent.remote else parent.children():
        if name.startswith(_TEMPORARY) and name.endswith(WORK_SUFFIX):
            # A live run holds its lock from before it makes its folder.
            with suppress(OSError, Busy):
                if (parent / name).children() - {"lock"}:
                    (parent / name).lock().release()
                    (parent / name).remove()


def _hash(recipe: object) -> str:
    return hashlib.sha256(json.dumps(recipe, default=str, sort_keys=True).encode()).hexdigest()[:16]
