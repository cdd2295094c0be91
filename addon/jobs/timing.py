"""A motion's real frame rate: from its file, and as its steps and jumps show it."""

from pathlib import Path

from ..core import Floats, ikcore
from ..errors import SceneError
from ..properties.types import Context, Rig
from ..scene.animation.actions import Curves
from ..scene.animation.source import source_assignment
from ..scene.io.formats import bvh_text

PERSON = 1.8  # metres
WRONG_RATE = 1.5  # free fall gives the rate within this factor, since the figure's real height is a guess


def gait_rate(rate: float, real_height: float) -> float:
    """The frame rate at which a person would move like this creature, which is `real_height` metres tall.

    By dynamic similarity, times scale with the root of the size.

    Raises:
        SceneError: No real capture or creature has such a rate or height.
    """
    scaled = float(rate * (real_height / PERSON) ** 0.5)
    if not (0 < scaled <= ikcore.capacity.MAX_FRAME_RATE and rate <= ikcore.capacity.MAX_FRAME_RATE):
        raise SceneError(
            f"A character {real_height:.3g} m tall at {rate:.4g} frames a second cannot be measured. "
            "Correct its Height or its Capture Rate."
        )
    return scaled


def imported_rate(context: Context, rig: Rig) -> float:
    """The frame rate of the BVH file that the rig's source was just imported from, or 0 if it is not known.

    Blender stores neither the file nor its rate. But it names the action after the file, and remembers the folder.
    """
    source, last = source_assignment(rig), context.window_manager.operator_properties_last("import_anim.bvh")
    span, folder = Curves(source).span(), getattr(last, "filepath", "")
    if not (source.action and span and folder):
        return 0.0
    try:
        bvh = bvh_text.parse(Path(folder).with_name(source.action.name + Path(folder).suffix).read_bytes())
    except (OSError, ValueError, SceneError):
        return 0.0
    return 1 / bvh.frame_time if span[1] - span[0] == bvh.frames - 1 else 0.0  # else it was scaled to the scene's rate


def free_fall_warnings(joints: Floats, height: float, metres: float, rate: float) -> list[str]:
    """Says so if jumps fall too fast or too slowly for `rate`. See `ikcore.motion.gait.free_fall_rate`."""
    shown = ikcore.motion.gait.free_fall_rate(joints, height=height, metres=metres)
    if shown is None or 1 / WRONG_RATE < shown / rate < WRONG_RATE:
        return []
    remedy = "If this is a capture, correct its Rate or the character's Height."
    return [f"The jumps fall as if there were about {shown:.0f} frames a second, not {rate:.4g}. {remedy}"]
