"""One adapter for each kind of goal: all that the add-on does differently from one kind to another.

An adapter checks a stored goal, reads what it needs from the scene, builds the `ikcore` goal, lists its panel fields
and places its viewport marker. The rest of the add-on asks the adapter, and never tests `goal.kind`.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, cast

import bpy
import numpy as np
from bpy.types import Depsgraph, Object, Scene

from ...core import Floats, Ints, ikcore
from ...errors import SceneError
from ...properties.goal import TetherGoal
from ...properties.types import Rig
from ..rig.armature import find_bone, read_skeleton, world_matrix
from ..rig.limbs import find_limb, kneecap, pole_position
from . import curves, gaze, solids
from .masses import read_masses

Options = dict[str, Any]  # keyword arguments of an `ikcore` goal

AIM_DISTANCE = 0.25  # from the bone to a new aim target, as a share of the rig's size


class Expansion(NamedTuple):
    """All that one stored goal asks.

    Attributes:
        goals: The goal itself, then those on other bones that go with it.
        posture: The reference pose of the posture cost.
        lapses: The frame indices at which it lets its target go.
    """

    goals: list[ikcore.Goal]
    posture: ikcore.Pose
    lapses: tuple[int, ...] = ()


class GoalAdapter:
    """Base class, with the behaviour of a goal on one point of a bone.

    Args:
        goal: The stored goal.
        skeleton: The rig's, if it has been read already.
    """

    core: ClassVar[type[ikcore.Goal]]
    fields: tuple[str, ...] = ()  # its own settings in the Goal panel
    limb_fields: tuple[str, ...] = ()  # and in the Limb panel
    has_point = True  # the user chooses a point on the bone
    holds_point = False  # that point is held at the target, so as a pin it can bear weight
    uses_axes = False  # the target's rotation matters
    uses_shape = False  # the target's curve or mesh matters, so a curve is not a trajectory
    turns = False  # the bone takes the target's rotation
    needs_target = True
    has_distance, has_angle = True, False  # what its miss consists of
    is_root = False  # always a pin, and added by Make Root
    is_additive = False  # it turns bones further from the source, so it would add to a bake of itself
    whole_body = False  # about the whole figure rather than one bone
    measured_on_redraw = True  # otherwise the viewport shows the last solve's result
    role = ""  # names a new goal and its empty, as in "shin Pole"
    empty_shape = ""  # the display type of a new empty, if not the default

    def __init__(self, goal: TetherGoal, skeleton: ikcore.Skeleton | None = None) -> None:
        self.goal, self.rig, self.skeleton = goal, goal.id_data, skeleton
        self.title = f'Goal "{goal.label}"'  # how a message about it begins
        self.shapes: dict[int, Any] = {}  # the target's shape, by frame index

    @property
    def follows_curve(self) -> bool:
        """Whether the target is a curve along which the goal travels."""
        return self.goal.target is not None and self.goal.target.type == "CURVE" and not self.uses_shape

    @property
    def can_bear_weight(self) -> bool:
        """Whether a Balance goal can stand on this goal."""
        return self.is_root or (self.goal.pin and self.holds_point)

    @property
    def needs_footprints(self) -> bool:
        """Whether `build` needs the option `footprints`, which comes from the other goals."""
        return False

    @classmethod
    def initial_target(cls, rig: Rig, bone: str, matrix: Floats) -> Floats:
        """The world matrix (4, 4) of a target at which the goal is met, given the bone's own."""
        return matrix

    def initialise(self) -> None:
        """Gives a new goal the settings that suit its bone."""

    def check(self, target: Object) -> None:
        """Raises SceneError if the target does not suit this kind."""

    def warnings(self, target: Object) -> Iterator[str]:
        """Messages about settings that may not work as the user expects."""
        return iter(())

    def read_frame(self, row: int, target: Object, depsgraph: Depsgraph) -> None:
        """Reads what the kind needs at frame index `row`, other than the target's matrix."""

    def shape_options(self, target: Object, rows: Ints, matrices: Floats, row_of: Ints) -> Options:
        """With `uses_shape`: the options that hold the target's shape.

        Args:
            target: The target object.
            rows: (R,), the frame indices at which the goal is active.
            matrices: (R, 4, 4), the target's world matrices there.
            row_of: (F,), for every frame, the index into `rows` whose shape it takes.
        """
        return {}

    def build(self, targets: Floats, options: Options) -> ikcore.Goal:
        """The `ikcore` goal, from the target matrices (F, 4, 4) and the options that every kind has."""
        return self.core(self.goal.bone, targets, **options)

    def expand(self, goal: ikcore.Goal, posture: ikcore.Pose) -> Expansion:
        """Completes the goal that `build` made, given the motion without it."""
        return Expansion([goal], posture)

    def marker(self, goal: ikcore.Goal, poses: ikcore.EffectorPose) -> Floats:
        """Where (3,) the viewport marks a missed goal: the nearest point at which its length rows are zero."""
        lengths = np.array([row is not ikcore.Row.ANGLE for row in goal.rows])
        if not lengths.any():
            return poses.points[0, 0] if self.turns else goal.target_points[0]
        residual, by_point, _ = goal.measure(poses, np.zeros(1, int))
        jacobian = np.asarray(by_point).reshape(len(lengths), -1)[lengths, :3]
        return poses.points[0, 0] - np.linalg.pinv(jacobian, 1e-6) @ residual[0, lengths]


