"""Lays a model out as the flat arrays of `layout.py`, if the kernels cover all that is in it."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import goals
from ..arrays import Floats, at_frames, transposed
from ..figure import rotations
from ..figure.kinematics import Kinematics
from ..figure.limits import SwingEllipses
from ..kernels import layout
from ..kernels.layout import Joints, Shapes, State, Table, Terms, Tree, Workspace

if TYPE_CHECKING:
    from .model import Model

_MOST_ROWS = 150  # a step costs their cube, and one call should stay short


class Entry(NamedTuple):
    """A record of `layout.GOAL` in the making: its kind, how many rows it has, and its target's parts."""

    kind: int
    rows: int
    point: Floats | None = None
    axes: Floats | None = None
    basis: Floats | None = None


def covers(model: "Model") -> bool:
    """Whether the kernels can solve a model."""
    linkage = model.kinematics.linkage
    return (
        linkage.rigid
        and not linkage.rules
        and len(model.coordinates) > 0
        and model.goal_rows <= _MOST_ROWS
        and all(isinstance(limit, SwingEllipses) for limit in model.coordinates.limits)
        and all(type(goal) in _ENTRIES and _is_plain(goal) for goal in model.goals)
    )


def _is_plain(goal: goals.Goal) -> bool:
    if isinstance(goal, goals.KeepOutGoal):
        return goal.sides is not None
    return not (isinstance(goal, goals.BalanceGoal) and goal.carrier is not None)


def _planes(normals: Floats, point: Floats) -> Iterator[Entry]:
    """A row `normal . (effector - point)` for each of the normals (F, P, 3), given points (F, P or 1, 3)."""
    for row in range(normals.shape[1]):
        yield Entry(layout.PLANE, 1, point[:, row % point.shape[1]], normals[:, row, :, None])


def _orientation(goal: goals.OrientationGoal) -> Entry:
    if goal.free_axis is None:
        return Entry(layout.ORIENTATION, 3, axes=goal.target_rotations)
    return Entry(layout.AXIS, 2, axes=goal.target_rotations, basis=goal.basis("free_axis"))


def _flat(goal: Any) -> Iterator[Entry]:
    return _planes(goal.normals, goal.target_points[:, None])


def _half_spaces(goal: Any) -> Iterator[Entry]:
    normals, heights = goal.half_spaces
    return _planes(normals, normals * heights[..., None])


def _pose(goal: Any) -> list[Entry]:
    return [Entry(layout.POSITION, 3, goal.target_points), _orientation(goal)]


# By exact type, since a subclass may measure something else.
_ENTRIES: dict[type, Callable[[Any], Any]] = {
    goals.PositionGoal: lambda goal: [Entry(layout.POSITION, 3, goal.target_points)],
    goals.OrientationGoal: lambda goal: [_orientation(goal)],
    goals.PoseGoal: _pose,
    goals.RootGoal: _pose,
    goals.AimGoal: lambda goal: [Entry(layout.AIM, 2, goal.target_points, basis=goal.basis("axis"))],
    goals.PoleGoal: lambda goal: [Entry(layout.POLE, 1, goal.target_points)],
    goals.LineGoal: _flat,
    goals.PlaneGoal: _flat,
    goals.AboveGoal: _flat,
    goals.BalanceGoal: lambda goal: _planes(goal.basis("up").T[None, :2], goal.target_points[:, None]),
    goals.SupportGoal: _half_spaces,
    goals.KeepOutGoal: _half_spaces,
}


