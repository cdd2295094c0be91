"""What the overlay shows of goals, curve timing and balance, measured on the pose that Blender displays.

This runs on every redraw, so it writes nothing, and caches slow results by their inputs.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy
from bpy.types import bpy_struct

from ...core import Floats, Ints, ikcore
from ...properties.goal import TetherGoal
from ...properties.types import Context, Rig
from ..animation.actions import Assignment, Curves
from ..control_rig import shown_world
from ..problem import curves
from ..problem.adapters import adapter_for
from ..problem.goals import GoalReader
from ..problem.masses import read_masses, skins
from ..problem.natural import as_solved
from ..rig.armature import read_skeleton, world_matrix
from ..rig.channels import Channels
from ..rig.sampling import read_world

T = TypeVar("T")

MAX_TICKS = 400  # frames that are drawn along one curve
CACHE_SIZE = 64

_cache: dict[Hashable, Any] = {}


class GoalStatus(NamedTuple):
    """A goal's effector (3,), the point (3,) that it should reach, and whether it is met (None: fading or unknown)."""

    point: Floats
    target: Floats
    met: bool | None


def bone_matrices(rig: Rig) -> Floats:
    """Every bone's world matrix (B, 4, 4), in the pose on which goals are measured."""
    return shown_world(rig, read_world(Channels(rig))[None])[0]


def measure_goal(context: Context, rig: Rig, index: int, span: tuple[int, int], world: Floats) -> GoalStatus | None:
    """The status of an enabled goal, or None where it is inactive. `world` is from `bone_matrices`."""
    stored = rig.tether.goals[index]
    adapter = adapter_for(stored)
    if not adapter.measured_on_redraw:
        if adapter.whole_body or stored.bone not in rig.pose.bones:
            return None
        point = world[rig.pose.bones.find(stored.bone), :3, 3]
        return GoalStatus(point, point, not stored.missed if stored.measured else None)
    goal, skeleton = _core_goal(context, rig, index, span), _skeleton(rig)
    if not goal.presence[0]:
        return None
    goal = as_solved(stored, goal, skeleton, world)
    met = ikcore.Result(ikcore.Problem(skeleton, [goal]), skeleton.rest_pose()).measured_on(world[None]).met
    poses = ikcore.figure.effectors.effector_poses(world[None], skeleton, goal.effectors)
    point = poses.points[0, 0]
    return GoalStatus(point, point if met else adapter.marker(goal, poses), met if goal.presence[0] == 1 else None)


