"""Where a rig's goals, frames on curves and balance stand right now, measured on the pose that Blender shows.

This runs on every redraw, so it writes nothing, and keeps what is slow to find for as long as its inputs stay the same.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy

from ...core import ikcore
from ..animation.actions import Assignment, Curves
from ..control_rig import shown_world
from ..problem import curves
from ..problem.goals import GoalReader
from ..rig.armature import read_skeleton, world_matrix
from ..rig.channels import Channels
from ..rig.masses import read_masses, skins
from ..rig.sampling import read_world

T = TypeVar("T")
Floats = ikcore.arrays.Floats

MOST_TICKS = 400
MOST_KEPT = 64
MEASURED_BY_SOLVE = ("BALANCE", "KEEP_OUT", "ROOT")  # too slow to measure on a redraw, or with no mark of their own

_kept: dict[Hashable, Any] = {}


class GoalStatus(NamedTuple):
    """A goal's effector (3,), its mark (3,), and whether it is met; None while it fades or is not measured."""

    point: Floats
    mark: Floats
    met: bool | None


def bone_matrices(rig: Any) -> Floats:
    """Every bone's world matrix (B, 4, 4), as goals see it."""
    return shown_world(rig, read_world(Channels(rig))[None])[0]


def standing(context: Any, rig: Any, index: int, span: tuple[int, int], world: Floats) -> GoalStatus | None:
    """How an enabled goal stands, or None where it is absent. `world` is from `bone_matrices`."""
    stored = rig.tether.goals[index]
    if stored.kind in MEASURED_BY_SOLVE:
        if stored.kind == "BALANCE" or stored.bone not in rig.pose.bones:
            return None
        point = world[rig.pose.bones.find(stored.bone), :3, 3]
        return GoalStatus(point, point, not stored.missed if stored.measured else None)
    goal, first = _core_goal(context, rig, index, span), np.zeros(1, int)
    if not goal.presence[0]:
        return None
    matrices = world[[rig.pose.bones.find(each.bone) for each in goal.effectors]]
    points = ikcore.arrays.apply(matrices[:, :3], np.array([(*each.offset, 1) for each in goal.effectors]))
    site = ikcore.figure.effectors.EffectorPose(points[None], ikcore.figure.rotations.rotation_part(matrices)[None])
    (distance,), (angle,) = goal.miss(site, first, 0.0)
    near = ikcore.MET_DISTANCE * rig.dimensions.length + 1e-6 * np.abs(points).max()
    met = bool(distance <= near and angle <= ikcore.MET_ANGLE)
    mark = points[0] if met else _mark(goal, site)
    return GoalStatus(points[0], mark, met if goal.presence[0] == 1 else None)


