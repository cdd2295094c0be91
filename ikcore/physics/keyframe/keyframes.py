"""An animator's keys, and which of their channels and times Optimise Keys may change."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ...arrays import Flags, Floats
from ...figure.pose import Pose
from ...figure.scales import PHYSICS_GOAL_LEVER
from ..dynamics import charts
from ..dynamics.body import SCALE, Body
from ..dynamics.curves import pose_of
from ..dynamics.demands import Demand
from ..dynamics.rigid_body_tree import RigidBodyTree
from ..dynamics.setting import PhysicsError, Setting
from .hermite import Knots
from .keyed import Plan

MAX_KEYS, MAX_SPAN = 200, 5_000
PIN_TOLERANCE = 5e-4  # of the figure's size: under a millimetre on a person
_SAME_FRAME = 1e-3  # in frames: times that differ by less are equal


@dataclass(frozen=True, eq=False)
class Keys:
    """M key poses of B bones, in the channels that will be interpolated.

    Attributes:
        frames: (M,), increasing indices into the problem's frames, which may be fractional.
        values: (M, B, 10): the location, four rotation channels of which Euler angles use three, and the scale.
        modes: Each bone's rotation mode, as Blender names them. By default "QUATERNION".
        slopes: (M, B, 10), per frame. By default as Blender's clamped handles give: flat at the ends and extremes.
        animated: (B, 10), the channels that have keys. By default those that differ between keys.
        locked: (M,), the keys that keep their time. The first always does.
        held: (M,), the keys that keep their slopes. The first and last do too, unless they have a demand.
    """

    frames: Floats
    values: Floats
    _: KW_ONLY
    modes: Sequence[str] | None = None
    slopes: Floats | None = None
    animated: Flags | None = None
    locked: ArrayLike = False
    held: ArrayLike = False

    @classmethod
    def of_poses(cls, frames: ArrayLike, poses: Pose, locked: ArrayLike = False, held: ArrayLike = False) -> "Keys":
        """Quaternion keys from a pose for each."""
        values = np.concatenate([poses.location, poses.rotation, poses.scale], 2)
        return cls(np.asarray(frames, float), values, locked=locked, held=held)


def on_rigid_tree(setting: Setting, keys: Keys, demands: Sequence[Demand]) -> tuple[RigidBodyTree, Keys]:
    """Checks the keys, and returns the rig's rigid-body tree and the same keys on it."""
    _check(setting, keys)
    frames = np.asarray(keys.frames, float)
    modes = np.array(keys.modes or [charts.QUATERNION] * len(setting.skeleton), object)
    slopes = source_knots(keys, 1.0).slopes
    poses = posed(setting, keys.modes, keys.values, frames)
    tree = RigidBodyTree(setting, (demand.bone for demand in demands if demand.bone), poses, convertible=False)
    values, slopes, modes = keys.values[:, tree.bones].astype(float), slopes[:, tree.bones], modes[tree.bones]
    shown = np.concatenate([tree.pose.location, tree.pose.rotation, tree.pose.scale], 2)
    taken = tree.altered[:, None] | ((np.arange(10) >= SCALE.start) & (shown != values).any(0))
    values[:, taken], slopes[:, taken] = shown[:, taken], _clamped_slopes(frames, shown)[:, taken]
    modes[tree.altered] = charts.QUATERNION
    animated = None if keys.animated is None else keys.animated[tree.bones]
    return tree, replace(keys, values=values, slopes=slopes, modes=modes.tolist(), animated=animated)


def posed(setting: Setting, modes: Sequence[str] | None, channels: Floats, frames: Floats) -> Pose:
    """The rig with these channels (T, B, 10), and all else as the source has it at some frames."""
    modes = modes or [charts.QUATERNION] * len(setting.skeleton)
    pose = pose_of(Body(setting.skeleton, setting.physics.masses, modes), channels, setting.source.placement)
    source = setting.source[frames.round().astype(int).clip(0, len(setting.source) - 1)]
    return replace(source, location=pose.location, rotation=pose.rotation, scale=pose.scale)


