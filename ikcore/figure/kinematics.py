"""Forward kinematics of a linkage, and its Jacobian.

A change of one joint value moves each matrix M below it by dM = X M. The generator X (3, 4) is the joint's twist
as a matrix. It is the same for all those matrices, and stays exact under non-uniform scale.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats, Ints, affine, at_frames, transposed
from . import rotations
from .coordinates import Coordinates
from .linkage import Linkage, Mount, Rule

_FEW_FRAMES = 6  # up to here the number of numpy calls costs more than the arithmetic
_COMPLEX_STEP = 1e-20
_REMEMBERED = 16  # poses of one frame

# (q outer q) to a 4 x 4 rotation, and (axis outer [pivot, 1]) to the generator of a turn about that axis.
_PAIRS_TO_MATRIX = affine(rotations.PAIRS_TO_MATRIX.reshape(16, 3, 3)).reshape(16, 16)
_PAIRS_TO_MATRIX[:, 15] = np.eye(4).ravel()
_PAIRS_TO_GENERATOR = np.zeros((3, 4, 3, 4))
_PAIRS_TO_GENERATOR[:, :3, :, 3] = rotations.skew(np.eye(3)).transpose(1, 2, 0)
_PAIRS_TO_GENERATOR[:, 3, :, :3] = -rotations.skew(np.eye(3)).transpose(1, 0, 2)


class Kinematics:
    """A linkage as arrays over its K links and the C values that parameters move.

    Attributes:
        columns: (C,), those values' places among the coordinates' (S, 6).
        carries: (K, C), whether a value moves a link directly.
        root: (K,), the link that starts each link's tree: 0, or a rule's.
    """

    def __init__(self, linkage: Linkage, coordinates: Coordinates) -> None:
        self.linkage, links = linkage, linkage.links
        self._parent = np.array([link.mount.link for link in links])
        self.offsets = stacked_offsets([link.mount for link in links])
        vectors, slides = np.array([link.columns for link in links]), np.array([link.slides for link in links])
        self._turn_columns = np.where(slides[:, None], -1, vectors).T
        self._sliders, self._slide_columns = np.flatnonzero(slides), vectors[slides]

        moves = np.append(coordinates.share != 0, False)[vectors]
        self.link, self.axis = np.nonzero(moves)
        self.columns = vectors[moves]
        self._slides = np.flatnonzero(slides[self.link])
        curved = [not link.from_here and not link.slides and sum(c >= 0 for c in link.columns) > 1 for link in links]
        self._swings = np.flatnonzero(np.array(curved) & moves.any(1))

        self.root, self.carries = np.arange(len(links)), self.link == np.arange(len(links))[:, None]
        ruled = {rule.link for rule in linkage.rules}
        for link, parent in enumerate(self._parent.tolist()):
            if link not in ruled:
                self.root[link] = self.root[parent]
                self.carries[link] |= self.carries[parent]
        self.scale = rotations.even_scale(self.offsets[..., :3, :3])  # within each tree; no rigid motion changes it
        for link, parent in enumerate(self._parent.tolist()):
            self.scale[link] *= self.scale[parent]
        self._jumps = _pointer_jumps(self._parent)
        self._recent: dict[bytes, LinkState] = {}

    def forward(self, values: Floats, frames: Ints) -> "LinkState":
        """Forward kinematics, from the joint values (F, S, 6) at some frames."""
        if len(values) > 1 or not self.linkage.rules:
            return self._forward(values, frames)
        # Rules are slow, and a drag keeps coming back to the source pose and to its last answer.
        key = values.tobytes() + frames.tobytes()
        state = self._recent[key] = self._recent.pop(key) if key in self._recent else self._forward(values, frames)
        if len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return state

    def _forward(self, values: Floats, frames: Ints) -> "LinkState":
        # With the frames last in memory, numpy's inner loops are long. The last row is the zero of column -1.
        flat = np.zeros((values[0].size + 1, len(values)))
        flat[:-1] = values.reshape(len(values), -1).T
        vectors = flat[self._turn_columns].transpose(1, 2, 0)
        quaternions = rotations.from_vector(vectors)
        motion = rotations.bilinear(quaternions, quaternions, _PAIRS_TO_MATRIX).reshape(-1, len(values), 4, 4)
        motion[self._sliders, :, :3, 3] = flat[self._slide_columns].swapaxes(1, 2)
        world = at_link_frames(self.offsets, frames) @ motion
        if len(values) <= _FEW_FRAMES:
            for ancestors in self._jumps:
                world = world.take(ancestors, 0) @ world
        else:
            for link, parent in enumerate(self._parent.tolist()):
                if parent:
                    world[link] = world[parent] @ world[link]
        state = LinkState(self, frames, world, vectors)
        for rule in self.linkage.rules:
            tree = self.root == rule.link
            world[tree] = rule.function(frames, *map(state.matrix, rule.inputs)) @ world[tree]
        return state

    def generators(self, world: Floats, vectors: Floats, frames: Ints) -> Floats:
        """Each value's generator (F, 12, C), given the links' matrices (K, F, 4, 4) and rotation vectors."""
        linear = world[..., :3, :3]
        directions = linear
        if len(self._swings):
            directions = linear.copy()
            directions[self._swings] = linear[self._swings] @ rotations.vector_rates(vectors[self._swings])
        axes = directions[self.link, :, :, self.axis].transpose(1, 2, 0)
        spins = axes / self._scales(linear, frames) if self.linkage.rigid else axes
        pivots = world[self.link, :, :, 3].transpose(1, 2, 0)
        pairs = np.multiply(spins[:, :, None], pivots[:, None], order="C").reshape(len(axes), 12, -1)
        generators = (_PAIRS_TO_GENERATOR.reshape(12, 12) @ pairs).reshape(len(axes), 3, 4, -1)
        if not self.linkage.rigid:  # G [a]x inv(G) = G G^T [G a]x / det G
            stretch = (linear @ transposed(linear) / np.linalg.det(linear)[..., None, None])[self.link]
            generators = np.einsum("cfij,fjkc->fikc", stretch, generators, order="C")
        if len(self._slides):
            generators[..., :3, self._slides] = 0
            generators[..., 3, self._slides] = axes[..., self._slides]
        return generators.reshape(len(axes), 12, -1)

    def _scales(self, linear: Floats, frames: Ints) -> Floats:
        """The signed scale (F, 1, C) of each value's link."""
        scales = at_link_frames(self.scale, frames)
        if self.linkage.rules:
            scales = scales * rotations.even_scale(linear[self.root])
        return scales.take(self.link, 0).T[:, None]

    @cached_property
    def precedence(self) -> Floats:
        """(C, C): 1 where the row's value carries the column's link, and a half where they share that link."""
        return self.carries[self.link].T - (self.link[:, None] == self.link) / 2


