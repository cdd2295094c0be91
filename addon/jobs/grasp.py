"""Grasp: brings a hand to a mesh, closes its fingers round it, and can keep it there while the mesh moves."""

from contextlib import ExitStack
from dataclasses import dataclass
from math import inf

import numpy as np
from bpy.types import Object

from ..core import Floats, ikcore
from ..errors import SceneError
from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.animation.source import forget_solve
from ..scene.control_rig import shown_matrix
from ..scene.control_rig.dependencies import Part, carrying_bone
from ..scene.problem.character import resized
from ..scene.problem.hands import Hand, Solid, read_hand
from ..scene.problem.reader import ProblemReader
from ..scene.rig import staging
from ..scene.rig.armature import find_bone, without_stretch
from ..scene.rig.channels import COLUMNS, REST, Channels
from ..scene.rig.units import format_length
from . import keying
from .bake import bake, checked_range, default_range
from .goals import add_goal, hold_over, remove_goal
from .interactive_solver import InteractiveSolver
from .report import Report
from .set_up import present_stance

GAP, TOUCHING = 0.0007, 0.0016  # of the height: the skin stops 1.2 mm from the mesh, and touches it within 3 mm
IN_HAND = 0.3  # of a finger's length: the hand stays where it is if the mesh is this near to its hollow
NEAR = 1.0  # likewise: from here it keeps its orientation as far as it can
OBLONG = 1.3  # a mesh that is this much longer than wide is held across the palm


@dataclass(frozen=True)
class Grip:
    """The result of a grasp.

    Attributes:
        summary: What was done, as a sentence.
        warnings: What fell short.
        report: The bake's, if the hand was kept on the mesh.
    """

    summary: str
    warnings: list[str]
    report: Report | None = None


def grasp(context: Context, rig: Rig, bone: str, prop: Object, span: tuple[int, int] | None = None) -> Job[Grip]:
    """The job that closes a hand round a mesh.

    Args:
        context: Gives the scene.
        rig: An armature object.
        bone: The hand, or any bone of its arm or fingers.
        prop: The mesh.
        span: The first and last frame on which the hand holds it. A goal is then added and baked. Without them, the
            pose is set as by a drag.

    Raises:
        TetherError: The hand, the mesh or the range is unusable. The scene is left unchanged.
    """
    staging.require_posable(rig)
    find_bone(rig, bone, "Can't grasp")
    if span:
        checked_range(context.scene, rig, *span)
    return _grasp(context, rig, bone, prop, span)


def _grasp(context: Context, rig: Rig, bone: str, prop: Object, span: tuple[int, int] | None) -> Job[Grip]:
    scene, layer, channels, stance = context.scene, context.view_layer, Channels(rig), present_stance(rig)
    limb = _arm_of(rig, stance, bone)
    wrist, skeleton = limb.limb.end, stance.shape.skeleton
    if prop == rig or prop.find_armature() == rig:
        raise SceneError(f'"{prop.name}" is part of "{rig.name}" itself. Choose the mesh to grasp.')
    is_carried = carrying_bone(rig, Part(prop), {wrist}, "Can't grasp", False) == wrist
    if span and is_carried:
        raise SceneError(f'"{prop.name}" moves with "{wrist}" already. Grasp it without a frame range.')
    before, fingers = channels.read(), [skeleton.index(name) for chain in limb.fingers.values() for name in chain]
    with staging.revealed(scene, layer, [rig, prop]), ExitStack() as restore:
        restore.callback(channels.show, before, layer)
        if span and not span[0] <= scene.frame_current <= span[1]:
            restore.enter_context(staging.restoring_frame(scene))
            scene.frame_set(span[0])
        layer.update()
        solid, table = Solid(prop, layer.depsgraph), channels.read()
        turning = slice(COLUMNS["rotation_quaternion"].start, COLUMNS["scale"].start)
        table[fingers, turning] = REST[turning]
        channels.show(table, layer)
        height = stance.height * rig.matrix_world.median_scale
        if not is_carried:
            shoulder = shown_matrix(rig, limb.limb.upper)[:3, 3]
            _reach(context, rig, wrist, _placement(read_hand(rig, stance, limb), solid, shoulder, GAP * height))
        curls = _close(read_hand(rig, stance, limb), solid, GAP * height)
        _write(context, channels, skeleton, {limb.fingers[name]: curl for name, curl in curls.items()})
        summary, warnings = _verdict(context, read_hand(rig, stance, limb), solid, TOUCHING * height, prop.name)
        if span:
            index = _add_hold(context, rig, limb, prop, span)
        else:
            restore.pop_all()
    if not span:
        keying.auto_key(context, rig, before, fingers)
        forget_solve(rig)
        return Grip(summary, warnings)
    with ExitStack() as on_failure:
        on_failure.callback(remove_goal, rig, index)
        goal, (first, last) = rig.tether.goals[index], default_range(scene, rig)
        report = yield from bake(context, rig, min(first, span[0]), max(last, span[1]))
        on_failure.pop_all()
    return Grip(f'{summary}, and "{goal.label}" holds it', warnings, report)


