"""Expands the files, folders and patterns on the command line, and gives each input an output path."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, takewhile
from pathlib import Path


def absolute(path: str | Path) -> Path:
    """An absolute path with symbolic links unresolved: a `.blend` finds its textures from where it was opened."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def plan(
    arguments: Iterable[str], folder: Path | None, suffixes: tuple[str, ...], written: str = ""
) -> dict[Path, Path | None]:
    """Maps each input to an output of its own inside `folder`, or to None if there is no folder.

    An argument that matches nothing is kept as it is, so that it fails by name like any other unreadable file.
    An output has the suffix `written`, or by default its input's.
    """
    names: dict[Path, Path] = {}
    seen = set()
    for argument in arguments:
        path = absolute(argument)
        for source, name in list(_expand(argument, folder, suffixes)) or [(path, Path(path.name))]:
            if (real := os.path.realpath(source)) not in seen:
                seen.add(real)
                names[source] = name
    return {source: folder and folder / name for source, name in _make_unique(names, written).items()}


def _expand(argument: str, output: Path | None, suffixes: tuple[str, ...]) -> Iterator[tuple[Path, Path]]:
    """The files that a folder or a pattern holds, each with its path below that folder or the pattern's fixed part."""
    path = absolute(argument)
    if path.is_dir():
        root, matches = path, [path]
    elif os.path.lexists(path):
        return
    else:
        root = absolute(Path(*takewhile(lambda part: glob.escape(part) == part, Path(argument).parts[:-1])))
        matches = [absolute(match) for match in glob.iglob(str(Path(argument).expanduser()), recursive=True)]  # noqa: PTH207
    files = {file for match in matches for file in (match.rglob("*") if match.is_dir() else [match])}
    for file in sorted(files):
        name = file.relative_to(root) if file.is_relative_to(root) else Path(file.name)
        hidden = any(part.startswith(".") for part in name.parts)
        earlier_output = output and file.is_relative_to(output) and not root.is_relative_to(output)
        if file.suffix.lower() in suffixes and not (hidden or earlier_output or file.is_dir()):
            yield file, name


def _make_unique(names: dict[Path, Path], suffix: str) -> dict[Path, Path]:
    """Makes output names unique, ignoring case: by adding parent folders, or failing that a number."""

    def suffixed(name: Path) -> Path:
        return name.with_suffix(suffix) if suffix and name.name else name

    names, same_name = {source: suffixed(name) for source, name in names.items()}, defaultdict(list)
    for source, name in names.items():
        same_name[str(name).casefold()].append(source)
    common = {key: _common_folder(group) for key, group in same_name.items()}
    unique, taken = {}, set()
    for source, name in names.items():
        wanted = name
        if shared := common[str(name).casefold()]:
            wanted = suffixed(source.relative_to(shared))
        choices = (wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted for number in count(1))
        unique[source] = next(choice for choice in choices if str(choice).casefold() not in taken)
        taken.add(str(unique[source]).casefold())
    return unique


def _common_folder(files: list[Path]) -> str | None:
    """The folder that holds two or more files; None for one file, or for files on different drives."""
    return os.path.commonpath(files) if len(files) > 1 and len({file.anchor for file in files}) == 1 else None
