"""Where the compiled kernels are kept: one file, in a folder that is named after all that went into it."""

import ast
import hashlib
import os
import re
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np

host_folder: str | None = None
"""A host program may set this, to keep the cache in a folder of its own."""

_NOT_COMPILED = ("__init__", "cache", "compiler")
_NUMBA_SETTINGS = ("NUMBA_CPU", "NUMBA_ENABLE_AVX", "NUMBA_OPT", "NUMBA_BOUNDSCHECK", "NUMBA_DISABLE_JIT")
_KEEP_SECONDS = 30 * 86400  # since the last use. Other Blenders, environments and machines may share the cache


def root() -> Path:
    """The folder of all versions of the kernels."""
    if chosen := os.environ.get("TETHER_CACHE") or host_folder:
        return Path(chosen).absolute()
    variable, default = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    return Path(os.environ.get(variable) or default, "tether-ik").expanduser()


def file() -> Path:
    """The file of this version of the kernels."""
    return root() / digest() / "kernels"


@cache
def digest() -> str:
    """A hash of the kernels' source and constants, the compiler and the processor.

    Raises:
        ImportError: numba is missing.
    """
    from importlib.metadata import version

    from llvmlite import binding

    parts = [__name__, sys.version, np.__version__, version("numba"), version("llvmlite")]
    parts += [binding.get_process_triple(), binding.get_host_cpu_name()]
    with suppress(RuntimeError):  # LLVM cannot list every processor's features
        parts.append(binding.get_host_cpu_features().flatten())
    parts += sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith(_NUMBA_SETTINGS))
    for path in sorted(Path(__file__).parent.glob("*.py")):
        if path.stem not in _NOT_COMPILED:
            source = path.read_text(encoding="utf-8")
            parts += [source, *map(repr, _constants(source))]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def _constants(source: str) -> Iterator[object]:
    """The values that a kernel's source takes from outside this package. Compiling freezes them."""
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.ImportFrom) and statement.level == 2:
            module = import_module(f"..{statement.module or ''}", __package__)
            for alias in statement.names:
                value = getattr(module, alias.name)
                if alias.name.isupper():
                    yield value
                for field in re.findall(rf"\b{alias.asname or alias.name}\.([A-Z_]+)\b", source):
                    yield getattr(value, field, None)


def read() -> bytes | None:
    """The compiled code, or None if the file is missing. A damaged file is deleted."""
    path = file()
    try:
        code = zlib.decompress(path.read_bytes())  # for its checksum: damaged machine code would crash the process
    except (OSError, zlib.error) as error:
        if not isinstance(error, FileNotFoundError):
            with suppress(OSError):
                path.unlink()
        return None
    with suppress(OSError):
        os.utime(path.parent)
    return code


def write(code: bytes) -> None:
    """Stores the compiled code, all at once, and deletes the versions that have long been unused."""
    partial = file().with_suffix(f".{os.getpid()}")
    partial.write_bytes(zlib.compress(code))
    partial.replace(file())
    for folder in root().glob("[0-9a-f]" * len(digest())):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEEP_SECONDS and any(folder.glob("attempt-*.log")):
                shutil.rmtree(folder)
