"""Set Up Character: finds a rig's body and gives its bones natural limits."""

from collections import Counter
from dataclasses import dataclass, replace
from math import radians

import bpy

from ..core import ikcore
from ..errors import SceneError
from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.control_rig.outline import handle_of, read_outline
from ..scene.problem.character import (
    animated_span,
    has_set_up_limits,
    has_user_limits,
    present_pose,
    read_body,
    sample_poses,
    write_body,
    write_set_up_limits,
)
from ..scene.problem.surface import has_user_surface, write_surface
from ..scene.rig import staging
from ..scene.rig.armature import read_skeleton
from ..scene.rig.skin import read_skin
from .goals import add_goal

BALL_MARGIN = radians(3)  # room beyond the animation; a hinge gets none, or a straight knee could bend backwards
# The least, greatest and default real height in metres.
HEIGHTS = {"BIPED": (0.9, 2.6, 1.75), "QUADRUPED": (0.15, 3.0, 0.7)}


@dataclass(frozen=True)
class Findings:
    """The result of Set Up Character.

    Attributes:
        summary: What was found, as a sentence.
        limited: The bones that were given limits.
        kept: The bones whose own limits were left alone.
        pinned: The bones that were pinned.
        warnings: What the user should check.
    """

    summary: str
    limited: list[str]
    kept: list[str]
    pinned: list[str]
    warnings: list[str]


def set_up(
    context: Context, rig: Rig, find: bool = True, keep_limits: bool = True, poses: ikcore.Pose | None = None
) -> Job[Findings]:
    """The job that sets a rig up. It writes only Tether's own settings, and the pose does not move.

    Args:
        context: Gives the scene.
        rig: An armature object. If it has neither keys nor goals, its feet are pinned the first time.
        find: Search for the body afresh. Otherwise use the stored body, with the user's corrections.
        keep_limits: Leave the bones alone whose limits the user set or edited.
        poses: The motion to set it up for, in place of its own. Its feet are then not pinned.

    Raises:
        TetherError: The rig or a bone of the stored body is unusable. Nothing has changed.
    """
    staging.require_posable(rig)
    return _set_up(context, rig, find, keep_limits, poses)


def flip_limb(context: Context, rig: Rig, index: int) -> Job[None]:
    """The job that makes a knee or elbow bend the other way. `index` is the limb's index in the stored body."""
    staging.require_posable(rig)
    limbs = rig.tether.character.limbs
    if not 0 <= index < len(limbs):
        raise SceneError(f'"{rig.name}" has no limb number {index}. It has {len(limbs)}; run Set Up Character.')
    return _flip_limb(context, rig, index)


def fit_shapes(context: Context, rig: Rig) -> Job[None]:
    """The job that fits the capsules, soles and face afresh, in place of any that the user changed."""
    staging.require_posable(rig)
    if not rig.tether.character.limbs:
        raise SceneError(f'"{rig.name}" has no body to fit shapes to. Run Set Up Character.')
    return _fit_shapes(context, rig)


def pin_feet(context: Context, rig: Rig) -> list[str]:
    """Pins each foot where it stands now, unless it has a pin, and returns the bones that were pinned."""
    staging.require_posable(rig)
    legs = [limb for limb in present_stance(rig).body.limbs if limb.kind == "LEG"]
    if not legs:
        raise SceneError(f'"{rig.name}" has no legs that Tether can find. Select the feet and use Add Pin.')
    held = {goal.bone for goal in rig.tether.goals if goal.pin and goal.enabled}
    free = [leg for leg in legs if held.isdisjoint((leg.sole, leg.end))]
    for leg in free:
        goal = add_goal(context, rig, leg.sole, kind="POSE" if leg.end else "POSITION", pin=True)
        if goal.target and not leg.end:
            goal.head_tail = 1
            goal.target.location = rig.matrix_world @ rig.pose.bones[leg.lower].tail
    return [leg.sole for leg in free]


def present_stance(rig: Rig, poses: ikcore.Pose | None = None, find: bool = False) -> ikcore.anatomy.Stance:
    """The rig's body: the stored one, or a newly found one on request or if the rig was never set up."""
    outline = read_outline(rig)
    shape = ikcore.anatomy.Shape(read_skeleton(rig), poses or present_pose(rig), outline)
    if rig.tether.character.is_set_up and not find:
        return ikcore.anatomy.Stance(shape, read_body(rig))
    body = ikcore.anatomy.find_body(shape)
    if outline and body.pelvis:
        body = replace(body, pelvis=handle_of(rig.pose.bones[_top_control(shape, body)]).name)
    return ikcore.anatomy.Stance(shape, body)


def _top_control(shape: ikcore.anatomy.Shape, body: ikcore.anatomy.Body) -> str:
    """The highest ancestor control within a thigh's length of the pelvis. A lower one may not move the tail."""
    pelvis, leg = shape.index(body.pelvis), body.limbs[0]
    near = shape.distance(shape.index(leg.upper), shape.index(leg.lower))
    return shape.name([bone for bone in shape.lineage(pelvis) if shape.distance(bone, pelvis) <= near][-1])


