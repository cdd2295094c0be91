"""Whether anything bears a figure's weight. If not, the motion that obeys physics is not the one that was meant."""

import numpy as np

from ...arrays import Floats, norm, runs
from .setting import PhysicsError, Setting
from .supports import bears

_NOTICED, _ABSURD = 0.1, 0.5  # of the figure's size: how far the top of a flight must move
_FALLING = 1 / 3  # of gravity: a figure that accelerates less is not meant to be in the air
_TRAVEL = 0.02  # of the figure's size
_REMEDY = "Pin the feet where they stand or use Find Contacts"


def check_support(setting: Setting, first: int, last: int) -> list[str]:
    """Warnings of the stretches within these frames in which nothing bears the figure, and it does not fall.

    Raises:
        PhysicsError: Such a stretch would turn into quite another motion.
    """
    if _is_carried(setting):
        remedy = "Make the hips the Floating Bone, and pin the feet"
        return [f"The figure travels but has no Floating Bone, so nothing holds its path to gravity. {remedy}."]
    if setting.floating is None or not setting.gravity.any() or setting.problem.frames == 1:
        return []
    physics, borne, warnings = setting.physics, np.zeros(setting.problem.frames, bool), []
    for goal in setting.problem.goals:
        borne |= bears(goal, setting) & (goal.presence == 1)
    heights, gravity = (
        physics.masses.centre_of_mass(setting.skeleton.world(setting.source)) @ setting.up,
        float(norm(setting.gravity)),
    )
    for start, end in runs(~borne[first : last + 1]):
        rows = np.arange(first + max(start - 1, 0), min(first + end + 1, last) + 1)
        if len(rows) < 4:
            continue
        seconds = (rows - rows[0]) / physics.frame_rate
        falling = -2 * np.polyfit(seconds, heights[rows], 2)[0]
        rise = (gravity - falling) * seconds[-1] ** 2 / 8
        frames = f"frames {rows[0] + physics.first_frame} to {rows[-1] + physics.first_frame}"
        fault = f"Nothing bears the figure on {frames}, so it must fly {physics.format_length(rise)} higher"
        if rise > _ABSURD * setting.size or (not borne[first : last + 1].any() and falling < _FALLING * gravity):
            raise PhysicsError(f"{fault}. {_REMEDY}, or use Make Physical.")
        if rise > _NOTICED * setting.size:
            warnings.append(f"{fault}. {_REMEDY}, or shorten the jump.")
    return warnings


def carried_force(setting: Setting, accelerations: Floats) -> float:
    """The peak force, in body weights, that no ground could give a figure that travels with no floating bone.

    `accelerations` (T, 3) are those of its centre of mass. For any other figure the force is 0.
    """
    if not _is_carried(setting):
        return 0.0
    forces = (accelerations - setting.gravity) * setting.physics.masses.total / setting.weight
    up, friction = forces @ setting.up, setting.physics.friction
    aside = norm(forces - up[:, None] * setting.up)
    outside = np.where(friction * aside < -up, norm(forces), (aside - friction * up) / np.hypot(1, friction))
    return float(outside.max(initial=0))


def _is_carried(setting: Setting) -> bool:
    """Whether most of the figure is keyed along a path, which only a floating bone could leave."""
    source = setting.source
    slides = norm(np.ptp(source.location[:, setting.heavy(0.5)], axis=0)).max(initial=0) / setting.skeleton.size
    travel = norm(np.ptp(source.placement[:, :3, 3], axis=0)) / setting.size
    return setting.floating is None and bool(max(slides, travel) > _TRAVEL)
