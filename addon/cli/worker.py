"""A Blender that serves the command: one JSON request a line in, one marked reply a line out."""

import json
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import bpy

from ..core import ikcore
from . import work
from .process import REPLY_MARK
from .task import Options

WATCH_SECONDS = 1


def serve() -> NoReturn:
    """Answers requests until they run out."""
    threading.Thread(target=_die_with, args=[os.getppid()], daemon=True).start()
    with open(0, "rb", closefd=False) as requests, open(1, "wb", closefd=False) as replies:

        def reply(content: dict[str, Any]) -> None:
            sys.stdout.flush()
            replies.write(REPLY_MARK + json.dumps(content).encode() + b"\n")
            replies.flush()

        reply({})  # ready
        for line in requests:
            reply(_answer(json.loads(line)))
    with suppress(OSError):
        Path(bpy.app.tempdir).rmdir()
    os._exit(0)  # the bpy module can hang in interpreter shutdown


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        if "demo" in request:
            return work.make_demo(Path(request["demo"]))
        options = Options(**request["options"])
        perform = {"bake": work.bake_file, "clean": work.clean_file}[options.command]
        return perform(Path(request["input"]), Path(request["output"]), options)
    except ikcore.TetherError as error:
        return {"error": str(error)}
    except OSError as error:
        return {"error": f"It could not be read or written: {error.strerror}."}
    except Exception as error:  # noqa: BLE001  # fails this file alone
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error} (--verbose shows where)"}


def _die_with(parent: int) -> NoReturn:
    """A command that was killed leaves no Blender working on behind it."""
    while os.getppid() == parent:
        time.sleep(WATCH_SECONDS)
    os._exit(1)
