"""Free arms hang. On an arm with a goal, the collar bone follows, the elbow falls and the wrist stays straight."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...arrays import UP, Floats, affine, apply, cross, dot, norm, smoothstep, transposed, unit
from ...figure import rotations
from ...figure.capsules import Capsules
from ...figure.directions import plane
from ...figure.joints import bend_axis
from ...goals import AboveGoal, Goal, OrientationGoal, PoleGoal
from ..body import LEFT
from ..bone_map import LimbMap
from ..shape import angle_between
from .edit import Edit, Preference, SourceBody, holds_point, presence_on, turns_bone
from .hands import lying_hand

HANG_WEIGHT, COLLAR_WEIGHT, ELBOW_WEIGHT, WRIST_WEIGHT = 250.0, 150.0, 80.0, 60.0
HANGING = np.radians(25), np.radians(45)  # from the vertical: the angles between which an arm ceases to hang
AT_EASE = np.array([(0.2, 0.0, -1), (0.14, 0.3, -1)])  # a hanging upper arm and forearm: outwards, forwards and up
FULL_EDIT = 0.7  # arm lengths: the size of edit at which an unposed arm is down, and an elbow is where it prefers
# An unposed arm is about as straight as at rest, out to the side, and no higher than at rest.
UNPOSED_BEND, UNPOSED_SWING, UNPOSED_WRIST = np.radians(20), np.radians(20), np.radians(1)
SWIVEL = np.radians(30)  # an elbow's angle from straight down, outwards; twice that where the hand is low
# The collar bone follows once the upper arm's direction passes a plane: its normal as above, and its distance.
COLLAR_PLANES = ((-0.7, 0.0, 0.7), -0.3), ((-0.7, 0.7, 0.0), 0.1)


class Arm:
    """One arm in the source pose, and its preferences."""

    def __init__(self, body: SourceBody, bones: LimbMap) -> None:
        self._body, self._bones, self._limb = body, bones, bones.limb
        self._joints, self._length = body.joints(bones.limb), body.length(bones.limb)
        self._segments = unit(np.diff(self._joints, axis=0))
        sockets = [body.head(arm.limb.upper) for arm in body.arms]
        middle = np.mean(sockets, 0) if len(sockets) > 1 else body.head(body.bones.chest)
        outward = unit(cross(cross(body.trunk, self._joints[0] - middle), body.trunk))
        self._side = body.handedness * (1 if bones.limb.side == LEFT else -1)
        self._axes = np.stack(np.broadcast_arrays(outward, self._side * cross(outward, body.trunk), body.trunk), 1)

    def hanging(self, goals: Sequence[Goal]) -> Iterator[Preference]:
        """An arm that hangs keeps its direction as the trunk tilts. One that is not posed yet falls with the edit."""
        body, limb = self._body, self._limb
        free, is_unposed = 1 - presence_on(body.below(limb.upper), goals), self._is_unposed()
        hangs = 1 - smoothstep(angle_between(self._segments, -UP).max(0), *HANGING)
        influence = free if is_unposed else free * hangs
        if not influence.any():
            return
        outward = unit(self._axes[:, 0] * (1 - UP))
        level = np.stack(np.broadcast_arrays(outward, self._side * cross(outward, UP), UP), 1)

        def fallen_and_turned(edit: Edit) -> Floats:
            cause = np.zeros((2, max(len(edit.distance), len(edit.yaw)), 1))
            cause[0], cause[1, :, 0] = self._share(edit.distance) if is_unposed else 0, edit.yaw
            return cause

        for bone, along, at_ease in zip((limb.upper, limb.lower), self._segments, AT_EASE, strict=True):
            turn, fall = body.turn(bone), rotations.shortest_arc(along, unit(at_ease @ level))

            def target(cause: Floats, turn: Floats = turn, fall: Floats = fall) -> Floats:
                fallen = rotations.vector_to_matrix(fall * cause[0]) @ turn
                return affine(rotations.vector_to_matrix(UP * cause[1]) @ fallen if cause[1].any() else fallen)

            axis = body.seen_from(bone, along)[0]
            goal = OrientationGoal(
                bone, affine(turn), free_axis=axis, weight=HANG_WEIGHT, influence=influence, chain_length=1
            )
            yield Preference(goal, fallen_and_turned, target)

    def reaching(self, goals: Sequence[Goal], capsules: Capsules | None) -> Iterator[Preference]:
        """The terms of an arm that has a goal, on a body of some shape."""
        body, limb = self._body, self._limb
        if capsules:
            yield from lying_hand(body, limb, self._axes, capsules, goals)
        hand = body.below(limb.end)
        if self._bones.clavicle and presence_on(body.below(limb.lower), goals).any():
            yield from self._collar_bone()
        if any(goal.bone in hand and (goal.bone != limb.end or turns_bone(goal)) for goal in goals):
            straight = affine(transposed(body.turn(limb.lower)) @ body.turn(limb.end))
            axis = body.seen_from(limb.end, self._segments[1])[0]
            yield Preference(
                OrientationGoal(limb.end, straight, free_axis=axis, relative_to=limb.lower, weight=WRIST_WEIGHT)
            )
        placed = presence_on(hand, filter(holds_point, goals))
        placed = placed * (1 - presence_on([limb.lower], [goal for goal in goals if goal.bone == limb.lower]))
        if placed.any():
            yield self._elbow(hand, placed)

    def _collar_bone(self) -> Iterator[Preference]:
        """Soft bounds on the elbow in the collar bone's frame, which the collar bone relieves by turning."""
        body, collar = self._body, self._bones.clavicle
        shoulder, elbow, _ = self._joints
        for normal, distance in COLLAR_PLANES:
            towards = unit(np.array(normal) @ self._axes)
            room = np.maximum(dot(elbow - shoulder, towards), distance * norm(elbow - shoulder))
            point = shoulder + room[:, None] * towards - body.head(collar)
            bound = plane(body.seen_from(collar, point), body.seen_from(collar, -towards))
            yield Preference(AboveGoal(self._limb.lower, bound, relative_to=collar, weight=COLLAR_WEIGHT))

    def _elbow(self, hand: list[str], influence: Floats) -> Preference:
        """A pole that goes from where the elbow points to outwards and down, as the hand is taken away."""
        body, limb, (shoulder, elbow, wrist) = self._body, self._limb, self._joints
        lower = body.skeleton.index(limb.lower)
        linear = body.world[:, lower, :3, :3]
        forearm = np.linalg.solve(linear[0], (wrist - elbow)[0])
        point = 0.1 * cross(forearm, bend_axis(body.skeleton.bones[lower].joint))  # it shows on a straight arm too
        reach = unit(wrist - shoulder)
        pointing = unit(cross(cross(reach, elbow + linear @ point - shoulder), reach))
        outward, forward, up = self._axes.swapaxes(0, 1)

        def shift_from_body(edit: Edit) -> Floats:
            return edit.shift(hand) - edit.shift([body.bones.pelvis])

        def target(shift: Floats) -> Floats:
            aim = unit(wrist + shift - shoulder)
            swivel = SWIVEL * (1 + np.maximum(-dot(aim, up), 0))[:, None]
            # Both directions are carried to the new aim by the shortest arc, which has no singularity in reach.
            usual = _carried(np.sin(swivel) * outward - np.cos(swivel) * up, forward, aim)
            before, share = _carried(pointing, reach, aim), self._share(norm(shift))
            return shoulder + 20 * self._length * (before + share * (usual - before))

        options: dict[str, Any] = {"offset": point, "weight": ELBOW_WEIGHT, "influence": influence}
        return Preference(
            PoleGoal(limb.lower, elbow, start=limb.upper, end=limb.end, **options), shift_from_body, target
        )

    def _share(self, distance: Floats) -> Floats:
        return smoothstep(distance, 0, FULL_EDIT * self._length)[:, None]

    def _is_unposed(self) -> bool:
        """Whether the arm of an upright body is in a T-pose or an A-pose on every frame, or on its way down."""
        body, limb = self._body, self._limb
        upper, lower, end = body.skeleton.rest[[*map(body.skeleton.index, (limb.upper, limb.lower, limb.end))]]
        at_rest = rotations.rotation_part(lower).T @ rotations.rotation_part(end)
        wrist = rotations.matrix_to_vector(at_rest.T @ transposed(body.turn(limb.lower)) @ body.turn(limb.end))
        rest_bend = angle_between((lower - upper)[:3, 3], (end - lower)[:3, 3])
        outward, forward, up = apply(self._axes, self._segments[0]).T
        return bool(
            (norm(wrist) < UNPOSED_WRIST).all()
            and (angle_between(*self._segments) < rest_bend + UNPOSED_BEND).all()
            and (np.maximum(abs(forward), up) < np.sin(UNPOSED_SWING)).all()
            and (outward > 0).all()
            and (body.trunk @ UP > 0.5).all()
        )


def _carried(vectors: Floats, start: Floats, end: Floats) -> Floats:
    """Vectors at right angles to the direction `start`, turned by the shortest arc from that to `end`."""
    return vectors - (dot(vectors, end) / (1.001 + dot(start, end)))[:, None] * (start + end)
