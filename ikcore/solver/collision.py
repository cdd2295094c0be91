"""Collision as one term: a few inequalities for each frame, for the pairs of shapes that are nearest.

The rows are the pairs' penetration depths, sorted with the deepest first, so each is continuous as pairs come and go.
If more pairs overlap than there are rows, the last row is the norm of the rest, which keeps the sum of squares exact.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..arrays import TINY, Flags, Floats, Ints, apply, at_frames, norm, transposed
from ..collision import Collision, Pairs, Scene
from ..collision.distances import between, heights
from ..collision.pairs import BODY, FLOOR
from ..figure.effectors import POINT_READOUT
from ..figure.kinematics import LinkState, at_link_frames, stacked_offsets
from ..optimize.rows import Rows
from ..optimize.term import Priority
from ..options import Colliding
from .terms import FrameTerm

if TYPE_CHECKING:
    from .model import Evaluation, Model


class CollisionTerm(FrameTerm):
    """The collision of a model's F frames, with S spheres at the ends of its capsules.

    Attributes:
        pairs: The P pairs that the model can move.
        place: Its slice of the model's rows.
        near: The distance beyond which a pair has no row, in world units.
        links: (S,), on which the spheres ride.
        spheres: (F, S, 8): the centre in the link's frame, the world radius, and the floor's tangent plane.
        clearances: (F, P), the distance that each pair must keep. It is negative where an overlap is allowed.
        source: The shapes in the source pose.
        stopped: (F, R), the share of the model's residual offsets that `Stops` has added. The model sets it.
    """

    priority = Priority.COLLISION
    stopped: Floats

    def __init__(self, model: "Model", collision: Collision, first_row: int) -> None:
        self._model, self.pairs = model, Pairs(collision, model.problem.skeleton)
        self.place, self.near = slice(first_row, first_row + Colliding.ROWS), collision.horizon * model.size
        self.one_sided, self.scale = np.ones(Colliding.ROWS, bool), np.full(Colliding.ROWS, 1 / model.size)
        pairs, frames = self.pairs, np.arange(len(model.frames))
        mounts = [model.kinematics.linkage.mounts[bone] for bone in pairs.bones.tolist()]
        links, offsets = np.array([mount.link for mount in mounts]), stacked_offsets(mounts)
        self.links = links.repeat(2)
        pairs.keep(self.links[pairs.first[:, 0]] != self.other_links(np.arange(len(pairs))))

        state = self._forward(np.zeros((len(frames), len(model.coordinates))), frames)
        matrices = (state.world[links] @ at_link_frames(offsets, frames)).swapaxes(0, 1)
        self.source, self.clearances = pairs.scene(matrices, model.frames), pairs.clearances(matrices)
        centres = collision.capsules.placed(offsets.swapaxes(0, 1))[0].reshape(offsets.shape[1], -1, 3)
        self.spheres = np.ascontiguousarray(np.concatenate([self.source.spheres, self.source.floor], 2))
        self.spheres[..., :3] = centres
        if not collision.fix_source:
            depths = pairs.depths(self.source, self.clearances)
            if collision.original is not None:
                matrices = model.problem.skeleton.world(collision.original[model.frames])[:, pairs.bones]
                before = pairs.depths(pairs.scene(matrices, model.frames), self.clearances)
                allowed = np.maximum(before, self.clearances) + Colliding.GRAZE * model.size
                depths = np.where(pairs.kind == BODY, np.minimum(depths, allowed), depths)
            self.clearances -= depths
        self._leave_pinned_bones()

    def rows(self, state: "Evaluation", jacobian: bool) -> list[Rows]:
        """See `FrameTerm`."""
        by_parameter = self._model.to_parameters(state.contacts.jacobian()) / self._model.size if jacobian else None
        return [Rows(state.contacts.residual * self.scale, by_parameter, None)]

    def scene(self, state: LinkState, frames: Ints) -> Scene:
        """The shapes at the links' poses, on frames (n,) of the model."""
        own, world = self.spheres[frames], state.world[self.links, :, :3].swapaxes(0, 1)
        own[..., :3] = apply(world[..., :3], own[..., :3]) + world[..., 3]
        return Scene(own[..., :4], own[..., 4:], self.source.pullbacks[frames])

    def follow_floor(self, parameters: Floats, frames: Ints) -> Flags:
        """Takes an uneven floor's tangent planes afresh, under a pose (n, N). Returns where (n,) that matters."""
        collision, model = self.pairs.collision, self._model
        if not collision.is_uneven:
            return np.zeros(len(frames), bool)
        spheres, old, _ = self.scene(self._forward(parameters, frames), frames)
        new = self.spheres[frames, :, 4:] = collision.floor_planes(spheres[..., :3], model.frames[frames])
        model.forget()
        before, after = heights(old, spheres), heights(new, spheres)
        differs = np.abs(after - before) > Colliding.FLOOR_CHANGE * model.size
        return np.asarray((differs & (np.minimum(before, after) < Colliding.FLOOR_CHANGE * model.size)).any(1))

    def _forward(self, parameters: Floats, frames: Ints) -> LinkState:
        return self._model.kinematics.forward(self._model.coordinates.values(parameters, frames), frames)

    def other_links(self, pairs: Ints) -> Ints:
        """The link of each pair's second shape. The floor and the obstacles belong to the world, link 0."""
        is_body = self.pairs.kind[pairs] == BODY
        return self.links[2 * self.pairs.other[pairs] * is_body] * is_body

    def _leave_pinned_bones(self) -> None:
        """Lets a bone under the floor while a pin holds it, as a planted foot is held: the pin would win anyway."""
        model, pairs = self._model, self.pairs
        bones = np.where(pairs.kind == FLOOR, pairs.bones[pairs.first[:, 0] // 2], -1)
        for goal in model.goals:
            effector = goal.reads[0]
            holds_bone = len(goal.rows) > 2 and (effector.turns or any(effector.offset))
            if goal.pin and holds_bone and goal.relative_to is None:
                own = bones == model.problem.skeleton.index(effector.bone)
                presence = at_frames(goal.presence, model.frames)[:, None]
                self.clearances[:, own] -= Colliding.PINNED_DEPTH * model.size * presence


class Contacts:
    """The M deepest pairs on each of n frames: as many as there are rows, or all that overlap if those are more.

    Attributes:
        residual: (n, rows), in world units.
    """

    def __init__(self, term: CollisionTerm, state: LinkState, frames: Ints) -> None:
        self._term, self._state, self._scene = term, state, term.scene(state, frames)
        near, last = term.near, Colliding.ROWS - 1
        depths = term.pairs.depths(self._scene, term.clearances[frames], near)
        self._pairs = np.argsort(-depths, 1, kind="stable")[:, : (depths > 0).sum(1).max(initial=Colliding.ROWS)]
        depths, count = np.take_along_axis(depths, self._pairs, 1), self._pairs.shape[1]
        self.residual = np.full((len(frames), Colliding.ROWS), -near)
        self.residual[:, :count] = depths[:, : Colliding.ROWS]
        self._to_rows = np.eye(Colliding.ROWS, count) * (depths > -near)[:, None]  # (n, rows, M)
        if count > Colliding.ROWS:
            full = depths[:, last] > 0
            rest = depths[full, last:].clip(0)
            self.residual[full, last] = norm(rest)
            self._to_rows[full, last, last:] = rest / (norm(rest)[:, None] + TINY)
        self._motion: tuple[Floats, Floats] | None = None

    def jacobian(self) -> Floats:
        """The derivative (n, rows, C) of `residual` by the joint values."""
        normals, velocities = self._normals_and_velocities()
        return -self._to_rows @ (normals[:, :, None] @ velocities)[:, :, 0]

    def moments(self, multipliers: Floats) -> Floats:
        """The sum (n, 3, 3 C) of each contact's force times its velocities, as in `Evaluation.curvature`."""
        normals, velocities = self._normals_and_velocities()
        forces = -apply(transposed(self._to_rows), multipliers)[..., None] * normals
        return transposed(forces) @ velocities.reshape(*forces.shape[:2], 3 * velocities.shape[3])

    def _normals_and_velocities(self) -> tuple[Floats, Floats]:
        """Each contact's normal (n, M, 3), and the Jacobian (n, M, 3, C) of its first point less its second."""
        if self._motion is None:
            term, state, pairs, spheres = self._term, self._state, self._pairs, self._scene.spheres
            frames, shape = np.indices(pairs.shape)[0], pairs.shape
            contact = term.pairs.contacts(self._scene, frames.ravel(), pairs.ravel())
            other = 2 * term.pairs.other[pairs] * (term.pairs.kind[pairs] == BODY)
            ends = np.stack([term.pairs.first[pairs], other[..., None] + (0, 1)], 2)
            points = between(spheres[frames[..., None, None], ends], contact.shares.reshape(*shape, 2))
            points[..., 3] = 1
            links = np.stack([term.links[ends[:, :, 0, 0]], term.other_links(pairs)], 2).reshape(shape[0], -1)
            readouts = (points @ POINT_READOUT).reshape(*links.shape, 3, 12)
            both = state.derivative(links, readouts, state.kinematics.carries[links, None])
            self._motion = contact.normal.reshape(*shape, 3), both[:, ::2] - both[:, 1::2]
        return self._motion
