"""The worker process: reads one JSON request a line, and writes one JSON reply a line."""

import json
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import bpy

from ..core import ikcore
from . import work
from .process import REPLY_PREFIX
from .task import Json, Options


def serve() -> NoReturn:
    """Answers requests until standard input ends."""
    with open(0, "rb", closefd=False) as requests, open(1, "wb", closefd=False) as replies:

        def reply(content: Json) -> None:
            sys.stdout.flush()
            replies.write(REPLY_PREFIX + json.dumps(content).encode() + b"\n")
            replies.flush()

        reply({})  # ready
        for line in requests:
            reply(_answer(json.loads(line)))
    with suppress(OSError):
        Path(bpy.app.tempdir).rmdir()
    os._exit(0)  # the bpy module can hang in interpreter shutdown


def _answer(request: Json) -> Json:
    try:
        options = Options(**request["options"])
        return work.FUNCTIONS[options.command](Path(request["input"]), Path(request["output"]), options)
    except ikcore.TetherError as error:
        return {"error": str(error)}
    except OSError as error:
        return {"error": f"It could not be read or written: {error.strerror}."}
    except Exception as error:  # noqa: BLE001  # fails this file alone
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error} (--verbose shows where)"}
