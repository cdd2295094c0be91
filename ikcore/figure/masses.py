"""Each bone's mass, centre of mass and inertia, and estimates of them from bones or from a skin."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from ..arrays import TINY, Flags, Floats, Ints, apply, norm, transposed, unit
from ..errors import SkeletonError
from .skeleton import Skeleton
from .voxels import inside_points

_HEAD = re.compile(r"(^|[^a-z])head($|[^a-z])")
_HANDLE = re.compile(r"root|reference|master|armature")
_GIRTH = 0.085  # the radius, as a share of the figure's size, of a bone that carries a limb as long as the figure
_LONGEST_TAIL = 1.5  # of the longest distance between two joints; a longer bone has a guessed tail
_SKULL = 0.055  # the radius of a head, as a share of the figure's size


@dataclass(frozen=True, eq=False)
class Masses:
    """The rigid body that each of B bones carries, in the bone's own axes and the skeleton's units.

    Attributes:
        mass: (B,), in kilograms. A control or helper bone has none.
        centre: (B, 3), from the bone's head.
        inertia: (B, 3, 3), about the centre.
    """

    mass: Floats
    centre: Floats
    inertia: Floats

    @classmethod
    def from_bones(
        cls, skeleton: Skeleton, total: float = 70.0, bones: Iterable[str] | None = None, root: str | None = None
    ) -> "Masses":
        """Estimates each bone as a cylinder, whose radius grows with the length of the limb beyond it.

        Args:
            skeleton: If most of its tails miss their child's head, as on imported rigs, the heads alone are used.
            total: The figure's mass.
            bones: The bones that have mass. By default all.
            root: The floating bone. Its ancestors have no mass.
        """
        in_body = _body_bones(skeleton, bones, root)
        parents = _body_parents(skeleton, in_body)
        ends, lengths = _segments(skeleton, in_body, parents)
        size = _extent(skeleton.rest[in_body, :3, 3], lengths[in_body].max())
        stocky = np.minimum(2 * lengths, 0.15 * size)  # a least thickness, for hands and feet
        radii = _GIRTH * size * (np.maximum(_carried(parents, lengths), stocky) / size) ** 0.75
        along = unit(apply(np.linalg.inv(skeleton.rest[:, :3, :3]), ends))
        centre = along * norm(ends)[:, None] / 2
        for bone in np.flatnonzero(in_body).tolist():
            if _is_head(skeleton, bone) and not (parents[bone] >= 0 and _is_head(skeleton, parents[bone])):
                radii[bone], lengths[bone] = _SKULL * size, 2 * _SKULL * size
                centre[bone] = along[bone] * _SKULL * size
        axial = along[:, :, None] * along[:, None, :]
        spread = axial * (lengths**2 / 12)[:, None, None] + (np.eye(3) - axial) * (radii**2 / 4)[:, None, None]
        volume = radii**2 * lengths * in_body
        if not volume.sum() > 0:
            raise SkeletonError("No bone has a size from which to estimate its mass. Give the bones a length.")
        mass = volume * _checked_total(total) / volume.sum()
        return cls(mass, centre, mass[:, None, None] * (_trace(spread) - spread))

    @classmethod
    def from_mesh(
        cls, skeleton: Skeleton, vertices: Floats, triangles: Ints, weights: Floats, total: float = 70.0
    ) -> "Masses":
        """Fills a skin at uniform density, and divides each voxel among the bones by the nearest skin weights.

        The skin may have holes and overlapping shells, such as clothes.

        Args:
            skeleton: The bones.
            vertices: (V, 3), at rest, in the skeleton's space.
            triangles: (N, 3), indices of vertices.
            weights: (V, B), how strongly each bone moves each vertex.
            total: The figure's mass.
        """
        triangles = triangles[(weights.sum(1) > 0)[triangles].all(1)]
        points, cell = inside_points(vertices, triangles)
        if not len(points):
            raise SkeletonError("The skin encloses no volume that a bone moves. Estimate the masses from the bones.")
        nearest = triangles[scipy.spatial.KDTree(vertices[triangles].mean(1)).query(points)[1]]
        shares = scipy.sparse.csr_array(weights / (weights.sum(1, keepdims=True) + TINY))
        shares = shares[nearest[:, 0]] + shares[nearest[:, 1]] + shares[nearest[:, 2]]
        points = np.column_stack([points, np.ones(len(points))])
        moments = (shares.T @ (points[:, :, None] * points[:, None, :]).reshape(-1, 16)).reshape(-1, 4, 4)
        to_bone = np.linalg.inv(skeleton.rest)
        moments = to_bone @ moments @ transposed(to_bone)
        moments[:, :3, :3] += moments[:, 3:, 3:] * np.eye(3) * cell**2 / 12
        return cls.of_moments(moments).with_total(total)

    @classmethod
    def of_moments(cls, moments: Floats) -> "Masses":
        """The masses that have these pseudo-inertia matrices (B, 4, 4). See `moments`."""
        mass = moments[:, 3, 3]
        centre = moments[:, :3, 3] / (mass[:, None] + TINY)
        spread = moments[:, :3, :3] - moments[:, :3, 3:] * centre[:, None]
        return cls(mass.copy(), centre, _trace(spread) - spread)

    def with_mass(self, skeleton: Skeleton, masses: Mapping[str, float]) -> "Masses":
        """A copy in which the named bones have these masses and keep their shape. One that had none becomes a rod."""
        mass, centre, inertia = self.mass.copy(), self.centre.copy(), self.inertia.copy()
        for name, value in masses.items():
            bone = skeleton.index(name)
            if not 0 <= value < np.inf:
                raise SkeletonError(f'The mass of bone "{name}" is {value}. Give 0 or more kilograms.')
            if mass[bone] > 0:
                inertia[bone] *= value / mass[bone]
            else:
                length = skeleton.bones[bone].length
                centre[bone], inertia[bone] = (0, length / 2, 0), np.diag([1, 0, 1]) * value * length**2 / 12
            mass[bone] = value
        return Masses(mass, centre, inertia)

    def with_total(self, total: float) -> "Masses":
        """A copy that weighs `total` kilograms, shared out in the same way."""
        factor = _checked_total(total) / self.total
        return Masses(factor * self.mass, self.centre, factor * self.inertia)

    @property
    def total(self) -> float:
        """The figure's mass."""
        return float(self.mass.sum())

    @cached_property
    def spread(self) -> Floats:
        """Second moments (B, 3, 3): the integral of x xᵀ dm, with x measured from the bone's centre of mass."""
        return _trace(self.inertia) / 2 - self.inertia

    @cached_property
    def moments(self) -> Floats:
        """Pseudo-inertia matrices (B, 4, 4): the integral of p pᵀ dm, with p = (x, y, z, 1) from the head."""
        centre = np.column_stack([self.centre, np.ones(len(self.mass))])
        moments = self.mass[:, None, None] * centre[:, :, None] * centre[:, None, :]
        moments[:, :3, :3] += self.spread
        return moments

    def centre_of_mass(self, world: Floats) -> Floats:
        """The figure's centre of mass (..., 3), from its bones' world matrices (..., B, 4, 4)."""
        return apply(world[..., :3, :], self.moments[:, 3]).sum(-2) / self.total

    def check(self, skeleton: Skeleton) -> None:
        """Raises a `SkeletonError` unless these are usable masses for `skeleton`."""
        count = len(skeleton)
        for name, shape in {"mass": (count,), "centre": (count, 3), "inertia": (count, 3, 3)}.items():
            values = getattr(self, name)
            if np.shape(values) != shape or not np.isfinite(values).all():
                raise SkeletonError(f"The {name} of the bones must be a finite array of shape {shape}.")
        if self.mass.min() < 0:
            raise SkeletonError(f'Bone "{skeleton.names[self.mass.argmin()]}" has a negative mass. Give 0 or more.')
        if not self.total > 0:
            raise SkeletonError("No bone has any mass. Give at least one bone a mass.")