class LinkState:
    """The links' world matrices (K, F, 4, 4) at some frames, and on demand their derivatives."""

    def __init__(self, kinematics: Kinematics, frames: Ints, world: Floats, vectors: Floats) -> None:
        self.kinematics, self.frames, self.world, self._vectors = kinematics, frames, world, vectors
        self._generators: Floats | None = None
        self._ruled: dict[int, Floats] = {}

    def matrix(self, mount: Mount) -> Floats:
        """A mount's world matrices (F, 4, 4)."""
        matrices: Floats = self.world[mount.link] @ at_frames(mount.offset, self.frames)
        return matrices

    @property
    def generators(self) -> Floats:
        """Each value's generator (F, 12, C), for the links that it carries directly."""
        if self._generators is None:
            self._generators = self.kinematics.generators(self.world, self._vectors, self.frames)
            for rule in self.kinematics.linkage.rules:
                self._ruled[rule.link] = self._rule_generators(rule)
        return self._generators

    def derivative(self, links: Ints, readouts: Floats, mask: Flags | Floats) -> Floats:
        """The Jacobian of quantities that are attached to some links, with respect to the joint values.

        Args:
            links: (E,), or (F, E) if they differ between the frames.
            readouts: (F, E, m, 12), each quantity's change per entry of its link's generator.
            mask: (E, 1, C) or (F, E, 1, C), `carries` of those links.

        Returns:
            (F, E, m, C).
        """
        frames, count, rows, _ = readouts.shape
        direct = readouts.reshape(frames, -1, 12) @ self.generators
        derivative = direct.reshape(len(direct), count, rows, -1)
        derivative *= mask
        for root, generators in self._ruled.items():
            under = self.kinematics.root[links] == root
            some = np.atleast_2d(under).any(0)
            derivative[:, some] += (readouts[:, some] * under[..., some, None, None]) @ generators[:, None]
        return derivative

    def _rule_generators(self, rule: Rule) -> Floats:
        """The generators (F, 12, C) of a rule's link, through all of its inputs."""
        kinematics = self.kinematics
        inputs = [
            self.generators * kinematics.carries[mount.link] + self._ruled.get(kinematics.root[mount.link], 0)
            for mount in rule.inputs
        ]
        moving = np.flatnonzero(np.any([part.any((0, 1)) for part in inputs], 0))
        stepped = []
        for mount, part in zip(rule.inputs, inputs, strict=True):
            matrix = self.matrix(mount)
            step = np.zeros((len(moving), *matrix.shape))
            step[..., :3, :] = part[..., moving].transpose(2, 0, 1).reshape(-1, len(matrix), 3, 4) @ matrix
            stepped.append(matrix + 1j * _COMPLEX_STEP * step)
        change = rule.function(self.frames, *stepped).imag[..., :3, :] / _COMPLEX_STEP
        generators = np.zeros_like(self.generators)
        own = change @ np.linalg.inv(self.world[rule.link])
        generators[..., moving] = own.reshape(len(moving), len(generators), 12).transpose(1, 2, 0)
        return generators


def stacked_offsets(mounts: Sequence[Mount]) -> Floats:
    """The offsets (n, F, 4, 4) of some mounts, with F = 1 if none changes over the frames."""
    return np.array(np.broadcast_arrays(*(mount.offset for mount in mounts)))


def at_link_frames(matrices: Floats, frames: Ints) -> Floats:
    """`at_frames` for arrays (n, F, ...)."""
    return matrices if matrices.shape[1] == 1 else matrices.take(frames, 1)


def _pointer_jumps(parents: Ints) -> list[Ints]:
    """Ancestors 1, 2, 4... links up: a chain of n links takes log n products of whole arrays."""
    jumps = []
    while parents.any():
        jumps.append(parents)
        parents = parents[parents]
    return jumps
