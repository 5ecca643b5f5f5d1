"""The folders in which one run works, and the swap that publishes its result.

A result is built in `OUT.tmpp-work/<recipe>/` and renamed when whole, so an earlier result is
untouched until then. The recipe's hash tells a repeat of a killed run from a different run.
"""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import WORK_SUFFIX, read_attrs, work_folder
from tmpp_scale.options import PathName


class Workspace:
    """`draft` is where the store is built; `scratch` holds everything else."""

    def __init__(
        self, output: PathName | None, scratch: PathName | None, recipe: Any, force: bool
    ) -> None:
        self.output = None if output is None else Path(output).expanduser().resolve()
        self._force = force
        elsewhere = None if scratch is None else Path(scratch).expanduser().resolve()
        self._lock = None
        if self.output is None:
            root = (elsewhere or Path(tempfile.gettempdir())) / f"{uuid4().hex}{WORK_SUFFIX}"
            root.mkdir(mode=0o700, parents=True)
            self.roots = [root]
        else:
            self._check_output(self.output)
            self.roots = [work_folder(self.output)]
            self._lock = _lock(self.output)
            if elsewhere is not None:
                self.roots.append(elsewhere / f"{_hash(str(self.output))}{WORK_SUFFIX}")
        name = _hash(recipe)
        self.draft = self.roots[0] / name / "store"
        self.scratch = self.roots[-1] / name / "scratch"
        for root in self.roots:
            (root / name).mkdir(parents=True, exist_ok=True)
            for other_run in root.iterdir():
                if other_run.is_dir() and other_run.name != name:
                    shutil.rmtree(other_run)

    def forget_progress(self) -> None:
        """Start afresh, even if the same run was begun before."""
        for folder in (self.scratch, self.draft):
            shutil.rmtree(folder, ignore_errors=True)

    def publish(self, output: Path) -> None:
        """Put the finished draft in the output's place."""
        self._check_output(output)
        if output.exists():
            output.rename(self.roots[0] / "replaced")
        self.draft.rename(output)

    def close(self, keep: bool) -> None:
        """Let other runs in, and unless `keep`, remove all that this one made."""
        if not keep:
            for root in reversed(self.roots):
                shutil.rmtree(root, ignore_errors=True)
        if self._lock is not None:
            self._lock.release()
            if not keep:
                # Windows cannot remove a lock file while it is held.
                shutil.rmtree(self.roots[0], ignore_errors=True)

    def _check_output(self, output: Path) -> None:
        if not output.exists() or (output.is_dir() and not any(output.iterdir())):
            return
        if read_attrs(output) is None:
            raise TmppError(f"{output} exists and is not a tmpp store; choose another name")
        if not self._force:
            raise TmppError(f"{output} exists; replace it with --force")


def _lock(output: Path) -> FileLock:
    work_folder(output).mkdir(parents=True, exist_ok=True)
    lock = FileLock(work_folder(output) / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise TmppError(
            f"another run is writing {output}; wait for it, or choose another name"
        ) from None
    return lock


def _hash(recipe: Any) -> str:
    return hashlib.sha256(json.dumps(recipe, default=str, sort_keys=True).encode()).hexdigest()[:16]
