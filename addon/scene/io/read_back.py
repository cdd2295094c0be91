"""The check on a written capture: read again, it must play the solved motion on the input's skeleton."""

import numpy as np

from ...core import ikcore
from ...errors import SceneError
from ...properties.types import Context
from .formats.take import Capture, Motion

POSITION_TOLERANCE = 1e-4 / 1.8  # of the skeleton's size: 0.1 mm on a person
ROUND_OFF = 2e-6  # of the distance from the origin, since Blender and the files hold single precision
ANGLE_TOLERANCE = 1e-3  # radians


def require_same(context: Context, written: Capture, solved: list[tuple[str, Motion]]) -> None:
    """Raises SceneError unless the file has exactly these takes, each given by its name and its motion."""
    remaining = iter(solved)
    for take in written.takes(context):
        name, motion = next(remaining, (take.name, None))
        if motion is None or name != take.name:
            raise _failure(name, "is out of place")
        if fault := _difference(motion, take.sample(context.scene), take.frame_start):
            raise _failure(name, fault)
    for name, _ in remaining:
        raise _failure(name, "is missing")


def _failure(take: str, fault: str) -> SceneError:
    return SceneError(
        f'No output was kept, because the file read back wrong: the take "{take}" {fault}. '
        "Export it again with its animation baked, or clean it in Blender."
    )


def _difference(solved: Motion, read: Motion, first_frame: int) -> str:
    """How a motion that was read back differs from the solved one; empty if it does not."""
    if (read.names, read.parents) != (solved.names, solved.parents):
        return "has other bones"
    if len(read.world) != len(solved.world):
        return f"has {len(read.world)} frames in place of {len(solved.world)}"
    if not np.allclose(read.rest, solved.rest, rtol=0, atol=POSITION_TOLERANCE * np.abs(solved.rest).max()):
        return "has another rest pose"
    norm, unit = ikcore.arrays.norm, ikcore.arrays.unit
    distances = norm((read.world - solved.world)[..., :3, 3])
    allowed = POSITION_TOLERANCE * solved.size + ROUND_OFF * np.abs(solved.world[..., :3, 3]).max()
    axes = [unit(motion.world[..., :3, :3].swapaxes(-1, -2)) for motion in (read, solved)]
    angles = 2 * np.arcsin(np.minimum(norm(axes[0] - axes[1]).max(axis=-1) / 2, 1))
    for errors, limit, factor, units in (
        (distances, allowed, 100 / solved.size, "% of the skeleton's size"),
        (angles, ANGLE_TOLERANCE, 180 / np.pi, " degrees"),
    ):
        frame, bone = np.unravel_index(errors.argmax(), errors.shape)
        if not errors[frame, bone] <= limit:  # also NaN
            error = f"{factor * errors[frame, bone]:.2g}{units}"
            return f'has "{solved.names[bone]}" off by {error} on frame {first_frame + frame}'
    return ""
