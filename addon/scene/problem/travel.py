"""A rig's path, stride and footprints, as `ikcore.walking` takes them."""

import numpy as np
from bpy.types import Depsgraph, FCurve, Object

from ...core import Floats, ikcore
from ...errors import SceneError
from ...properties.travel import TetherFootprint
from ...properties.types import Rig
from ..animation.actions import Assignment, Curves
from ..rig.armature import world_matrix
from . import curves

STRIDE = "tether.travel.stride"
NUDGE = 1e-3  # an empty that is further from its step, in its own lengths or in radians, has been moved


def has_travel(rig: Rig) -> bool:
    """Whether a path, a stride or a footprint asks for another walk than the source's."""
    travel = rig.tether.travel
    return bool(travel.path or travel.stride != 1 or _stride_curve(rig) or any(map(is_placed, travel.footprints)))


def is_placed(footprint: TetherFootprint) -> bool:
    """Whether the user has moved or turned a footprint."""
    if footprint.empty is None:
        return False
    x, y, heading = place_of(footprint_matrix(footprint.empty)) - footprint.baked[:]
    moved = np.hypot(x, y) > NUDGE * footprint.empty.scale.x or abs(np.sin(heading / 2)) > NUDGE
    return bool(footprint.placed or moved)


def footprint_matrix(empty: Object) -> Floats:
    """An empty's world matrix, even if it is hidden or has only just been moved."""
    return np.array(empty.matrix_world if empty.parent else empty.matrix_basis)


def place_of(matrix: Floats) -> Floats:
    """The X, Y and heading (3,) of a footprint's matrix."""
    return np.array([*matrix[:2, 3], np.arctan2(matrix[1, 0], matrix[0, 0])])


class TravelReader:
    """Checks a rig's path, then reads it on the first of some frames, and the stride on each.

    Attributes:
        watched: The objects that must be evaluated.
        warnings: What the walk ignores of the path.
    """

    def __init__(self, rig: Rig, frames: np.ndarray) -> None:
        self._rig, self._first, self._curve = rig, int(frames[0]), rig.tether.travel.path
        self._path: ikcore.Path | None = None
        self._strides = np.ones(len(frames))
        self.watched, self.warnings = list[Object](), list[str]()
        if self._curve:
            if self._curve.type != "CURVE":
                raise SceneError(f'The Path "{self._curve.name}" is not a curve. Choose a curve, or clear Path.')
            curves.check_spline(self._curve, 0, "The walk")
            self.watched, self.warnings = [self._curve], list(curves.curve_warnings(self._curve))

    def read_frame(self, row: int, depsgraph: Depsgraph) -> None:
        """Reads the scene, which stands at the frame of that row."""
        self._strides[row] = self._rig.evaluated_get(depsgraph).tether.travel.stride
        if self._curve and self._path is None:
            shape = curves.read_shape(self._curve, 0, depsgraph)
            placement = world_matrix(self._curve.evaluated_get(depsgraph))
            with curves.naming_errors(self._curve, "The walk"):
                self._path = curves.placed_path(shape, placement)

    def travel(self, fit: bool = False) -> ikcore.walking.Travel:
        """The settings, once every frame has been read. `fit` turns End on Path on."""
        settings = self._rig.tether.travel
        return ikcore.walking.Travel(self._path, self._strides, fit or settings.fit, settings.fit_stairs)

    def keyed_strides(self, first: int) -> Floats:
        """The stride on each frame from `first` to its last key."""
        curve = _stride_curve(self._rig)
        if curve is None:
            return self._strides[:1]
        return np.array([curve.evaluate(frame) for frame in range(first, max(int(curve.range()[1]) + 1, first) + 1)])

    def placed(self) -> list[ikcore.walking.Step]:
        """The footprints that the user has moved."""
        footprints = self._rig.tether.travel.footprints
        moved = [(each.bone, each.frame - self._first, each.empty) for each in footprints if is_placed(each)]
        return [ikcore.walking.Step(bone, row, row, footprint_matrix(empty)) for bone, row, empty in moved if empty]


def _stride_curve(rig: Rig) -> FCurve | None:
    drivers = rig.animation_data.drivers if rig.animation_data else None
    return Curves(Assignment.of(rig)).playing(STRIDE, 0) or (drivers.find(STRIDE) if drivers else None)
