"""Writing so that nothing half-made is ever seen, and remembering what is finished for `--resume`."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .host import version
from .task import FileOutcome, FileTask

DRAFT_PREFIX = ".tether-draft-"
RECEIPTS = ".tether"


def _key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A hidden file to write, which takes the name `path` only if the block ends well.

    It lies in the same folder, so that the renaming is atomic and relative paths inside it stay right.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT_PREFIX}{_key(path)}-{uuid.uuid4().hex[:8]}{path.suffix.lower()}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        for leftover in (draft, Path(f"{draft}@")):  # Blender saves by way of NAME@
            with suppress(OSError):
                leftover.unlink()


def sweep_drafts(outputs: Iterable[Path]) -> None:
    """Removes the drafts of these outputs that a killed run left. Another run's, in the same folder, are spared."""
    ours = {(path.parent, _key(path)) for output in outputs for path in (output, _receipt_path(output))}
    for folder in {folder for folder, _ in ours}:
        for draft in folder.glob(f"{DRAFT_PREFIX}*"):
            if (folder, draft.name.removeprefix(DRAFT_PREFIX).partition("-")[0]) in ours:
                draft.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    """Writes a JSON file atomically."""
    with draft_of(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _receipt_path(output: Path) -> Path:
    return output.parent / RECEIPTS / f"{_key(output)}.json"


def _stamp(path: str) -> list[Any]:
    status = Path(path).stat()
    return [path, status.st_size, status.st_mtime_ns]


def ingredients(task: FileTask) -> dict[str, Any]:
    """What the output is made from, as it stands now."""
    files = [_stamp(path) for path in (task.input, task.options.setup) if path]
    return {"tether": version(), "options": asdict(task.options), "files": files}


def write_receipt(task: FileTask, made_from: dict[str, Any], outcome: FileOutcome) -> None:
    """Records that the task's output is complete."""
    receipt = {"made_from": made_from, "output": _stamp(task.output), "outcome": asdict(outcome)}
    write_json(_receipt_path(Path(task.output)), receipt)


def finished(task: FileTask) -> FileOutcome | None:
    """An earlier run's outcome, if the input, the options and the output are all as that run left them."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        receipt = json.loads(_receipt_path(Path(task.output)).read_bytes())
        if receipt["made_from"] == ingredients(task) and receipt["output"] == _stamp(task.output):
            return replace(FileOutcome(**receipt["outcome"]), resumed=True)
    return None