def _checked_total(total: float) -> float:
    if not 0 < total < np.inf:
        raise SkeletonError(f"The figure's mass is {total}. Give a positive number of kilograms.")
    return total


def _trace(matrices: Floats) -> Floats:
    return np.trace(matrices, axis1=-2, axis2=-1)[..., None, None] * np.eye(3)


def _is_head(skeleton: Skeleton, bone: int) -> bool:
    return bool(_HEAD.search(skeleton.names[bone].lower()))


def _extent(heads: Floats, least: float) -> float:
    return max(float(norm(heads - heads[norm(heads - heads.mean(0)).argmax()]).max()), least, TINY)


def _body_bones(skeleton: Skeleton, bones: Iterable[str] | None, root: str | None) -> Flags:
    in_body = np.full(len(skeleton), bones is None)
    in_body[[skeleton.index(name) for name in bones or ()]] = True
    handles = list(skeleton.lineage(skeleton.index(root)))[1:] if root else []
    for bone in range(len(skeleton)):  # a "root" on the floor, from which the hips hang, is no part of the body
        named = all(_HANDLE.search(skeleton.names[above].lower()) for above in skeleton.lineage(bone))
        if named and skeleton.names[bone] != root and np.count_nonzero(skeleton.parents == bone) == 1:
            handles.append(bone)
    in_body[handles] = False
    if not in_body.any():
        raise SkeletonError("No bone is part of the body, so none can have mass. Let at least one bone deform.")
    return in_body


