"""Mirrors joint limits from one side of a body to the other."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, norm, unit
from ..figure import rotations
from ..figure.joints import Axes, Axis, Joint
from .joints import natural_joints, quaternion
from .stance import Stance

_MIRROR_X = np.diag([-1.0, 1.0, 1.0])


class Mirror:
    """Reflection in a body's sagittal plane. A skeleton with no body is reflected along its X axis."""

    def __init__(self, stance: Stance) -> None:
        self._stance = stance
        self._normal = np.eye(3)[0] if stance.body.kind == "OTHER" else stance.left

    def twins(self) -> dict[str, str]:
        """Maps each bone of a left limb to its counterpart on the right, where it has one."""
        stance, shape = self._stance, self._stance.shape
        twins = []
        for limb in (limb for limb in stance.body.limbs if limb.side == "LEFT"):
            others = [other for other in stance.body.limbs if other.side == "RIGHT" and other.front == limb.front]
            if others:
                upper = shape.index(limb.upper)
                twin = self._nearest(upper, [shape.index(other.upper) for other in others])
                girdles = (shape.between(shape.meeting(upper, twin), bone) for bone in (upper, twin))
                twins.append(next(zip(*girdles, strict=False), (upper, twin)))
        for left, right in twins:
            spare = list(shape.children.get(right, ()))
            for child in shape.children.get(left, ()):
                if spare:
                    twins.append((child, self._nearest(child, spare)))
                    spare.remove(twins[-1][1])
        return {shape.name(left): shape.name(right) for left, right in twins}

    def joint(self, joint: Joint, bone: str, twin: str) -> Joint:
        """The mirror image, for the bone `twin`, of the `joint` of `bone`."""
        reflection, zero, twin_zero = self._reflection(bone, twin)
        axes = reflection @ _matrix(joint.axes) @ _MIRROR_X
        neutral = twin_zero @ reflection @ zero.T @ _matrix(joint.neutral) @ reflection.T
        x, y, z = joint.turn
        return replace(
            joint,
            turn=(x, _reversed(y), _reversed(z)),
            slide=_slides(joint.slide, reflection),
            axes=quaternion(rotations.from_matrix(axes)),
            neutral=quaternion(rotations.from_matrix(neutral)),
            also=joint.also and self.joint(joint.also, bone, twin),
        )

    @cached_property
    def _natural(self) -> dict[str, Joint]:
        return natural_joints(self._stance)

    def _reflection(self, bone: str, twin: str) -> tuple[Floats, Floats, Floats]:
        """The reflection (3, 3) from a bone's axes to its twin's, and a rotation of each that is symmetric."""
        stance, shape = self._stance, self._stance.shape
        if stance.pose != shape.REST and bone in self._natural and twin in self._natural:  # no pose is symmetric
            one, other = self._natural[bone], self._natural[twin]
            return _matrix(other.axes) @ _MIRROR_X @ _matrix(one.axes).T, _matrix(one.neutral), _matrix(other.neutral)
        own, others = (shape.turns(shape.index(name))[stance.pose] for name in (bone, twin))
        return others.T @ self._reflected(own.T).T, np.eye(3), np.eye(3)

    def _reflected(self, vectors: Floats) -> Floats:
        return vectors - 2 * (vectors @ self._normal)[..., None] * self._normal

    def _nearest(self, bone: int, others: list[int]) -> int:
        """The bone among `others` whose offset and chain length best match the mirror image of `bone`."""
        shape, heads = self._stance.shape, self._stance.heads
        offset = self._reflected(heads[bone] - heads[shape.parents[bone]])
        return min(
            others,
            key=lambda other: (
                float(norm(heads[other] - heads[shape.parents[other]] - offset))
                + abs(shape.reach[other] - shape.reach[bone])
            ),
        )


def _matrix(values: tuple[float, float, float, float]) -> Floats:
    return rotations.to_matrix(unit(np.array(values)))


def _reversed(axis: Axis | None) -> Axis | None:
    return axis and replace(axis, low=-axis.high, high=-axis.low)


def _slides(slide: Axes, reflection: Floats) -> Axes:
    """Each of the twin's axes takes the range of the axis that it mirrors most nearly."""
    sources = np.abs(reflection).argmax(1).tolist()
    x, y, z = (slide[old] if reflection[new, old] > 0 else _reversed(slide[old]) for new, old in enumerate(sources))
    return x, y, z
