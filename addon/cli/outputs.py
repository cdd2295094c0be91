"""JSON output, and the receipts that tell `--resume` which files are finished."""

import json
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from ..scene.io import atomic
from .host import version
from .task import CommandError, FileOutcome, FileTask, Json

RECEIPTS = ".tether"


def sweep_drafts(outputs: Iterable[Path]) -> None:
    """Removes the drafts of these outputs and of their receipts that a killed run left behind."""
    atomic.sweep_drafts(path for output in outputs for path in (output, _receipt_path(output)))


def require_writable(folder: Path) -> None:
    """Creates a folder and a test file in it, so that an unwritable folder is refused before any work.

    `tempfile` won't do: on Windows it tries new names for hours in a folder that the access list forbids.
    """
    probe = folder / f"{atomic.DRAFT_PREFIX}{uuid.uuid4().hex}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise CommandError(f"Can't write to the folder {folder}: {error.strerror}. Choose another.") from None


def write_json(path: Path, content: Json) -> None:
    """Writes a JSON file atomically."""
    path.parent.mkdir(exist_ok=True)
    with atomic.draft_of(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _receipt_path(output: Path) -> Path:
    return output.parent / RECEIPTS / f"{atomic.name_hash(output)}.json"


def _stamp(path: str) -> list[str | int]:
    status = Path(path).stat()
    return [path, status.st_size, status.st_mtime_ns]


def fingerprint(task: FileTask) -> Json:
    """All that the output depends on: Tether's version, the options, and each input's size and time."""
    files = [_stamp(path) for path in (task.input, *task.options.files)]
    return {"tether": version(), "options": asdict(task.options), "files": files}


def write_receipt(output: Path, made_from: Json, outcome: FileOutcome) -> None:
    """Records that an output is complete."""
    receipt = {"made_from": made_from, "output": _stamp(str(output)), "outcome": asdict(outcome)}
    write_json(_receipt_path(output), receipt)


def finished(task: FileTask) -> FileOutcome | None:
    """An earlier run's outcome, if the input, the options and the output are all as that run left them."""
    if task.output is None:
        return None
    with suppress(OSError, ValueError, KeyError, TypeError):
        receipt = json.loads(_receipt_path(Path(task.output)).read_bytes())
        if receipt["made_from"] == fingerprint(task) and receipt["output"] == _stamp(task.output):
            return replace(FileOutcome(**receipt["outcome"]), resumed=True)
    return None
