"""Root Motion: makes a clip in place, or moves its travel and heading to a root bone or the object, and back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import bpy
import numpy as np

from ..core import ikcore
from ..errors import SceneError
from ..progress import Job, stage
from ..properties.types import Context, Rig
from ..scene.animation.matching import PoseKeyer, gaps
from ..scene.animation.placement import key_transform, read_transform, restore_transform
from ..scene.animation.source import find_bake
from ..scene.animation.transaction import open_transaction
from ..scene.control_rig import ik_driven, read_controls, read_rigging
from ..scene.rig import staging
from ..scene.rig.armature import read_skeleton
from ..scene.rig.channels import Channels
from ..scene.rig.units import format_length
from .bake import checked_range
from .gait import read_walker, require_walker
from .set_up import set_up

EXACT = 5e-5  # of the figure's height: 0.1 mm on a person


def root_motion(
    context: Context,
    rig: Rig,
    mode: str,
    frame_start: int | None = None,
    frame_end: int | None = None,
    bones_only: bool = False,
) -> Job[list[str]]:
    """The job that keys root motion into a copy of the action that the rig plays. It returns warnings.

    Args:
        context: Gives the scene.
        rig: The armature object. If it is new, it is set up.
        mode: As for `ikcore.walking.move_root_motion`. "TO_ROOT" adds a root bone to a rig that has none.
        frame_start: By default, that of the action.
        frame_end: Likewise.
        bones_only: Neither key the object nor add a bone, as for a file that is patched.

    Raises:
        TetherError: The rig has no legs, or it or the range is unusable.
    """
    staging.require_posable(rig)
    if (played := baked_span(rig)) and not rig.tether.use_frame_range:  # a walk may be longer than its source
        frame_start = played[0] if frame_start is None else frame_start
        frame_end = played[1] if frame_end is None else frame_end
    return _move(
        context, rig, mode, *checked_range(context.scene, rig, frame_start, frame_end, played=True), bones_only
    )


def baked_span(rig: Rig) -> tuple[int, int] | None:
    """The frames that the rig's bake has keyed, without the guard keys just outside them."""
    bake = find_bake(Channels(rig))
    ends = [round(end) for baked in bake.channels.values() for span in baked.spans for end in span] if bake else []
    return (min(ends), max(ends)) if ends else None


def _move(context: Context, rig: Rig, mode: str, first: int, last: int, bones_only: bool) -> Job[list[str]]:
    character, frames, purpose = rig.tether.character, np.arange(first, last + 1), f"root motion {mode}"
    if not character.is_set_up:
        yield from stage(set_up(context, rig), 0.0, 0.2)
    require_walker(rig, "Root motion")
    carrier = rig.pose.bones.get(rig.tether.floating_bone or character.pelvis)
    with ExitStack() as on_failure:
        warnings = []
        if mode == "TO_ROOT" and carrier and not (carrier.parent or carrier.constraints or bones_only):
            name = _add_root(context, rig)
            on_failure.callback(_remove_root, context, rig, name)
            warnings.append(f'"{rig.name}" had no root bone, so "{name}" was added.')
        earlier = find_bake(Channels(rig))
        again = earlier is not None and earlier.purpose == purpose and not earlier.edited
        record = (again and rig.tether.baking.transform_record) or read_transform(rig)
        on_failure.callback(restore_transform, rig, read_transform(rig))
        keyed, gap = yield from stage(_key(context, rig, mode, frames, record, bones_only), 0.2, 1.0)
        on_failure.pop_all()
    rig.tether.baking.transform_record = record if keyed else ""
    if mode == "IN_PLACE":
        rig.tether.baking.steps_record = ""
    if gap > EXACT * character.scene_height():
        size = format_length(context.scene, gap)
        warnings.append(f"The pose is off by up to {size}, because a constraint or a driver holds a bone.")
    return warnings


def _key(
    context: Context, rig: Rig, mode: str, frames: np.ndarray, record: str, bones_only: bool
) -> Job[tuple[bool, float]]:
    """Returns whether the object was keyed, and how far a joint is from where it should be."""
    rigging, layer, bases = read_rigging(rig, read_skeleton(rig)), context.view_layer, np.empty((len(frames), 4, 4))

    def read_frame(row: int) -> None:
        rigging.read_frame(row, layer.depsgraph)
        bases[row] = np.array(rig.matrix_basis)

    with open_transaction(context.scene, layer, rig, rigging.watched, f"root motion {mode}") as transaction:
        restore_transform(rig, record)
        keyer, working = PoseKeyer(transaction, frames), transaction.working_action
        source = yield from stage(keyer.sample(read_frame), 0.0, 0.2)
        world = yield from stage(keyer.measure(), 0.2, 0.4)
        walker = read_walker(rig, rigging.skeleton, world)
        placement, wanted = ikcore.walking.root_targets(walker, rigging.forward_pose(source), mode, world, bones_only)
        keyed = bool(np.abs(placement - source.placement).max() > 1e-7 * np.abs(placement).max())
        if keyed:
            whole = working.lies_within(frames[0] - 1, frames[-1] + 1)
            key_transform(rig, working.curves, frames, bases @ np.linalg.inv(source.placement) @ placement, whole)
        controls, plain = read_controls(rig), read_skeleton(rig, joints=False)
        tops = [bone for bone in walker.tops(source, world) if bone in controls and not rigging.watched]
        pose = ikcore.walking.walker.with_world(
            plain, replace(source, placement=placement), {b: wanted[:, b] for b in tops}
        )
        _, shown = yield from stage(keyer.match(pose, wanted, controls, rigging.skeleton, ik_driven(rig)), 0.4, 1.0)
        transaction.commit()
    roots = walker.roots(source, world)
    body = [row for row, bone in enumerate(rig.pose.bones) if bone.bone.use_deform and row not in roots]
    return keyed, float(gaps(shown[:, body], wanted[:, body], walker.height).max(initial=0))


def _add_root(context: Context, rig: Rig) -> str:
    """Puts a new bone at the armature's origin, above all that have no parent, and returns its name."""
    if rig.data.library or rig.data.override_library:
        raise SceneError(f'"{rig.name}" has no root bone, and its armature is linked. Move the travel to the object.')
    size = rig.tether.character.rest_size()
    with _editing(context, rig):
        tops, root = [bone for bone in rig.data.edit_bones if not bone.parent], rig.data.edit_bones.new("root")
        root.tail, root.use_deform = (0, size / 10, 0), False
        for bone in tops:
            bone.parent = root
        return root.name


def _remove_root(context: Context, rig: Rig, name: str) -> None:
    with _editing(context, rig):
        rig.data.edit_bones.remove(rig.data.edit_bones[name])


@contextmanager
def _editing(context: Context, rig: Rig) -> Iterator[None]:
    """Edit Mode, after which the character is as tall as before."""
    character, mode = rig.tether.character, rig.mode
    height = character.proportion * character.rest_size()
    with context.temp_override(active_object=rig, object=rig):
        bpy.ops.object.mode_set(mode="EDIT")
        try:
            yield
        finally:
            bpy.ops.object.mode_set(mode=mode)
    character.proportion = height / character.rest_size()
