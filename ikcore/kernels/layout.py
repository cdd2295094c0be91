"""The flat arrays on which the kernels work. `packing.py` fills them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Flags, Floats, Ints

Table: TypeAlias = NDArray[Any]
"""An array of one of the record types below."""
Record: TypeAlias = Any

INDEX = np.uint32  # an unsigned index spares the compiled code its test for counting from the end

HINGE, SWING, BALL, SLIDE = range(4)
POSITION, PLANE, ORIENTATION, AXIS, AIM, POLE = range(6)


def _record(indices: str, signed: str = "", floats: str = "") -> np.dtype[Any]:
    """A record type from its field names. `name:n` is an array of n."""
    kinds = (indices, INDEX), (signed, np.int32), (floats, float)
    fields = [(field.split(":"), kind) for names, kind in kinds for field in names.split()]
    return np.dtype([(name, kind, tuple(map(int, shape))) for (name, *shape), kind in fields], align=True)


LINK = _record("parent kind axis", "column values:3")
"""`values` make its rotation vector or slide, with -1 for zero. `column` is the nearest that moves it, or -1."""
VALUE = _record("parameter", "", "share")
"""A joint value is its start plus `share` times a parameter."""
COLUMN = _record("link axis value", "above")
"""A joint value that moves a link. `above` is the next column towards the root, or -1."""
MOUNT = _record("link", "", "share")
"""A frame on a link. An effector is one mount or, for a centre of mass, the weighted mean of several."""
EFFECTOR = _record("first last")
GOAL = _record("kind row effector", "reference")
"""Some rows of a goal. `reference` is the effector in whose frame they are measured, or -1 for the world."""
ROW = _record("priority one_sided dense", "group", "scale compliance")
"""`group` is the row's goal or contact, or -1. A row is `dense` unless it is an ellipse that the step projects onto."""
PARAMETER = _record("sliding", "", "inverse_weight")
ELLIPSE = _record("row values:2", "", "centre:2 below:2 above:2 scale")
"""A swing limit, as in `SwingEllipses`. `below` and `above` are one over its half axes."""
PAIR = _record("kind first:2 other")
"""Two shapes that may collide, as in `Pairs`."""


class Tree(NamedTuple):
    """A model's kinematics. A transform is (4, 3): three axes and the origin. An axis of frames may have length 1."""

    links: Table
    offsets: Floats  # (K, F, 4, 3)
    scales: Floats  # (K, F), signed
    values: Table
    start: Floats  # (F, 6 S)
    columns: Table
    mounts: Table
    mount_offsets: Floats  # (M, F, 4, 3)
    effectors: Table


class Shapes(NamedTuple):
    """The arrays of a `CollisionTerm`, and its scratch memory. Without collision, they are empty."""

    row: int  # its first
    near: float
    links: Ints  # (S,)
    spheres: Floats  # (F, S, 8)
    pairs: Table
    clearances: Floats  # (F, P)
    planes: Floats  # (H, K, 4)
    pullbacks: Floats  # (F, H, 4, 4)
    placed: Floats  # (S + S / 2, 4): the spheres in the world, and each capsule's bounding sphere
    depths: Floats  # (P,)
    deepest: Ints  # a pair for each row


class Terms(NamedTuple):
    """A model's rows and parameters."""

    goals: Table
    targets: Floats  # (F, G, 7, 3): a transform, and the goal's axes in its bone
    rows: Table
    ellipses: Table
    parameters: Table
    balls: Ints  # (B, 3)
    shapes: Shapes


class Joints(NamedTuple):
    """What turns joint values into channels."""

    bones: Ints  # (S,)
    stages: Ints  # (S, 3): the axes of each rotation vector in a joint's turn, as bits
    source: Floats  # (F, S, 18): the source's values and quaternion, and the quaternions before and after the turn
    frames: Ints  # (F,), the problem's
    size: float


class Frames(NamedTuple):
    """The arrays of a `FrameBatch`."""

    frames: Ints
    active: Flags
    offset: Floats
    low: Floats
    high: Floats
    tolerance: float


class State(NamedTuple):
    """One frame's kinematics, residual and Jacobian."""

    world: Floats  # (K, 4, 3)
    twists: Floats  # (C, 2, 3): each column's angular velocity, and the velocity that it gives the origin
    residual: Floats  # (R,)
    jacobian: Floats  # (N, R), transposed
    spans: Ints  # (N, 2), the rows outside which each parameter's derivatives are zero
    normals: Floats  # (ellipses, 2, 2): each one's gradient and curvature


class Workspace(NamedTuple):
    """Scratch memory."""

    by_parameter: Floats  # (SCRATCH, N)
    by_row: Floats  # (SCRATCH, R)
    by_ellipse: Floats  # (ellipses, 3): the weight of a step along its edge, its multiplier, and the weight in `gram`
    working: Ints  # (R,)
    gram: Floats  # (2, R, R)
    counts: Ints  # iterations, failed QPs, and frames out of iterations


SCRATCH = 12
