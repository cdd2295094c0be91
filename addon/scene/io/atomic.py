"""Atomic writes: a file takes its name only once it is complete. Nothing here needs Blender or `ikcore`."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DRAFT_PREFIX = ".tether-draft-"


def name_hash(path: Path) -> str:
    """A short hash of a file's name, for naming the hidden files that belong to it."""
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which is renamed to `path` only if the block raises nothing.

    The draft lies in the same folder, which must exist, so that the rename is atomic and relative paths inside the
    file stay right. `tempfile` is avoided: on Windows it retries for hours in a folder that forbids writing.
    """
    if path.name.startswith(DRAFT_PREFIX):  # the caller's own draft
        yield path
        return
    draft = path.with_name(f"{DRAFT_PREFIX}{name_hash(path)}-{uuid.uuid4().hex[:8]}{path.suffix.lower()}")
    try:
        yield draft
        with suppress(PermissionError), draft.open("r+b") as written:  # a cluster's worker may own the draft
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        for leftover in (draft, Path(f"{draft}@")):  # Blender saves by way of NAME@
            with suppress(OSError):
                leftover.unlink()


def sweep_drafts(paths: Iterable[Path]) -> None:
    """Removes the drafts of these files that a killed run left behind. Drafts of other files are kept."""
    ours = {(path.parent, name_hash(path)) for path in paths}
    for folder in {folder for folder, _ in ours}:
        for draft in folder.glob(f"{DRAFT_PREFIX}*"):
            if (folder, draft.name.removeprefix(DRAFT_PREFIX).partition("-")[0]) in ours:
                draft.unlink(missing_ok=True)
