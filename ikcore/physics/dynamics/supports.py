"""Contacts: the pins that bear a figure's weight, their wrenches and their friction cones."""

import numpy as np

from ...arrays import Flags, Floats, apply, cross, dot, norm, runs, transposed, unit
from ...goals.base import Goal, Row
from .body import descendants
from .constraints import holds, interpolated
from .jets import Linear, joined
from .movement import Loads, Movement, wrenches
from .setting import Setting

_STILL = 0.02  # figure sizes a second
_HEEL, _HALF_WIDTH = 0.3, 0.25  # of the length from the pinned bone's head to the tip of its toes
_SHORTEST_SOLE = 0.03  # of the figure's size
_TOUCHING = 0.02  # of the figure's size: a foot this near to its level touches the ground while its pin fades
_FRICTION_SIDES = 8  # of the pyramid that approximates the friction cone
_REGULARISATION = 1e-3  # Tikhonov: makes the forces unique in double support


class Supports:
    """C contacts, each a wrench at the centre of a bone's rectangular sole while that bone is pinned.

    The six amounts of a support are dimensionless: forces in body weights along the sole, across it and upwards,
    then torques about those axes in body weights times the sole's length.

    Args:
        setting: The problem.
        world: (T, B, 4, 4), a motion in which the pins hold, at the samples.
        frames: (T,), the samples, as fractional frame indices.
        margin: For how many frames a pin bears nothing after it starts and before it ends.

    Attributes:
        bones: (C,).
        active: (T, C).
    """

    def __init__(self, setting: Setting, world: Floats, frames: Floats, margin: float = 0.0) -> None:
        self._setting = setting
        bearing: dict[str, Flags] = {}
        for goal in setting.problem.goals:
            if (during := bears(goal, setting) & holds(goal, frames)).any():
                bearing[goal.bone] = during | bearing.get(goal.bone, False)
        self.bones = np.array([setting.skeleton.index(name) for name in bearing], int)
        self._pinned = np.array(list(bearing.values()), bool).reshape(-1, len(frames)).T
        self.active = _shortened(self._pinned | self._fading(frames), frames, margin)
        self._pushing = np.array([setting.physics.supports.get(name) != "GRIP" for name in bearing], bool)
        self._units = np.zeros((len(frames), len(self.bones), 6, 4, 4))
        self._floors: list[tuple[int, Floats, float, Flags]] = []
        for index, bone in enumerate(self.bones):
            self._place_sole(index, int(bone), world)

    def __len__(self) -> int:
        """How many amounts there are."""
        return 6 * len(self.bones)

    def _fading(self, frames: Floats) -> Flags:
        """Where (T, C) a bone's pin fades in or out."""
        fading, names = np.zeros_like(self._pinned), [self._setting.skeleton.names[bone] for bone in self.bones]
        for goal in self._setting.problem.goals:
            if goal.bone in names and bears(goal, self._setting):
                partly = (goal.presence > 0) & (goal.presence < 1)
                fading[:, names.index(goal.bone)] |= interpolated(partly * 1.0, frames) > 1 - 1e-9
        return fading

    def _place_sole(self, index: int, bone: int, world: Floats) -> None:
        setting, active, up = self._setting, self._pinned[:, index], self._setting.up
        foot = np.flatnonzero(descendants(setting.skeleton)[bone])
        heads = world[..., :3, 3][:, foot]
        tails = heads + apply(world[:, foot, :3, :3], 2 * setting.physics.masses.centre[foot])
        points = np.concatenate([heads, tails], 1)
        head, lowest = world[:, bone, :3, 3], (points @ up).min(1)
        # A real foot bears before it has come to rest and after its heel has lifted.
        level = np.interp(np.arange(len(active)), np.flatnonzero(active), lowest[active])
        self.active[:, index] &= active | (lowest - level < _TOUCHING * setting.size)
        tip = points[:, norm(points - head[:, None])[active].mean(0).argmax()]
        forward = tip - head - up * dot(tip - head, up)[:, None]
        length = np.maximum(norm(forward), _SHORTEST_SOLE * setting.size)[:, None]
        along = unit(forward + 1e-9 * setting.size * cross(up, np.eye(3)[np.abs(up).argmin()]))
        middle = head + forward * (1 - _HEEL) / 2 + up * (points @ up - (head @ up)[:, None]).min(1, keepdims=True)
        axes = np.stack([along, cross(up, along), np.broadcast_to(up, along.shape)], 1)
        sizes = setting.weight * np.where(np.arange(6) < 3, 1, length) * self.active[:, index, None]
        self._units[:, index] = wrenches(middle, axes) * sizes[..., None, None]
        between = np.maximum.accumulate(active) & np.maximum.accumulate(active[::-1])[::-1] & ~active
        if self._pushing[index] and between.any():
            first = active.argmax()
            for point in (head, tip):
                offset = np.linalg.solve(world[first, bone], np.append(point[first], 1))[:3]
                self._floors.append((bone, offset, float((point @ up)[active].min()), between))

    def loads(self, amounts: Floats) -> Loads:
        """The loads for amounts (T, 6 C)."""
        return Loads(np.repeat(self.bones, 6), self._units.reshape(len(amounts), len(self), 4, 4), amounts)

    def standing(self) -> Floats:
        """Amounts (T, 6 C) that share the figure's weight evenly."""
        shares = self.active / self.active.sum(1, keepdims=True).clip(1)
        return (shares[..., None] * np.eye(6)[2]).reshape(len(shares), len(self))

    def cone(self) -> Floats:
        """The contact wrench cone A (T, r, 6 C): A @ amounts <= 0 if no contact pulls, slips, tips or spins."""
        friction, angles = self._setting.physics.friction, np.arange(_FRICTION_SIDES) * 2 * np.pi / _FRICTION_SIDES
        sides = np.zeros((_FRICTION_SIDES + 6, 6))
        sides[:-6, 0], sides[:-6, 1] = np.cos(angles), np.sin(angles)
        sides[-6:, 3:] = np.vstack([np.eye(3), -np.eye(3)])
        sides[:-6, 2] = -friction * np.cos(np.pi / _FRICTION_SIDES)
        sides[-6:, 2] = -np.tile([_HALF_WIDTH, (1 + _HEEL) / 2, friction * _HALF_WIDTH], 2)
        pushing = np.repeat(self.active & self._pushing, len(sides), 1)
        return np.kron(np.eye(len(self.bones)), sides) * pushing[..., None]

    def penetration(self, movement: Movement) -> Linear:
        """How far (T, r) heels and toes are below the ground between two contacts, as shares of the figure's size."""
        if not self._floors:
            return Linear(np.zeros((movement.count, 0)))
        bones, offsets, levels, between = map(np.array, zip(*self._floors, strict=True))
        upward = np.kron(np.eye(len(bones)), self._setting.up).T
        heights = movement.points(bones, offsets).map(lambda points: points @ upward)
        return heights.scaled(-1, levels).scaled(between.T / self._setting.size)

    def settled(self, movement: Movement, weights: Floats) -> Linear:
        """The torques (T, J) times `weights` (..., J), under the contact wrenches that minimise them.

        The cone is ignored. The wrenches' regularisation residuals (T, 6 C) follow. The wrenches are eliminated from
        the Jacobian by variable projection.
        """
        if not len(self):
            return movement.torques().scaled(weights)
        loads = self.loads(np.zeros((movement.count, len(self))))
        relief = movement.transmission(loads.bones, loads.units) * weights[..., None]
        relief = np.concatenate([relief, np.tile(-_REGULARISATION * np.eye(len(self)), (movement.count, 1, 1))], 1)
        best = np.linalg.solve(transposed(relief) @ relief, transposed(relief))
        amounts = apply(
            best[..., : weights.shape[-1]], movement.loaded(None, with_jacobian=False).torques().value * weights
        )
        torques = movement.loaded(self.loads(amounts), movement.with_jacobian).torques().scaled(weights)
        rows = joined([torques, Linear(_REGULARISATION * amounts)])
        if rows.jacobian is None:
            return rows
        jacobian = rows.jacobian[..., : len(movement.body.free)]
        flat = jacobian.reshape(*jacobian.shape[:2], -1)
        return Linear(rows.value, (flat - relief @ (best @ flat)).reshape(jacobian.shape))


def _shortened(pinned: Flags, frames: Floats, margin: float) -> Flags:
    """The contacts (T, C) less `margin` frames at each end, unless nothing would be left of one."""
    active = pinned.copy()
    for column in active.T:
        for first, last in runs(column):
            during = frames[first : last + 1]
            inner = (first == 0) | (during >= during[0] + margin)
            inner &= (last == len(frames) - 1) | (during <= during[-1] - margin)
            column[first : last + 1] = inner if inner.any() else True
    return active


def bears(goal: Goal, setting: Setting) -> bool:
    """Whether a goal is a pin that carries weight."""
    kind = setting.physics.supports.get(goal.bone)
    if not goal.pin or len(goal.reads) > 1 or goal.rows.count(Row.LENGTH) < 3 or kind == "NONE":
        return False
    on = np.broadcast_to(goal.presence == 1, setting.problem.frames)
    steps = norm(np.diff(np.broadcast_to(goal.target_points, (len(on), 3)), axis=0))[on[1:] & on[:-1]]
    still = not len(steps) or np.median(steps) * setting.physics.frame_rate < _STILL * setting.size
    return kind is not None or (setting.floating is not None and bool(still))