def _arm_of(rig: Rig, stance: ikcore.anatomy.Stance, bone: str) -> ikcore.anatomy.LimbMap:
    """The arm that a bone belongs to. An IK control belongs to the hand at which it stands at rest."""
    shape, arms = stance.shape, [limb for limb in ikcore.anatomy.map_bones(stance).limbs if limb.fingers]
    for arm in arms:
        lineage = set(shape.lineage(shape.index(bone)))
        at_wrist = shape.distance(shape.index(bone), shape.index(arm.limb.end)) < 1e-3 * stance.height
        if at_wrist or shape.index(arm.limb.upper) in lineage:
            return arm
    if not arms:
        raise SceneError(f'"{rig.name}" has no hand with finger bones, so it can\'t grasp. Use a Pose goal instead.')
    hands = " or ".join(f'"{arm.limb.end}"' for arm in arms)
    raise SceneError(f'"{bone}" is no part of a hand that has fingers. Choose {hands}.')


def _placement(hand: Hand, solid: Solid, shoulder: Floats, gap: float) -> Floats:
    """The rigid motion (4, 4) that lays the open hand on a mesh: none if the mesh is in the hand, and clear of it."""
    motion, axes = ikcore.arrays.affine(), hand.axes
    if (away := solid.distance(hand.hollow[None])[0] / hand.reach) > IN_HAND:
        spot, axes = _hold_on(hand, solid, axes if away < NEAR else _handshake(hand, solid, shoulder))
        motion = ikcore.arrays.affine(axes @ hand.axes.T, spot - axes @ hand.axes.T @ hand.hollow)
    skin = np.concatenate([hand.palm, *(finger.points for name, finger in hand.fingers.items() if name != "thumb")])
    for _ in range(20):
        depth = gap - solid.distance(skin @ motion[:3, :3].T + motion[:3, 3]).min()
        if depth < gap / 2:
            break
        motion[:3, 3] -= depth * axes[:, 1]
    return motion


def _handshake(hand: Hand, solid: Solid, shoulder: Floats) -> Floats:
    """The axes (3, 3) of a hand that reaches straight for a mesh, with its thumb up and a little inwards."""
    along = ikcore.arrays.unit(solid.nearest(shoulder[None])[0][0] - shoulder)
    up = ikcore.anatomy.stance.across(np.array([0.0, 0.0, 1.0]), along)
    inwards = np.linalg.det(hand.axes) * ikcore.arrays.cross(up, along)
    return np.stack([along, *ikcore.arrays.unit(np.array([inwards - up / 2, up + inwards / 2]))], 1)


def _hold_on(hand: Hand, solid: Solid, axes: Floats) -> tuple[Floats, Floats]:
    """Where (3,) on a mesh the palm lies, and the hand's axes (3, 3) there, which are near to `axes`."""
    across, centre = ikcore.anatomy.stance.across, solid.vertices.mean(0)
    spread, principal = np.linalg.eigh(np.cov(solid.vertices.T))
    along, normal, aside = axes.T
    if spread[2] > OBLONG**2 * spread[1]:  # it lies across the palm, with its end clear of the hand
        aside = principal[:, 2] * np.copysign(1, principal[:, 2] @ aside)
        stations = (solid.vertices - centre) @ aside
        inset = min(1.3 * hand.reach, np.ptp(stations) / 2)
        centre = centre + aside * np.clip(
            (hand.hollow - centre) @ aside, stations.min() + inset, stations.max() - inset
        )
        normal = across(np.linalg.det(axes) * ikcore.arrays.cross(aside, along) + normal / 4, aside)
    (spot,), (outward,) = solid.nearest((centre - ((centre - solid.vertices) @ normal).max() * normal)[None])
    aside = across(aside, -outward)
    return spot, np.stack([np.linalg.det(axes) * ikcore.arrays.cross(-outward, aside), -outward, aside], 1)