def planned(setting: Setting, keys: Keys, demands: Sequence[Demand], stretch: float) -> Plan:
    """Chooses the degrees of freedom."""
    skeleton, problem = setting.skeleton, setting.problem
    modes = keys.modes or [charts.QUATERNION] * len(skeleton)
    varying = np.ptp(keys.values, axis=0) > 0
    animated = varying if keys.animated is None else keys.animated
    needed = setting.lineages(demand.bone for demand in demands if demand.bone)
    serving = set().union(*(problem.chain(goal) for goal in problem.goals if goal.pin))
    axes, channels = [], []
    for bone in sorted({*np.flatnonzero(setting.heavy()).tolist(), *needed, *serving}):
        joint = problem.joint(bone)
        keyed = [*animated[bone, :3], *[animated[bone, 3:7].any()] * 3]
        unlocked = [n for n, axis in enumerate(joint.slide + joint.turn) if axis and axis.low < axis.high]
        own = [n for n in unlocked if keyed[n] or bone in serving]
        turns = max(own, default=0) >= 3 or varying[bone, 3:7].any()
        axes += [(bone, axis) for axis in own]
        channels += [(bone, place) for place in range(3) if place in own or varying[bone, place]]
        channels += [(bone, 3 + place) for place in range(charts.width(modes[bone]) * turns)]
    if not axes:
        raise PhysicsError("No bone that is free to move has keys. Key some poses, or unlock the joints.")

    frames = np.asarray(keys.frames, float)
    held = np.broadcast_to(keys.held, len(frames)) | np.isin(np.arange(len(frames)), [0, len(frames) - 1])
    for demand in demands:
        if np.abs(frames - demand.frame).min() > _SAME_FRAME:
            raise PhysicsError(f'"{demand.label}" is not on the frame of a key. Move it to one, or key that frame.')
        held[np.abs(frames - demand.frame).argmin()] = False
    body = Body(skeleton, setting.physics.masses, modes, channels, setting.gravity, setting.floating)
    source = source_knots(keys, setting.physics.frame_rate)
    return Plan(setting, body, demands, source, frames, np.array(axes), held, stretch)


def source_knots(keys: Keys, frame_rate: float) -> Knots:
    """The animator's curves."""
    frames, everywhere = np.asarray(keys.frames, float), np.ones(keys.values.shape[:2], bool)
    slopes = _clamped_slopes(frames, keys.values) if keys.slopes is None else keys.slopes
    phases = np.arange(len(frames), dtype=float)
    return Knots(phases, frames / frame_rate, keys.values * 1.0, slopes * frame_rate, everywhere)


def movable_keys(setting: Setting, keys: Keys) -> Flags:
    """Which keys (M,) may move in time: not those around a frame at which a pin or the placement changes."""
    frames, count = np.asarray(keys.frames, float), setting.problem.frames
    timed = ~np.broadcast_to(keys.locked, len(frames)).astype(bool)
    events = [row + step for row in _changes(setting.source.placement) for step in (0, 1)]
    for pin in (goal for goal in setting.problem.goals if goal.pin):
        on = np.broadcast_to(pin.presence == 1, count)
        events += [row + on[row + 1] for row in _changes(on * 1.0)]
        places, turns = pin.target_points / setting.size, PHYSICS_GOAL_LEVER * pin.target_rotations * pin.turns
        moves = [
            row for part in (places, turns) if np.ptp(part, axis=0).max() > PIN_TOLERANCE for row in _changes(part)
        ]
        events += [row + step for row in moves if on[row] and on[row + 1] for step in (0, 1)]
    for event in (event for event in events if frames[0] <= event <= frames[-1]):
        timed[[np.searchsorted(frames, event + _SAME_FRAME) - 1, np.searchsorted(frames, event - _SAME_FRAME)]] = False
    timed[0] = False
    return timed


def _changes(values: Floats) -> list[int]:
    """The frame indices after which `values` (F, ...) change."""
    return np.flatnonzero((np.abs(np.diff(values.reshape(len(values), -1), axis=0)) > 1e-6).any(1)).tolist()


def _clamped_slopes(frames: Floats, values: Floats) -> Floats:
    slopes = scipy.interpolate.PchipInterpolator(frames, values)(frames, 1)
    slopes[[0, -1]] = 0
    return slopes


def require_keys_fit(frames: Floats) -> None:
    """Raises a `PhysicsError` if keys on these frames (M,) are too few, too many or too far apart."""
    if frames.ndim != 1 or not 2 <= len(frames) <= MAX_KEYS:
        raise PhysicsError(f"There are {frames.size} key poses. Give from 2 to {MAX_KEYS}, or use Optimise Motion.")
    if np.ptp(frames) > MAX_SPAN:
        raise PhysicsError(f"The keys span {np.ptp(frames):,.0f} frames. Optimise at most {MAX_SPAN:,} at a time.")


def _check(setting: Setting, keys: Keys) -> None:
    frames, count = np.asarray(keys.frames, float), setting.problem.frames
    require_keys_fit(frames)
    if not (np.diff(frames) > _SAME_FRAME).all() or frames[0] < 0 or (count > 1 and frames[-1] > count - 1):
        raise PhysicsError("The frames of the keys must rise, and lie within the frames of the problem.")
    shape = (len(frames), len(setting.skeleton), 10)
    for values in (keys.values, keys.slopes):
        if values is not None and (np.shape(values) != shape or not np.isfinite(values).all()):
            raise PhysicsError(f"The values and slopes of the keys must be finite arrays of shape {shape}.")
    if any(np.shape(flags) not in ((), frames.shape) for flags in (keys.locked, keys.held)):
        raise PhysicsError(f"Say of each of the {len(frames)} keys whether it is locked or held.")