def _body_parents(skeleton: Skeleton, in_body: Flags) -> Ints:
    """Parents (B,) that join the body's bones in one tree. A limb under a control joins the nearest of them."""
    parents, tops = np.full(len(skeleton), -1), np.full(len(skeleton), -1)
    for bone in np.flatnonzero(in_body).tolist():
        line = [above for above in skeleton.lineage(bone) if in_body[above]]
        parents[bone], tops[bone] = line[1] if len(line) > 1 else -1, line[-1]
    heads = skeleton.rest[:, :3, 3]
    middle = heads[in_body].mean(0)
    loose = sorted(set(tops[in_body]), key=lambda top: float(norm(heads[tops == top] - middle).min()))
    joined = tops == loose.pop(0)
    while loose:
        gaps = norm(heads[loose][:, None] - heads[joined])
        top, nearest = np.unravel_index(gaps.argmin(), gaps.shape)
        parents[loose[top]] = np.flatnonzero(joined)[nearest]
        joined |= tops == loose.pop(top)
    return parents


def _segments(skeleton: Skeleton, in_body: Flags, parents: Ints) -> tuple[Floats, Floats]:
    """Each cylinder's axis (B, 3) from the bone's head, in the skeleton's space, and its length (B,)."""
    heads = skeleton.rest[:, :3, 3]
    lengths = np.array([bone.length for bone in skeleton.bones], float) * in_body
    ends = skeleton.rest[:, :3, 1] * lengths[:, None]
    links = {bone: heads[parents == bone] - heads[bone] for bone in np.flatnonzero(in_body)}
    hits = [norm(link[0] - ends[bone]) <= 0.1 * norm(link[0]) for bone, link in links.items() if len(link) == 1]
    reliable = 2 * sum(hits) >= len(hits)
    spans = [float(norm(link).max()) for link in links.values() if len(link)]
    longest = _LONGEST_TAIL * max(spans) if len(spans) > 2 else np.inf
    for bone, link in links.items():
        if reliable and 0 < lengths[bone] <= longest:
            continue
        if len(link):
            ends[bone], lengths[bone] = link.mean(0), norm(link).max()
        elif parents[bone] >= 0:
            ends[bone] = (heads[bone] - heads[parents[bone]]) * 0.4
            lengths[bone] = norm(ends[bone])
    return ends, lengths


def _carried(parents: Ints, lengths: Floats) -> Floats:
    """The length of limb (B,) beyond each bone's middle. Branches add as squares, so fingers count for little."""
    beyond = np.zeros(len(parents))
    while True:
        squares = np.bincount(parents + 1, (beyond + lengths) ** 2, len(parents) + 1)[1:]
        if np.array_equal(np.sqrt(squares), beyond):
            return beyond + lengths / 2
        beyond = np.sqrt(squares)
