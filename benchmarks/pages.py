"""Puts measured tables into the manual, each between a pair of comments."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

DOCS = Path(__file__).parents[1] / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table."""
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *rows])


def conditions(*programs: str) -> str:
    """A sentence on the machine and on the versions, given those of further programs."""
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    processor = named[1] if named else platform.processor() or platform.machine()
    load = f", load average {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    versions = ", ".join([f"Python {platform.python_version()}", f"numpy {np.__version__}", *programs])
    return f"{processor}, {os.cpu_count()} cores{load}; {versions}."


def publish(page: str, name: str, *paragraphs: str) -> None:
    """Prints some paragraphs, and puts them into a page between `<!-- name -->` and `<!-- end -->`."""
    text, path = "\n\n".join(paragraphs) + "\n", DOCS / page
    print(text, flush=True)
    place = re.compile(rf"(?<=<!-- {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    path.write_text(place.sub(lambda _: text, path.read_text("utf-8"), count=1), "utf-8")
