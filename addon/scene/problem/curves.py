"""A curve object's spline as a `Path`, frame by frame: moved, stretched, keyed, or bent by shape keys and hooks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from bpy.types import Curve, Depsgraph, Object, Spline, bpy_prop_collection

from ...core import ikcore
from ...errors import SceneError
from ..rig.armature import without_stretch

ALWAYS_ON_POINTS = ("HOOK", "SOFT_BODY", "MESH_DEFORM")  # other modifiers need Apply on Spline to move the points


class SplineShape(NamedTuple):
    """A spline at one frame, in its object's space.

    Attributes:
        make: The `Path` constructor for its type, with its options filled in.
        points: (1, N, 3); for a Bezier spline (3, N, 3): the points, the left handles and the right handles.
        tilts: (N,), in radians.
        weights: (N,) for a NURBS spline, else empty.
    """

    make: Callable[..., ikcore.Path]
    points: np.ndarray
    tilts: np.ndarray
    weights: np.ndarray


def spline_data(curve: Object) -> Curve:
    """The data of an object of type CURVE."""
    return cast(Curve, curve.data)


@contextmanager
def naming_errors(curve: Object, asker: str) -> Iterator[None]:
    """Turns a GoalError from building a path into a SceneError that names the curve and begins with `asker`."""
    try:
        yield
    except ikcore.GoalError as error:
        raise SceneError(f'{asker} can\'t follow curve "{curve.name}". {error}') from error


def read_shape(curve: Object, index: int, depsgraph: Depsgraph) -> SplineShape:
    """Spline `index` of a curve object, as evaluated."""
    evaluated = curve.evaluated_get(depsgraph)
    if not curve.modifiers and not spline_data(curve).shape_keys:
        return _shape(spline_data(evaluated).splines[index])
    try:
        return _shape(evaluated.to_curve(depsgraph, apply_modifiers=True).splines[index])
    finally:
        evaluated.to_curve_clear()


def check_spline(curve: Object, index: int, asker: str) -> None:
    """Raises unless the curve object has that spline. The error's message begins with `asker`."""
    if curve.mode == "EDIT":
        curve.update_from_editmode()
    count = len(spline_data(curve).splines)
    if not count:
        raise SceneError(f'{asker}: curve "{curve.name}" is empty. Draw a spline in it, or choose another target.')
    if index >= count:
        raise SceneError(f'{asker}: curve "{curve.name}" has no spline {index}. Set Spline to {count - 1} or less.')


def curve_warnings(curve: Object) -> Iterator[str]:
    """Names each modifier that changes the drawn curve but not the path."""
    for modifier in curve.modifiers:
        if modifier.show_viewport and modifier.type not in ALWAYS_ON_POINTS and not modifier.use_apply_on_spline:
            yield (
                f'Modifier "{modifier.name}" of curve "{curve.name}" does not move the curve\'s points, so the goal '
                "ignores it. Turn on its Apply on Spline, if it has that."
            )


def frames_along(shapes: list[SplineShape], placements: np.ndarray, progress: np.ndarray, by_point: bool) -> np.ndarray:
    """The moving frame of a point that travels along a spline, on each of F frames.

    Args:
        shapes: The spline at each frame.
        placements: (F, 4, 4), the curve object's world matrices.
        progress: (F,), from 0 at the start to 1 at the end.
        by_point: Whether progress counts the spline's points rather than its length in the world.

    Returns:
        Rigid world matrices (F, 4, 4), with Y along the curve.
    """
    frames = np.empty_like(placements)
    for rows, path in _runs_of_one_path(shapes, placements):
        frames[rows] = path.frames(path.by_point(progress[rows]) if by_point else progress[rows])
    return without_stretch(placements) @ frames


def paths(shapes: list[SplineShape], placements: np.ndarray) -> list[ikcore.Path]:
    """Each frame's spline with the stretch of its placement (F, 4, 4) applied. Equal frames share one `Path`."""
    return [path for rows, path in _runs_of_one_path(shapes, placements) for _ in shapes[rows]]


def placed_path(shape: SplineShape, placement: np.ndarray) -> ikcore.Path:
    """A spline in the world, given its object's world matrix (4, 4)."""
    return _path(shape._replace(points=shape.points @ placement[:3, :3].T + placement[:3, 3]), np.eye(3))


def stretch_parts(placements: np.ndarray) -> np.ndarray:
    """The scale and shear (F, 3, 3) of world matrices (F, 4, 4): their linear parts with the rotation removed."""
    return without_stretch(placements)[:, :3, :3].swapaxes(1, 2) @ placements[:, :3, :3]


def _runs_of_one_path(shapes: list[SplineShape], placements: np.ndarray) -> Iterator[tuple[slice, ikcore.Path]]:
    stretches = stretch_parts(placements)
    for rows in runs_of_one_shape([shape[1:] for shape in shapes], stretches):
        yield rows, _path(shapes[rows.start], stretches[rows.start])


def runs_of_one_shape(shapes: Sequence[Sequence[np.ndarray]], stretches: np.ndarray) -> Iterator[slice]:
    """Runs of frames with the same arrays and stretch, so that a shape that moves rigidly is processed once."""
    start = 0
    for row in range(1, len(shapes)):
        round_off = 1e-6 * np.abs(stretches[start]).max()
        same_points = all(map(np.array_equal, shapes[row], shapes[start]))
        if not same_points or np.abs(stretches[row] - stretches[start]).max() > round_off:
            yield slice(start, row)
            start = row
    yield slice(start, len(shapes))


def _path(shape: SplineShape, stretch: np.ndarray) -> ikcore.Path:
    handedness = -1 if np.linalg.det(stretch) < 0 else 1
    weights = {"weights": shape.weights} if shape.weights.size else {}
    return shape.make(*(shape.points @ stretch.T), tilts=handedness * shape.tilts, up=stretch[:, 2], **weights)


def _shape(spline: Spline) -> SplineShape:
    path, cyclic, no_weights = ikcore.Path, spline.use_cyclic_u, np.empty(0)
    if spline.type == "BEZIER":
        points = np.stack([_values(spline.bezier_points, field, 3) for field in ("co", "handle_left", "handle_right")])
        tilts = _values(spline.bezier_points, "tilt", 1)[:, 0]
        return SplineShape(partial(path.bezier, cyclic=cyclic), points, tilts, no_weights)
    control, tilts = _values(spline.points, "co", 4), _values(spline.points, "tilt", 1)[:, 0]
    if spline.type == "POLY":
        return SplineShape(partial(path.poly, cyclic=cyclic), control[None, :, :3], tilts, no_weights)
    nurbs = partial(path.nurbs, order=spline.order_u, endpoint=spline.use_endpoint_u, bezier=spline.use_bezier_u)
    return SplineShape(partial(nurbs, cyclic=cyclic), control[None, :, :3], tilts, control[:, 3])


def _values(points: "bpy_prop_collection[Any]", field: str, width: int) -> np.ndarray:
    flat = np.empty(len(points) * width, np.float32)
    points.foreach_get(field, flat)
    return flat.reshape(-1, width).astype(float)