def ticks(context: Any, goal: Any, span: tuple[int, int]) -> tuple[ikcore.arrays.Ints, Floats]:
    """Frames (N,) of a goal that travels along a curve, and the points (N, 3) at which it should be on them."""
    first, last = (goal.frame_start, goal.frame_end) if goal.use_frame_range else span
    frames = np.arange(first, last + 1, 1 + max(last - first, 0) // MOST_TICKS)
    if keyed := Curves(Assignment.of(goal.id_data)).playing(goal.path_from_id("progress"), 0):
        progress = np.array([keyed.evaluate(frame) for frame in frames.tolist()])
    else:
        frames = frames[: 0 if goal.timing == "PROGRESS" else None]
        progress = (frames - first) / max(last - first, 1)
    if not len(frames):
        return frames, np.empty((0, 3))

    def ride() -> Floats:
        shape = curves.read_shape(goal.target, goal.spline, context.view_layer.depsgraph)
        placements = np.tile(world_matrix(goal.target), (len(frames), 1, 1))
        return curves.ride([shape] * len(frames), placements, progress, goal.timing == "POINT")[:, :3, 3]

    return frames, _keep((_target_state(context, goal), goal.timing, progress.tobytes()), ride)


def balance(context: Any, rig: Any, span: tuple[int, int], world: Floats) -> tuple[Floats, Floats]:
    """The centre of mass (3,), and the corners (N, 3), in order, of the level polygon on which the pins stand."""
    bones = tuple((bone.name, bone.tether.mass.use_own and bone.tether.mass.own) for bone in rig.pose.bones)
    meshes = tuple((skin.session_uid, len(skin.data.vertices)) for skin in skins(rig))
    body = (rig.session_uid, _settings(rig.tether.masses), rig.tether.floating_bone, bones, meshes)
    skeleton = _keep(("skeleton", body), lambda: read_skeleton(rig))
    centre = _keep(body, lambda: read_masses(rig, skeleton)).centre_of_mass(world)
    stored = [i for i, goal in enumerate(rig.tether.goals) if _bears_weight(goal)]
    pins, placement = tuple(_core_goal(context, rig, index, span) for index in stored), world_matrix(rig)
    return centre, _keep((body, pins, placement.tobytes()), lambda: _support(pins, skeleton, placement))


def _bears_weight(goal: Any) -> bool:
    holds = goal.kind == "ROOT" or (goal.pin and goal.kind in ("POSITION", "POSE"))
    return holds and goal.enabled and goal.bears_weight


def _support(pins: tuple[ikcore.Goal, ...], skeleton: ikcore.Skeleton, placement: Floats) -> Floats:
    pose = skeleton.rest_pose()
    pose.placement[0] = placement
    soles = [each.points[0] for each in ikcore.goals.Footprint.of_pins(pins, skeleton, pose) if each.planted[0]]
    corners = np.concatenate([np.empty((0, 3)), *soles])
    corners[:, 2] = corners[:, 2].min(initial=np.inf)
    return (
        corners[scipy.spatial.ConvexHull(corners[:, :2], qhull_options="QJ").vertices] if len(corners) > 3 else corners
    )


def _mark(goal: ikcore.Goal, site: Any) -> Floats:
    """The nearest place at which the goal's lengths hold; for a goal of angles alone, its target."""
    lengths = np.array([row is not ikcore.goals.base.Row.ANGLE for row in goal.rows])
    if not lengths.any():
        return site.points[0, 0] if isinstance(goal, ikcore.OrientationGoal) else goal.target_points[0]
    residual, by_point, _ = goal.measure(site, np.zeros(1, int))
    slopes = np.asarray(by_point).reshape(len(lengths), -1)[lengths, :3]
    return site.points[0, 0] - np.linalg.pinv(slopes, 1e-6) @ residual[0, lengths]


def _core_goal(context: Any, rig: Any, index: int, span: tuple[int, int]) -> ikcore.Goal:
    frame, stored = context.scene.frame_current_final, rig.tether.goals[index]
    reader = GoalReader(rig, index, np.array([frame]), span)

    def read() -> ikcore.Goal:
        reader.read_frame(0, context.view_layer.depsgraph)
        return reader.core_goal()

    length = rig.pose.bones[stored.bone].bone.length
    return _keep((rig.session_uid, _settings(stored), _target_state(context, stored), length, frame, span), read)


def _target_state(context: Any, goal: Any) -> Hashable:
    target = goal.target
    if target is None:  # a root with no target holds its bone where it is
        return world_matrix(goal.id_data, goal.bone).tobytes()
    placement = world_matrix(target, goal.subtarget if target.pose else "").tobytes()
    if target.type != "CURVE":
        return placement
    shape, spline = (
        curves.read_shape(target, goal.spline, context.view_layer.depsgraph),
        target.data.splines[goal.spline],
    )
    return placement, _settings(spline), *(part.tobytes() for part in shape[1:])


def _settings(group: Any) -> Hashable:
    """The plain values of a group, apart from what a solve reports in it."""
    props = (prop for prop in group.bl_rna.properties if prop.type not in ("POINTER", "COLLECTION"))
    values = (getattr(group, prop.identifier) for prop in props if not prop.identifier.startswith("miss"))
    return tuple(value if isinstance(value, str | float | int) else tuple(value) for value in values)


def _keep(key: Hashable, find: Callable[[], T]) -> T:
    value: T = _kept.pop(key) if key in _kept else find()
    _kept[key] = value  # now the newest
    if len(_kept) > MOST_KEPT:
        del _kept[next(iter(_kept))]
    return value