def _reach(context: Context, rig: Rig, wrist: str, motion: Floats) -> None:
    """Moves the hand, while the rig's goals on other bones hold."""
    if np.array_equal(motion, np.eye(4)):
        return
    scene, goal = context.scene, ikcore.PoseGoal(wrist, motion @ without_stretch(shown_matrix(rig, wrist)))
    reader = ProblemReader(rig, np.array([scene.frame_current_final]), default_range(scene, rig), extra=[goal])
    with staging.revealed(scene, context.view_layer, reader.watched):
        context.view_layer.update()
        solver = InteractiveSolver(context, Channels(rig), reader)
    skeleton = reader.skeleton
    held = {skeleton.names[bone] for bone in skeleton.carried_by([skeleton.index(wrist)])}
    solver.set_goals([*(each for each in solver.solved.problem.goals if each.bone not in held), goal], None)
    solver.solved = ikcore.solve(solver.solved.problem)
    solver.settle(inf)


def _close(hand: Hand, solid: Solid, gap: float) -> dict[str, ikcore.anatomy.grasp.Curl]:
    closing, normal = ikcore.anatomy.grasp, hand.axes[:, 1]
    fingers = {name: finger for name, finger in hand.fingers.items() if name != "thumb"}
    curls = {name: closing.close_finger(finger, normal, solid.distance, gap) for name, finger in fingers.items()}
    if "thumb" in hand.fingers:
        tips = np.mean([curl.contact for curl in curls.values()], 0)
        middle = solid.nearest(hand.hollow[None])[0][0] + hand.reach / 5 * normal
        curls["thumb"] = closing.close_thumb(hand.fingers["thumb"], middle, tips, solid.distance, gap)
    return curls


def _write(
    context: Context,
    channels: Channels,
    skeleton: ikcore.Skeleton,
    curls: dict[tuple[str, ...], ikcore.anatomy.grasp.Curl],
) -> None:
    table = channels.read()
    opened = channels.pose(table[None], np.eye(4)[None], np.array([context.scene.frame_current]))
    closed = opened.spread(1)
    for chain, curl in curls.items():
        closed.rotation[0, list(map(skeleton.index, chain))] = curl.rotations
    result = ikcore.Result(ikcore.Problem(skeleton, [], opened), closed)
    channels.show(channels.posed(table, result), context.view_layer)


def _verdict(context: Context, hand: Hand, solid: Solid, touching: float, name: str) -> tuple[str, list[str]]:
    """What the closed hand does, measured on Blender's evaluated bones."""
    gaps = {name: solid.distance(finger.points).min() for name, finger in hand.fingers.items()}
    loose, warnings = [finger for finger, gap in gaps.items() if gap > touching], []
    if loose:
        warnings.append(f'Not touching "{name}": {", ".join(loose)}. Move it into the hand, or widen their limits')
    if (depth := -min(*gaps.values(), *solid.distance(hand.palm).tolist())) > touching:
        warnings.append(f'The hand is {format_length(context.scene, depth)} inside "{name}". Move it, and grasp again')
    return f'{len(gaps) - len(loose)} of {len(gaps)} fingers touch "{name}"', warnings


def _add_hold(context: Context, rig: Rig, limb: ikcore.anatomy.LimbMap, prop: Object, span: tuple[int, int]) -> int:
    """Adds the goal that keeps the hand and its fingers as they are on the mesh, and returns its index."""
    wrist, goals = limb.limb.end, rig.tether.goals
    for index in reversed(range(len(goals))):
        if goals[index].fingers and (goals[index].bone, goals[index].held) == (wrist, span):
            remove_goal(rig, index)
    goal = add_goal(context, rig, wrist, kind="POSE")
    if goal.target:
        goal.name = goal.target.name = f"{wrist} on {prop.name}"
        goal.target.parent, goal.target.matrix_parent_inverse = prop, prop.matrix_world.inverted_safe()
    hold_over(context, goal, span)
    names, hand = [name for chain in limb.fingers.values() for name in chain], without_stretch(shown_matrix(rig, wrist))
    for name, stored in zip(names, resized(goal.fingers, len(names)), strict=True):
        turn = hand[:3, :3].T @ without_stretch(shown_matrix(rig, name))[:3, :3]
        stored.bone, stored.rotation = name, ikcore.figure.rotations.from_matrix(turn)
    return len(goals) - 1