def ticks(context: Context, goal: TetherGoal, span: tuple[int, int]) -> tuple[Ints, Floats]:
    """Frames (N,) of a goal that travels along a curve, and the points (N, 3) at which it should be on them."""
    first, last = (goal.frame_start, goal.frame_end) if goal.use_frame_range else span
    frames = np.arange(first, last + 1, 1 + max(last - first, 0) // MAX_TICKS)
    if keyed := Curves(Assignment.of(goal.id_data)).playing(goal.path_from_id("progress"), 0):
        progress = np.array([keyed.evaluate(frame) for frame in frames.tolist()])
    else:
        frames = frames[: 0 if goal.timing == "PROGRESS" else None]
        progress = (frames - first) / max(last - first, 1)
    if not len(frames) or (curve := goal.target) is None:
        return frames, np.empty((0, 3))

    def points() -> Floats:
        shape = curves.read_shape(curve, goal.spline, context.view_layer.depsgraph)
        placements = np.tile(world_matrix(curve), (len(frames), 1, 1))
        return curves.frames_along([shape] * len(frames), placements, progress, goal.timing == "POINT")[:, :3, 3]

    return frames, _cached((_target_state(context, goal), goal.timing, progress.tobytes()), points)


def weighed(rig: Rig) -> tuple[Hashable, ikcore.Skeleton, ikcore.Masses]:
    """A key that changes with the rig's body, then its skeleton and its masses."""
    bones = tuple((bone.name, bone.tether.mass.use_own and bone.tether.mass.own) for bone in rig.pose.bones)
    meshes = tuple((skin.session_uid, len(skin.data.vertices)) for skin in skins(rig))
    body = (rig.session_uid, _settings(rig.tether.masses), rig.tether.floating_bone, bones, meshes)
    skeleton = _cached(("skeleton", body), lambda: read_skeleton(rig))
    return body, skeleton, _cached(body, lambda: read_masses(rig, skeleton))


def balance(context: Context, rig: Rig, span: tuple[int, int], world: Floats) -> tuple[Floats, Floats]:
    """The centre of mass (3,), and the corners (N, 3), in order, of the horizontal support polygon of the pins."""
    body, skeleton, masses = weighed(rig)
    centre = masses.centre_of_mass(world)
    stored = [i for i, goal in enumerate(rig.tether.goals) if _bears_weight(goal)]
    pins, placement = tuple(_core_goal(context, rig, index, span) for index in stored), world_matrix(rig)
    return centre, _cached((body, pins, placement.tobytes()), lambda: _support(pins, skeleton, placement))


def _bears_weight(goal: TetherGoal) -> bool:
    return goal.enabled and goal.bears_weight and adapter_for(goal).can_bear_weight


def _skeleton(rig: Rig) -> ikcore.Skeleton:
    """The rig's bones without their limits, read again when a bone is renamed or the rest pose changes."""
    tails = np.empty(3 * len(rig.data.bones), np.float32)
    rig.data.bones.foreach_get("tail_local", tails)
    return _cached((rig.session_uid, *rig.pose.bones.keys(), tails.tobytes()), lambda: read_skeleton(rig, False))


def _support(pins: tuple[ikcore.Goal, ...], skeleton: ikcore.Skeleton, placement: Floats) -> Floats:
    pose = skeleton.rest_pose()
    pose.placement[0] = placement
    soles = [each.points[0] for each in ikcore.goals.Footprint.of_pins(pins, skeleton, pose) if each.planted[0]]
    corners = np.concatenate([np.empty((0, 3)), *soles])
    corners[:, 2] = corners[:, 2].min(initial=np.inf)
    hull = scipy.spatial.ConvexHull(corners[:, :2], qhull_options="QJ").vertices if len(corners) > 3 else slice(None)
    return corners[hull]


def _core_goal(context: Context, rig: Rig, index: int, span: tuple[int, int]) -> ikcore.Goal:
    frame, stored = context.scene.frame_current_final, rig.tether.goals[index]
    reader = GoalReader(rig, index, np.array([frame]), span)

    def read() -> ikcore.Goal:
        reader.read_frame(0, context.view_layer.depsgraph)
        return reader.core_goal()

    length = rig.pose.bones[stored.bone].bone.length
    return _cached((rig.session_uid, _settings(stored), _target_state(context, stored), length, frame, span), read)


def _target_state(context: Context, goal: TetherGoal) -> Hashable:
    target = goal.target
    if target is None:  # a root with no target holds its bone where it is
        return world_matrix(goal.id_data, goal.bone).tobytes()
    placement = world_matrix(target, goal.subtarget if target.pose else "").tobytes()
    if target.type != "CURVE":
        return placement
    shape = curves.read_shape(target, goal.spline, context.view_layer.depsgraph)
    spline = curves.spline_data(target).splines[goal.spline]
    return placement, _settings(spline), *(part.tobytes() for part in shape[1:])


def _settings(group: bpy_struct) -> Hashable:
    """A cache key of a struct's plain values, without the results that a solve writes there."""
    props = (prop for prop in group.bl_rna.properties if prop.type not in ("POINTER", "COLLECTION"))
    values = (getattr(group, prop.identifier) for prop in props if not prop.identifier.startswith("miss"))
    return tuple(value if isinstance(value, str | float | int) else tuple(value) for value in values)


def _cached(key: Hashable, compute: Callable[[], T]) -> T:
    """A least-recently-used cache."""
    value: T = _cache.pop(key) if key in _cache else compute()
    _cache[key] = value  # now the newest
    if len(_cache) > CACHE_SIZE:
        del _cache[next(iter(_cache))]
    return value