def _set_up(context: Context, rig: Rig, find: bool, keep_limits: bool, clip: ikcore.Pose | None) -> Job[Findings]:
    scene, layer = context.scene, context.view_layer
    poses = clip or (yield from sample_poses(scene, layer, rig))
    stance = present_stance(rig, poses, find)
    bones, character, body = rig.pose.bones, rig.tether.character, stance.body
    joints = {
        name: _widened_to_clip(stance, name, joint) for name, joint in ikcore.anatomy.natural_joints(stance).items()
    }
    kept = [name for name in joints if keep_limits and has_user_limits(bones[name])]
    is_first = not character.summary
    surface = None if has_user_surface(rig) else _fitted_surface(rig, stance)

    write_body(rig, body)
    if surface:
        write_surface(rig, surface)
    for bone in bones:
        if bone.name in joints and bone.name not in kept:
            write_set_up_limits(bone, joints[bone.name])
        elif has_set_up_limits(bone) and bone.name not in kept:
            write_set_up_limits(bone, None)
    warnings = [*(f"{doubt} Check the Body panel." for doubt in body.warnings), *_float_pelvis(rig, stance, kept)]
    character.summary, character.doubts = _summary(stance), " ".join(body.warnings)
    if body.pelvis and body.limbs:
        rig.tether.posing.turn_natural_on()
        rig.tether.collision.turn_on()
    character.proportion = stance.height / character.rest_size()
    character.height = character.height or real_height(scene, body.kind, character.scene_height())
    stands = is_first and body.pelvis and not (rig.tether.goals or clip) and animated_span(rig) is None
    pinned = pin_feet(context, rig) if stands and character.legs else []
    return Findings(character.summary, [name for name in joints if name not in kept], kept, pinned, warnings)


def _fit_shapes(context: Context, rig: Rig) -> Job[None]:
    poses = yield from sample_poses(context.scene, context.view_layer, rig)
    write_surface(rig, _fitted_surface(rig, present_stance(rig, poses)))


def _fitted_surface(rig: Rig, stance: ikcore.anatomy.Stance) -> ikcore.anatomy.surface.BodySurface:
    deforming = [bone.name for bone in rig.data.bones if bone.use_deform]
    return ikcore.anatomy.surface.fit_surface(stance, read_skin(rig) if stance.body.limbs else None, deforming)


def _flip_limb(context: Context, rig: Rig, index: int) -> Job[None]:
    poses = yield from sample_poses(context.scene, context.view_layer, rig)
    present_stance(rig, poses)  # refuses an invalid body before anything changes
    limb = rig.tether.character.limbs[index]
    limb.flipped = not limb.flipped
    stance = present_stance(rig, poses)
    hinge = ikcore.anatomy.natural_joints(stance)[limb.lower]
    write_set_up_limits(rig.pose.bones[limb.lower], _widened_to_clip(stance, limb.lower, hinge))


def _widened_to_clip(stance: ikcore.anatomy.Stance, bone: str, joint: ikcore.Joint) -> ikcore.Joint:
    turns = stance.shape.clip.rotation[:, stance.shape.index(bone)]
    return ikcore.anatomy.widened(joint, turns, BALL_MARGIN if joint.turn[2] else 0)


def _float_pelvis(rig: Rig, stance: ikcore.anatomy.Stance, kept: list[str]) -> list[str]:
    """Makes the pelvis float, or its parent if it is connected to that. Returns a warning if neither can."""
    if not stance.body.pelvis:
        return []
    pelvis = rig.pose.bones[ikcore.anatomy.floating_bone(stance)]
    if all(pelvis.lock_location) or pelvis.tether.leave_out:
        return [f'The pelvis "{pelvis.name}" is locked or left out, so it can\'t float. Free it or pick another.']
    rig.tether.floating_bone = pelvis.name
    if pelvis.name not in kept:
        pelvis.tether.slide_stiffness = ikcore.anatomy.pelvis_stiffness(stance)
    return []


def real_height(scene: bpy.types.Scene, kind: str, scene_height: float) -> float:
    """A guess at how many metres tall a creature of some kind is, or 0 if it is no creature."""
    if kind not in HEIGHTS:
        return 0.0
    least, most, usual = HEIGHTS[kind]
    guesses = (scene_height * scene.unit_settings.scale_length, scene_height / 100)
    return float(next((guess for guess in guesses if least <= guess <= most), usual))


def _summary(stance: ikcore.anatomy.Stance) -> str:
    body = stance.body
    if not body.limbs:
        return "No creature: a plain chain of bones"
    parts = Counter(role.part.split()[-1] for role in ikcore.anatomy.find_roles(stance).values())
    counts = [*Counter(limb.kind.lower() for limb in body.limbs).items()]
    counts += [(f"{part} bone", parts[part]) for part in ("spine", "neck", "tail", "finger", "twist")]
    listed = ", ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts if count)
    kind = "Creature" if stance.has_many_legs else body.kind.title().replace("Other", "No body")
    return f"{kind}: {listed}"
