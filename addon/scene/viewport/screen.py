"""Converts between the 3D view's pixels and the world: picking bones, and dragging a point."""

from typing import Any, NamedTuple, cast

import numpy as np
from bpy.types import Event, RegionView3D
from bpy_extras import view3d_utils
from mathutils import Quaternion, Vector, geometry

from ...properties.types import Context, Rig
from ..control_rig import shown_matrix
from ..rig.selection import visible_bones

Pixel = tuple[float, float]

JOINT_PIXELS = 12  # how near the mouse must be to pick a joint
BONE_PIXELS = 18  # and to pick a bone
TURN_PIXELS = 150  # the mouse's travel that turns a bone by one radian
PRECISION = 0.1  # the factor on the mouse's movement while Shift is held
EDGE_ON = 0.1  # a locked axis or plane is seen edge-on when the sine of its angle to the view ray is below this


class Grip(NamedTuple):
    """A point of a bone: `head_tail` is 0 at its head and 1 at its tail."""

    bone: str
    head_tail: float = 0.0

    @property
    def is_joint(self) -> bool:
        """Whether it is an end of the bone."""
        return self.head_tail in (0, 1)

    def place(self, rig: Rig) -> Vector:
        """Its position in the world."""
        along = self.head_tail * rig.pose.bones[self.bone].bone.length
        return Vector((shown_matrix(rig, self.bone)[:3] @ (0, along, 0, 1)).tolist())


class Screen:
    """The 3D view of a context, also from its sidebar. Pixels count from the view's lower left corner."""

    def __init__(self, context: Context) -> None:
        own = context.region.type == "WINDOW"
        self.region = context.region if own else [each for each in context.area.regions if each.type == "WINDOW"][-1]
        self.view, self.scale = cast(RegionView3D, self.region.data), context.preferences.system.ui_scale or 1

    def mouse(self, event: Event) -> Pixel:
        """The mouse position of an event, in the view's pixels."""
        return event.mouse_x - self.region.x, event.mouse_y - self.region.y

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Projects world points (N, 3) to pixels (N, 2). Points behind the camera get NaN."""
        matrix = np.array(self.view.perspective_matrix)
        clip = points @ matrix[:, :3].T + matrix[:, 3]
        depth = np.where(clip[:, 3:] > 0, clip[:, 3:], np.nan)
        return (clip[:, :2] / depth + 1) / 2 * (self.region.width, self.region.height)

    def pick(self, rig: Rig, mouse: Pixel) -> Grip | None:
        """The visible joint under the mouse, or else the point of a bone, or None."""
        bones = visible_bones(rig)
        ends = np.array([(rig.matrix_world @ end)[:] for bone in bones for end in (bone.head, bone.tail)])
        heads, tails = (self.pixels(ends.reshape(-1, 3)) - mouse).reshape(-1, 2, 2).swapaxes(0, 1)
        spans = tails - heads
        shares = (-(heads * spans).sum(1) / ((spans**2).sum(1) + 1e-9)).clip(0, 1)
        parents = {bone.parent.name for bone in bones if bone.parent}
        tips = np.where(np.array([bone.name in parents for bone in bones], bool)[:, None], np.nan, tails)
        joints = np.nan_to_num(np.hypot(*np.concatenate([heads, tips]).T), nan=np.inf)
        if joints.min(initial=np.inf) <= JOINT_PIXELS * self.scale:
            end, number = divmod(int(joints.argmin()), len(bones))
            return Grip(bones[number].name, end)
        gaps = np.nan_to_num(np.hypot(*(heads + shares[:, None] * spans).T), nan=np.inf)
        if gaps.min(initial=np.inf) <= BONE_PIXELS * self.scale:
            return Grip(bones[gaps.argmin()].name, float(shares[gaps.argmin()].clip(0.01, 0.99)))
        return None

    def beside(self, mouse: Pixel | Vector, depth: Vector) -> Vector:
        """Unprojects a pixel to the world, at the view depth of the point `depth`."""
        return view3d_utils.region_2d_to_location_3d(self.region, self.view, mouse, depth)

    def sight(self, mouse: Pixel | Vector) -> Vector:
        """The direction of the view ray through a pixel."""
        return view3d_utils.region_2d_to_vector_3d(self.region, self.view, mouse)


class Pointer:
    """Moves a point with the mouse: in the view's plane, along a world axis, or in the plane normal to one."""

    def __init__(self, screen: Screen, origin: Vector, mouse: Pixel) -> None:
        self._screen, self.origin = screen, origin
        self._start = Vector(screen.pixels(np.array([origin]))[0])
        self._last, self._travel = Vector(mouse), Vector((0, 0))
        self.axis, self.across = "", False

    def move(self, mouse: Pixel, precise: bool) -> None:
        """Records the mouse's new position. With `precise`, the movement is scaled down."""
        self._travel += (Vector(mouse) - self._last) * (PRECISION if precise else 1)
        self._last = Vector(mouse)

    def lock(self, axis: str, across: bool) -> None:
        """Keeps the point on axis "X", "Y" or "Z", or with `across` in the plane normal to it. Repeat to unlock."""
        self.axis, self.across = ("", False) if (axis, across) == (self.axis, self.across) else (axis, across)

    @property
    def status(self) -> str:
        """The axis lock, for the header."""
        return self.axis and f"{'Locking' if self.across else 'Along'} {self.axis}"

    @property
    def pixel(self) -> Vector:
        """The dragged point's pixel position."""
        return self._start + self._travel

    @property
    def point(self) -> Vector:
        """The dragged point's world position, under the axis lock."""
        if self._travel.length < 0.05:
            return self.origin.copy()
        free, sight = self._screen.beside(self.pixel, self.origin), self._screen.sight(self.pixel)
        if not self.axis:
            return free
        axis = Vector([letter == self.axis for letter in "XYZ"])
        if self.across:
            if abs(sight.dot(axis)) > EDGE_ON:
                free -= sight * ((free - self.origin).dot(axis) / sight.dot(axis))
            return free - (free - self.origin).project(axis)
        if (sight - sight.project(axis)).length <= EDGE_ON:  # as in Blender, up then means away
            return self.origin + axis * (free - self.origin).dot(self._screen.view.view_matrix[1].xyz) * sight.dot(axis)
        nearest: Any = geometry.intersect_line_line(self.origin, self.origin + axis, free, free + sight)
        return self.origin + (nearest[0] - self.origin).project(axis)


class Dial(Pointer):
    """Turns a bone with the mouse, on from the rotation `start`: as a trackball, or about a locked world axis."""

    def __init__(self, screen: Screen, origin: Vector, mouse: Pixel, start: Quaternion) -> None:
        super().__init__(screen, origin, mouse)
        self._rotation = start

    @property
    def status(self) -> str:
        """See `Pointer`."""
        return f"Turning about {self.axis}" if self.axis else "Turning"

    @property
    def rotation(self) -> Quaternion:
        """The rotation in the world."""
        view, travel = self._screen.view.view_rotation, self._travel / (TURN_PIXELS * self._screen.scale)
        turn = view @ Vector((-travel.y, travel.x, 0))
        if self.axis:
            axis = Vector([letter == self.axis for letter in "XYZ"])
            # About an axis that points at the eye, moving to the right turns clockwise.
            turn = (view @ Vector((-travel.y, travel.x, -travel.x))).project(axis)
        return Quaternion(turn) @ self._rotation
