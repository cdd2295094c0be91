"""A pinned foot whose heel may rise, and a lifted foot that turns with its shin."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import UP, Floats, affine, apply, cross, dot, norm, smoothstep, transposed, unit
from ...figure import rotations
from ...figure.directions import plane
from ...figure.joints import Joint, bend_axis
from ...figure.skeleton import Skeleton
from ...goals import AboveGoal, Goal, OrientationGoal, PlaneGoal
from ..body import Limb
from .edit import Edit, Preference, SourceBody

HEEL_WEIGHT, ANKLE_WEIGHT, TOE_WEIGHT = 600.0, 20_000.0, 2_000.0
PRELOAD = 0.25  # leg lengths below the ground, to where the heel is pulled; a smaller force then leaves it flat
DORSIFLEXION = np.radians(35)  # the shin's lean over a flat foot, beyond which the heel rises
FULL_EDIT = 0.3  # leg lengths: the size of edit at which a heel that was raised is pulled down in full
LIFT = 0.05, 0.3  # leg lengths: the heights between which a foot starts to turn with its shin
ANKLE_PLAY = np.radians(28)  # how far the ankle of a lifted foot bends to keep the foot as it was


def hinged_at_ball(
    pin: Goal, skeleton: Skeleton, world: Floats, toe: str, tip: Floats | None, joint: Joint | None
) -> Goal:
    """A foot's pose pin, changed so that it holds the ball of the foot and lets the foot pitch about it.

    Args:
        pin: The pose goal that holds the foot flat.
        skeleton: The bones.
        world: (B, 4, 4), their world matrices in any pose.
        toe: The bone that starts at the ball, or "".
        tip: For a foot with no toe, the point (3,) in its frame about which it pitches. By default its tail.
        joint: The toe's.
    """
    foot = skeleton.index(pin.bone)
    turn = rotations.rotation_part(world[foot])
    ball = np.array((0, skeleton.bones[foot].length, 0)) if tip is None else tip
    if toe:
        ball = np.linalg.solve(world[foot], world[skeleton.index(toe), :, 3])[:3]
    stretch = turn.T @ world[foot, :3, :3]
    axis = unit(cross(pin.target_rotations[0, 2], stretch @ ball))
    if joint and sum(axis is not None for axis in joint.turn) == 1:
        hinge = turn.T @ rotations.rotation_part(world[skeleton.index(toe)]) @ bend_axis(joint)
        axis = hinge if abs(hinge @ axis) > 0.8 else axis  # about its own hinge, the toe can stay as it lies
    place = pin.target_points + pin.target_rotations @ (stretch @ (ball - pin.effectors[0].offset))
    return replace(pin, target=affine(pin.target_rotations, place), offset=ball, free_axis=axis)  # type: ignore[call-arg]


class Heel:
    """The terms that take the place of a flat foot's pin.

    Attributes:
        hinge: The pin of the ball of the foot.
        stop: The pin that keeps the heel out of the ground.
    """

    def __init__(self, body: SourceBody, leg: Limb, pin: Goal) -> None:
        self._body, self._leg, self._pin = body, leg, pin
        joint = body.skeleton.bones[body.skeleton.index(leg.toe)].joint if leg.toe else None
        self.hinge = hinged_at_ball(pin, body.skeleton, body.world[0], leg.toe, body.anatomy.tips.get(leg.end), joint)
        self._ground = plane(pin.target_points, pin.target_rotations @ pin.target_rotations[0, 2])
        options: dict[str, Any] = {"offset": pin.offset, "influence": pin.presence, "chain_length": pin.chain_length}
        self.stop: Goal = AboveGoal(pin.bone, self._ground, pin=True, name=f"{pin.label}: heel", **options)

    def preferences(self) -> Iterator[Preference]:
        """The heel is pressed down, the ankle resists a deep bend, and the toe stays as it lies."""
        body, leg, pin, length = self._body, self._leg, self._pin, self._body.length(self._leg)
        up, presence = self._ground[:, :3, 2], pin.presence
        point = apply(body.world[:, body.skeleton.index(pin.bone), :3], np.append(pin.offset, 1))
        height = dot(point - pin.target_points, up)
        is_raised = smoothstep(height, 0, 0.01 * length)

        def share_kept(edit: Edit) -> Floats:
            return is_raised * (1 - smoothstep(edit.distance, 0, FULL_EDIT * length))

        def target(kept: Floats) -> Floats:
            level = kept * height - (1 - kept) * PRELOAD * length
            return affine(self._ground[:, :3, :3], pin.target_points + level[:, None] * up)

        pressed = PlaneGoal(pin.bone, self._ground, offset=pin.offset, weight=HEEL_WEIGHT, influence=presence)
        yield Preference(pressed, share_kept, target)
        yield Preference(self._ankle())
        if leg.toe:
            lying = pin.target_rotations @ transposed(self._flat_turn()) @ body.turn(leg.toe)
            yield Preference(
                OrientationGoal(leg.toe, affine(lying), weight=TOE_WEIGHT, influence=presence, chain_length=1)
            )

    def _flat_turn(self) -> Floats:
        """The foot's source rotation (F, 3, 3) without the pitch by which its heel is raised from the pin."""
        turn, axis = self._body.turn(self._leg.end), self.hinge.basis("free_axis")[:, 2]
        away = rotations.matrix_to_vector(transposed(self._pin.target_rotations) @ turn)
        is_on_hinge = norm(cross(away, axis)) < np.radians(1)
        return turn @ rotations.vector_to_matrix(-away * is_on_hinge[:, None])

    def _ankle(self) -> Goal:
        body, leg, pin = self._body, self._leg, self._pin
        _, knee, ankle = body.joints(leg)
        up, shin = pin.target_rotations[0, 2], body.seen_from(leg.end, knee - ankle)
        ball = (self.hinge.target_points - pin.target_points)[0] @ pin.target_rotations[0]
        forward = unit(cross(cross(up, ball), up))
        back = np.sin(DORSIFLEXION) * up - np.cos(DORSIFLEXION) * forward
        bound = plane(np.minimum(shin @ back, 0)[:, None] * back, back[None])
        return AboveGoal(leg.lower, bound, relative_to=leg.end, weight=ANKLE_WEIGHT, influence=pin.presence)