class _Position(GoalAdapter):
    core, holds_point = ikcore.PositionGoal, True


class _Pose(GoalAdapter):
    core: ClassVar[type[ikcore.Goal]] = ikcore.PoseGoal
    fields = ("free_axis",)
    holds_point = uses_axes = turns = has_angle = True

    def build(self, targets: Floats, options: Options) -> ikcore.Goal:
        free_axis = None if self.goal.free_axis == "NONE" else self.goal.free_axis
        return super().build(targets, options | {"free_axis": free_axis})

    def expand(self, goal: ikcore.Goal, posture: ikcore.Pose) -> Expansion:
        fingers = [
            ikcore.OrientationGoal(
                find_bone(self.rig, finger.bone, f"{self.title}, its grip").name,
                ikcore.arrays.affine(ikcore.figure.rotations.to_matrix(ikcore.arrays.unit(np.array(finger.rotation)))),
                influence=goal.presence,
                chain_length=1,
                relative_to=goal.bone,
                name=f"{goal.label}: {finger.bone}",
            )
            for finger in self.goal.fingers
        ]
        return Expansion([goal, *fingers], posture)


class _Orientation(_Pose):
    core = ikcore.OrientationGoal
    has_point = holds_point = has_distance = False


class _Root(_Pose):
    core, role, is_root = ikcore.RootGoal, "Root", True
    has_point = holds_point = needs_target = measured_on_redraw = False

    def warnings(self, target: Object) -> Iterator[str]:
        if not self.rig.tether.floating_bone:
            yield f"{self.title}: the body can't shift about its root. Set Floating Bone, usually to the hips."

    def build(self, targets: Floats, options: Options) -> ikcore.Goal:
        return super().build(targets, {name: value for name, value in options.items() if name != "pin"})


class _Aim(GoalAdapter):
    core, fields, has_distance, has_angle = ikcore.AimGoal, ("aim_axis",), False, True

    @classmethod
    def initial_target(cls, rig: Rig, bone: str, matrix: Floats) -> Floats:
        if bone == rig.tether.character.surface.face.bone:
            return _LookAt.initial_target(rig, bone, matrix)
        matrix[:3, 3] += matrix[:3, 1] * AIM_DISTANCE * rig.dimensions.length
        return matrix

    def initialise(self) -> None:
        if self.goal.bone == self.rig.tether.character.surface.face.bone:
            self.goal.aim_axis = "FACE"

    def build(self, targets: Floats, options: Options) -> ikcore.Goal:
        if self.goal.aim_axis == "FACE":
            return super().build(targets, _with_face(self.goal, options))
        return super().build(targets, options | {"axis": self.goal.aim_axis})


class _LookAt(GoalAdapter):
    core, role, has_angle = ikcore.AimGoal, "Look", True
    has_point = has_distance = measured_on_redraw = False
    is_additive = True

    @classmethod
    def initial_target(cls, rig: Rig, bone: str, matrix: Floats) -> Floats:
        face = gaze.face_of(rig, bone)
        eye, ahead = ((world_matrix(rig, bone) @ (*point, 1))[:3] for point in (face.eye, face.eye + face.forward))
        return ikcore.arrays.affine(
            translation=eye + ikcore.arrays.unit(ahead - eye) * AIM_DISTANCE * rig.dimensions.length
        )

    def build(self, targets: Floats, options: Options) -> ikcore.Goal:
        spine, neck = gaze.turning_bones(self.rig, self._bones, self.goal.bone, self.goal.chain_length)
        return super().build(targets, _with_face(self.goal, options) | {"chain_length": len(spine) + len(neck)})

    def expand(self, goal: ikcore.Goal, posture: ikcore.Pose) -> Expansion:
        rate = self.rig.tether.character.frame_rate(cast(Scene, bpy.context.scene))
        goals, look = gaze.plan_gaze(self.rig, self._bones, goal, posture, rate)
        return Expansion(goals, look.pose, tuple(np.flatnonzero(~look.in_sight & (goal.presence == 1)).tolist()))

    @cached_property
    def _bones(self) -> ikcore.Skeleton:
        return self.skeleton or read_skeleton(self.rig)


def _with_face(goal: TetherGoal, options: Options) -> Options:
    """The options of an Aim goal, changed so that it aims the line of sight."""
    face = gaze.face_of(goal.id_data, goal.bone)
    return options | {"axis": face.forward, "offset": options["offset"] + face.eye}


class _Line(GoalAdapter):
    core: ClassVar[type[ikcore.Goal]] = ikcore.LineGoal
    uses_axes, empty_shape = True, "SINGLE_ARROW"

    @classmethod
    def initial_target(cls, rig: Rig, bone: str, matrix: Floats) -> Floats:
        return ikcore.arrays.affine(translation=matrix[:3, 3])


