"""The folders in which one run works.

A result is built in `OUT.tmpp-work/<recipe>/`, so an earlier result is untouched until it is whole.
The recipe's hash tells a repeat of a killed run from a different run.
"""

import hashlib
import json
import tempfile
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

lazy from filelock import FileLock, Timeout

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.manifest import Manifest, commit, complete_commit, read_manifest
from tmpp_scale.runtime.storage import PARTIAL, Folder, local_path

WORK_SUFFIX = ".tmpp-work"
_TEMPORARY = "tmpp-temporary-"


class Workspace:
    """`draft` is where the store is built, and `scratch` where tasks leave arrays."""

    def __init__(
        self, output: PathName | None, scratch: PathName | None, recipe: object, force: bool
    ) -> None:
        self.output = None if output is None else Folder(local_path(output).resolve())
        self._force = force
        elsewhere = None if scratch is None else local_path(scratch).resolve()
        if self.output is None:
            parent = elsewhere or Path(tempfile.gettempdir())
            _remove_abandoned(parent)
            self.roots = [Folder(parent / f"{_TEMPORARY}{uuid4().hex}{WORK_SUFFIX}")]
            self.roots[0].path.mkdir(mode=0o700, parents=True)
        else:
            self._check_output(self.output)
            self.roots = [work_folder(self.output)]
            if elsewhere is not None:
                self.roots.append(Folder(elsewhere / f"{_hash(str(self.output))}{WORK_SUFFIX}"))
        try:
            self._lock = _lock(self.roots[0])
        except Timeout:
            raise TmppError(
                f"another run is writing {self.output}; wait for it, or choose another name"
            ) from None
        if self.output is not None:
            complete_commit(self.roots[0], self.output)
        self._run = _hash(recipe)
        for root in self.roots:
            (root.path / self._run).mkdir(parents=True, exist_ok=True)
            for other_run in root.path.iterdir():
                if other_run.is_dir() and other_run.name != self._run:
                    Folder(other_run).remove()
        first, last = (Folder(root.path / self._run) for root in (self.roots[0], self.roots[-1]))
        self.draft, self.journal, self.scratch = (
            first / "store",
            first / "journal",
            last / "scratch",
        )

    def publish(self, output: Folder, manifest: Manifest, new: list[str]) -> None:
        """Put the finished draft, which has the `new` arrays, in the output's place."""
        self._check_output(output)
        if output.path.exists():
            commit(self.roots[0], f"{self._run}/store", output, manifest, new)
        else:
            self.draft.path.rename(output.path)

    def close(self, keep: bool) -> None:
        """Let other runs in, and unless `keep`, remove all that this one made."""
        # The draft of a swap that was interrupted is the result.
        keep = keep or "pending" in ((self.output and read_manifest(self.output)) or {})
        for root in () if keep else reversed(self.roots):
            root.remove()
        self._lock.release()
        if not keep:
            # Windows cannot remove a lock file while it is held.
            self.roots[0].remove()

    def _check_output(self, output: Folder) -> None:
        path = output.path
        if not path.exists() or (
            path.is_dir() and all(p.suffix == PARTIAL for p in path.iterdir())
        ):
            return
        if read_manifest(output) is None:
            raise TmppError(f"{output} exists and is not a tmpp store; choose another name")
        if not self._force:
            raise TmppError(f"{output} exists; replace it with `force=True`")


def work_folder(output: Folder) -> Folder:
    """Where a result is built, until it is whole."""
    return Folder(output.path.with_name(output.path.name + WORK_SUFFIX))


def _lock(root: Folder) -> FileLock:
    root.path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(root.path / "lock", blocking=False, thread_local=False)
    lock.acquire()
    return lock


def _remove_abandoned(parent: Path) -> None:
    """Remove the temporary folders of killed runs. A live run holds its lock."""
    for root in map(Folder, parent.glob(f"{_TEMPORARY}*{WORK_SUFFIX}")):
        # A folder for the run is made only once the lock is held.
        with suppress(OSError):
            if any(map(Path.is_dir, root.path.iterdir())):
                _lock(root).release()
                root.remove()


def _hash(recipe: object) -> str:
    return hashlib.sha256(json.dumps(recipe, default=str, sort_keys=True).encode()).hexdigest()[:16]