class FootSwing:
    """How a foot turns when its ankle is moved: not at all near the ground, and with its shin once it is lifted.

    Args:
        hip, knee, ankle: (3,), the leg's joints before the move, in the world.
        hinge: (3,), the direction about which the knee folds.
    """

    def __init__(self, hip: Floats, knee: Floats, ankle: Floats, hinge: Floats) -> None:
        self._hip, self._ankle, self._hinge = hip, ankle, hinge
        self._thigh, self._shin = float(norm(knee - hip)), float(norm(ankle - knee))
        self._angle = self._shin_angle(ankle)

    def turn(self, shift: Floats) -> Floats:
        """The rotation (3, 3) in the world to apply to the foot, for a shift (3,) of the ankle."""
        ankle, length = self._ankle + shift, self._thigh + self._shin
        swing = rotations.vector_to_matrix(rotations.shortest_arc(self._ankle - self._hip, ankle - self._hip))
        shin = rotations.matrix_to_vector(
            swing @ rotations.vector_to_matrix(self._hinge * (self._shin_angle(ankle) - self._angle))
        )
        lifted = smoothstep(abs(shift @ UP) / length, *LIFT)
        return rotations.vector_to_matrix(unit(shin) * lifted * max(norm(shin) - ANKLE_PLAY, 0))

    def _shin_angle(self, ankle: Floats) -> float:
        """The angle between the shin and the line from the hip to the ankle, by the law of cosines."""
        reach = float(norm(ankle - self._hip)) + 1e-9 * self._shin
        return float(np.arccos(np.clip((self._shin**2 + reach**2 - self._thigh**2) / (2 * self._shin * reach), -1, 1)))