def pack(model: "Model") -> tuple[Tree, Terms, State, Workspace]:
    """The arguments that every kernel starts with."""
    tree = model.tree.packed = model.tree.packed or _tree(model)
    coordinates = model.coordinates
    size, rows, ellipses = len(coordinates), len(model.priority), _ellipses(model)
    dense = np.ones(rows, bool)
    dense[ellipses["row"]] = ~np.isin(ellipses["values"][:, 0] // 6, coordinates.own_swings)
    groups = np.concatenate([model.goal_of_row, range(model.goal_rows, model.first_limit), [-1] * len(ellipses)])
    terms = Terms(
        _goals(model),
        targets(model),
        _table(layout.ROW, model.priority, model.one_sided, dense, groups, model.scale, model.compliance),
        ellipses,
        _table(layout.PARAMETER, coordinates.sliding, coordinates.inverse_weights),
        np.array(coordinates.balls, layout.INDEX),
        _shapes(model),
    )
    world = np.tile(np.eye(4, 3), (len(tree.links), 1, 1))
    twists, normals = np.zeros((len(tree.columns), 2, 3)), np.zeros((len(ellipses), 2, 2))
    state = State(world, twists, np.zeros(rows), np.zeros((size, rows)), np.zeros((size, 2), layout.INDEX), normals)
    scratch = np.zeros((layout.SCRATCH, size)), np.zeros((layout.SCRATCH, rows)), np.zeros((len(ellipses), 3))
    used = int(np.flatnonzero(dense)[-1]) + 1
    return (
        tree,
        terms,
        state,
        Workspace(*scratch, np.zeros(rows, layout.INDEX), np.zeros((2, used, used)), np.zeros(3, np.int64)),
    )


def joints(model: "Model") -> Joints:
    """The arguments of `write_pose` that do not change."""
    coordinates = model.coordinates
    stages = [
        [[0, 1, 2]] if ball else joint.stages
        for joint, ball in zip(coordinates.joints, coordinates.is_ball, strict=True)
    ]
    masks = [[sum(1 << axis for axis in stage) for stage in (*each, [], [])[:3]] for each in stages]
    after = np.broadcast_to(coordinates.after, coordinates.before.shape)
    source = np.concatenate([coordinates.source_values, coordinates.source_turns, coordinates.before, after], 2)
    bones, frames = (np.array(indices, np.int64) for indices in (coordinates.bones, model.frames))
    return Joints(bones, np.array(masks, np.int64), np.ascontiguousarray(source), frames, model.problem.skeleton.size)


def targets(model: "Model", only: goals.Goal | None = None) -> Floats:
    """`Terms.targets` for the model's present goals, or the part of it for `only` one."""
    entries = [entry for goal in ([only] if only else model.goals) for entry in _ENTRIES[type(goal)](goal)]
    packed = np.zeros((len(model.frames), len(entries), 7, 3))
    for number, (_, _, point, axes, basis) in enumerate(entries):
        if point is not None:
            packed[:, number, 3] = at_frames(point, model.frames)
        if axes is not None:
            packed[:, number, :3] = transposed(at_frames(axes, model.frames))
        if basis is not None:
            packed[:, number, 4:] = basis.T
    return packed


def _goals(model: "Model") -> Table:
    records = []
    for goal, reads, span in zip(model.goals, model.reads, model.spans, strict=True):
        row = span.start
        for entry in _ENTRIES[type(goal)](goal):
            records.append((entry.kind, row, reads.start, -1 if goal.relative_to is None else reads.stop - 1))
            row += entry.rows
    return np.array(records, layout.GOAL)


def _tree(model: "Model") -> Tree:
    kinematics, coordinates = model.kinematics, model.coordinates
    links, columns = _links(kinematics)
    on_links, shares, offsets, counts = model.effectors.mounts()
    # A link's matrix carries its scale, which a mount's axes must undo to be a rotation.
    offsets = np.broadcast_to(
        _transforms(offsets), (len(offsets), max(offsets.shape[1], kinematics.scale.shape[1]), 4, 3)
    ).copy()
    scales = kinematics.scale[on_links] * rotations.even_scale(offsets[..., :3, :])
    offsets[..., :3, :] /= scales[..., None, None]
    ends = np.cumsum(counts)
    return Tree(
        links,
        _transforms(kinematics.offsets),
        np.ascontiguousarray(kinematics.scale),
        _table(layout.VALUE, coordinates.parameter.ravel(), coordinates.share.ravel()),
        np.ascontiguousarray(coordinates.start.reshape(len(coordinates.start), -1)),
        columns,
        _table(layout.MOUNT, on_links, shares),
        offsets,
        _table(layout.EFFECTOR, ends - counts, ends),
    )


def _links(kinematics: Kinematics) -> tuple[Table, Table]:
    owners = kinematics.link.tolist()
    last_columns = {link: column for column, link in enumerate(owners)}
    records: list[tuple[Any, ...]] = []
    for number, link in enumerate(kinematics.linkage.links):
        axes = [axis for axis, value in enumerate(link.columns) if value >= 0]
        turn = layout.BALL if link.from_here else layout.HINGE if len(axes) == 1 else layout.SWING
        column = last_columns.get(number, records[link.mount.link][3] if number else -1)
        records.append(
            (link.mount.link, layout.SLIDE if link.slides else turn, max(axes, default=0), column, tuple(link.columns))
        )
    above = [
        column - 1 if column and owners[column - 1] == link else records[records[link][0]][3]
        for column, link in enumerate(owners)
    ]
    return np.array(records, layout.LINK), _table(layout.COLUMN, owners, kinematics.axis, kinematics.columns, above)


def _ellipses(model: "Model") -> Table:
    for limit in model.coordinates.limits:
        assert isinstance(limit, SwingEllipses)
        rows = model.first_limit + np.arange(len(limit.columns))
        return _table(layout.ELLIPSE, rows, limit.columns, limit.centre, *limit.tightness, limit.scale)
    return np.zeros(0, layout.ELLIPSE)


def _shapes(model: "Model") -> Shapes:
    """The term's own array of spheres is shared, so that the kernels see its floor change."""
    if (term := model.collision) is None:
        indices, pairs = np.zeros(0, layout.INDEX), np.zeros(0, layout.PAIR)
        one, two, three, four = (np.zeros((0,) * axes) for axes in range(1, 5))
        return Shapes(0, 0.0, indices, three, pairs, two, three, four, two, one, indices)
    return Shapes(
        term.place.start,
        term.near,
        term.links.astype(layout.INDEX),
        term.spheres,
        _table(layout.PAIR, term.pairs.kind, term.pairs.first, term.pairs.other),
        np.ascontiguousarray(term.clearances),
        term.pairs.planes,
        term.source.pullbacks,
        np.zeros((3 * len(term.links) // 2, 4)),
        np.zeros(len(term.pairs)),
        np.zeros(len(term.scale), layout.INDEX),
    )


def _transforms(matrices: Floats) -> Floats:
    return np.ascontiguousarray(transposed(matrices[..., :3, :]))


def _table(record: np.dtype[Any], *fields: Any) -> Table:
    table = np.empty(len(fields[0]), record)
    for name, values in zip(record.names or (), fields, strict=True):
        table[name] = values
    return table