class _Plane(_Line):
    core, empty_shape = ikcore.PlaneGoal, "ARROWS"


class _Above(_Line):
    core = ikcore.AboveGoal


class _OnCurve(GoalAdapter):
    core, fields, uses_axes, uses_shape = ikcore.OnCurveGoal, ("spline",), True, True

    def check(self, target: Object) -> None:
        if target.type != "CURVE":
            raise SceneError(f'{self.title}: target "{target.name}" is not a curve. Choose a curve, or another kind.')
        curves.check_spline(target, self.goal.spline, self.title)

    def warnings(self, target: Object) -> Iterator[str]:
        return curves.curve_warnings(target)

    def read_frame(self, row: int, target: Object, depsgraph: Depsgraph) -> None:
        self.shapes[row] = curves.read_shape(target, self.goal.spline, depsgraph)

    def shape_options(self, target: Object, rows: Ints, matrices: Floats, row_of: Ints) -> Options:
        with curves.naming_errors(target, self.title):
            paths = curves.paths([self.shapes[row] for row in rows], matrices)
        return {"path": [paths[row] for row in row_of]}


class _KeepOut(GoalAdapter):
    core, fields, uses_axes, uses_shape, measured_on_redraw = ikcore.KeepOutGoal, ("margin",), True, True, False

    def check(self, target: Object) -> None:
        if target.type not in solids.SOLID_TYPES:
            raise SceneError(f'{self.title}: target "{target.name}" has no shape to keep out of. Choose a mesh.')

    def read_frame(self, row: int, target: Object, depsgraph: Depsgraph) -> None:
        last = next(reversed(self.shapes.values()), None)
        self.shapes[row] = solids.read_vertices(target, depsgraph, self.title, last)

    def shape_options(self, target: Object, rows: Ints, matrices: Floats, row_of: Ints) -> Options:
        vertices = solids.stretched([self.shapes[row] for row in rows], matrices)
        return {"points": [vertices[row] for row in row_of], "margin": self.goal.margin}


class _Pole(GoalAdapter):
    core, limb_fields, role, empty_shape = ikcore.PoleGoal, ("limb_start", "limb_end"), "Pole", "PLAIN_AXES"
    has_point, has_distance, has_angle = False, False, True

    @classmethod
    def initial_target(cls, rig: Rig, bone: str, matrix: Floats) -> Floats:
        matrix[:3, 3] = pole_position(rig, bone, "Can't add the pole")
        return matrix

    def build(self, targets: Floats, options: Options) -> ikcore.Goal:
        limb = find_limb(self.rig, self.goal.bone, self.title, self.goal.limb_start, self.goal.limb_end)
        return super().build(targets, options | {"offset": kneecap(self.rig, self.goal.bone, limb), **limb._asdict()})


class _Balance(GoalAdapter):
    core, role, whole_body = ikcore.BalanceGoal, "Balance", True
    has_point = needs_target = measured_on_redraw = False
    _up = np.array([0.0, 0, 1])

    def __init__(self, goal: TetherGoal, skeleton: ikcore.Skeleton | None = None) -> None:
        super().__init__(goal, skeleton)
        self.fields = ("margin", "shift_frames") if self.needs_footprints else ()

    @property
    def needs_footprints(self) -> bool:
        return self.goal.target is None

    def read_frame(self, row: int, target: Object, depsgraph: Depsgraph) -> None:
        if depsgraph.scene and any(depsgraph.scene.gravity[:]):
            self._up = -np.array(depsgraph.scene.gravity)

    def build(self, targets: Floats, options: Options) -> ikcore.Goal:
        goal, options = self.goal, options | {"centre": self._centre, "up": self._up}
        if "footprints" in options:
            return ikcore.SupportGoal(goal.bone, margin=goal.margin, shift_frames=goal.shift_frames, **options)
        return super().build(targets, options | {"carrier": options["relative_to"], "relative_to": None})

    @cached_property
    def _centre(self) -> ikcore.CentreOfMass:
        skeleton = self.skeleton or read_skeleton(self.rig)
        return ikcore.CentreOfMass.of(skeleton, read_masses(self.rig, skeleton))


ADAPTERS: dict[str, type[GoalAdapter]] = {
    "POSITION": _Position,
    "ORIENTATION": _Orientation,
    "POSE": _Pose,
    "AIM": _Aim,
    "LINE": _Line,
    "PLANE": _Plane,
    "ABOVE": _Above,
    "ON_CURVE": _OnCurve,
    "KEEP_OUT": _KeepOut,
    "BALANCE": _Balance,
    "POLE": _Pole,
    "ROOT": _Root,
    "LOOK_AT": _LookAt,
}


def adapter_for(goal: TetherGoal, skeleton: ikcore.Skeleton | None = None) -> GoalAdapter:
    """A new adapter for a stored goal."""
    return ADAPTERS[goal.kind](goal, skeleton)
