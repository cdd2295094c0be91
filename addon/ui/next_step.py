"""What the panel suggests next, for each job. It runs on every redraw, so it reads no keys and no meshes."""

from typing import cast

from ..jobs.findings import stored_findings
from ..properties.types import Context, Icon, Rig


def next_step(context: Context, rig: Rig, job: str) -> tuple[str, Icon]:
    """A sentence or two and their icon: what went wrong, or else what to do now."""
    if rig.mode == "EDIT":
        return "Leave Edit Mode.", "FORWARD"
    if failure := _failure(rig):
        return failure, "ERROR"
    return ADVICE[job](context, rig), "FORWARD"


def likely_source(context: Context, rig: Rig) -> Rig | None:
    """The source of a retarget: the chosen one, or else the only other armature that moves."""
    others = _moving_others(context, rig)
    return cast(Rig | None, rig.tether.retarget.source or (others[0] if len(others) == 1 else None))


def _failure(rig: Rig) -> str:
    """Live mode's error, or else why a goal is missed: the active goal, or the first missed one."""
    from ..jobs.live import preview_of

    if (preview := preview_of(rig)) and preview.fault:
        return preview.fault
    goals = (goal for goal in (rig.tether.active_goal, *rig.tether.goals) if goal and goal.enabled)
    missed = next((goal for goal in goals if goal.measured and goal.missed and goal.verdict.reason), None)
    return f"{missed.label}: {missed.verdict.reason}" if missed else ""


def _pose(context: Context, rig: Rig) -> str:
    from ..jobs.live import preview_of
    from .tool import DragTool, LimitTool, is_chosen

    if not rig.tether.character.summary and not rig.tether.goals:
        return "Press Set Up Character, for natural joints and balance."
    if is_chosen(context, LimitTool):
        return "Select a bone, and drag the ends of its ranges."
    if preview_of(rig):
        return "Move a target, and the body follows. To key all frames, press Bake, under Goals."
    if any(goal.enabled and not (goal.pin or goal.measured) for goal in rig.tether.goals):
        return "Press Live to meet the new goal. To key all frames, press Bake, under Goals."
    if is_chosen(context, DragTool):
        return "Drag a joint, or click it to pin it. Then press Key Pose. Shift Q has these tools."
    return "Press Drag, then drag a joint."


def _retarget(context: Context, rig: Rig) -> str:
    source = likely_source(context, rig)
    if _made_by(rig) == "retarget":
        return _result(context, rig) + " Walk can send it along a curve."
    if source:
        return f'Press Retarget to put the motion of "{source.name}" on "{rig.name}".'
    if _moving_others(context, rig):
        return "Choose the armature with the motion as Source."
    if _moves(rig) and any(obj.type == "ARMATURE" and obj != rig for obj in context.scene.objects):
        return "Select the character that should take this motion."
    return "Import a clip with File > Import, then select this character again."


def _clean(context: Context, rig: Rig) -> str:
    if not _moves(rig):
        return "This rig has no motion. Import a capture, or Retarget one."
    if _made_by(rig) == "bake" and rig.tether.contacts:
        return _result(context, rig)
    return "Press Clean to plant the feet."


def _walk(context: Context, rig: Rig) -> str:
    from ..jobs.footprints import is_planned

    settings = rig.tether
    if not _moves(rig):
        return "This rig has no walk. Key one, or Retarget one."
    if not settings.character.summary:
        return "Press Set Up Character to find the legs."
    if is_planned(rig) and _made_by(rig) == "bake":
        return _result(context, rig) + " If you move the curve or the ground, press Walk again."
    if settings.travel.path or settings.ground.floor or settings.ground.floor_collection or settings.travel.stride != 1:
        return "Press Walk."
    return "Choose a curve as Path, a mesh as Floor, or both."


def _physical(context: Context, rig: Rig) -> str:
    if not _moves(rig):
        return "This rig has no motion. Key a jump with Pose first."
    if _made_by(rig) == "physical":
        return _result(context, rig)
    return "Press Make Physical. Your poses and timing are kept."


def _result(context: Context, rig: Rig) -> str:
    checked, scene = stored_findings(rig), context.scene
    if checked is None:
        return "Play the result."
    count, is_cut = len(checked.findings), checked.frame_end > scene.frame_end
    play = f"Set the scene's End to {checked.frame_end}, and play." if is_cut else "Play the result."
    return f"{play} Check lists {count} fault{'s' * (count > 1)}." if count else play


def _made_by(rig: Rig) -> str:
    from ..scene.animation.source import bake_purpose

    return bake_purpose(rig)


def _moves(rig: Rig) -> bool:
    data = rig.animation_data
    return bool(data and (data.action or data.nla_tracks))


def _moving_others(context: Context, rig: Rig) -> list[Rig]:
    rigs = (cast(Rig, obj) for obj in context.scene.objects if obj.type == "ARMATURE" and obj != rig)
    return [other for other in rigs if _moves(other)]


ADVICE = {"POSE": _pose, "RETARGET": _retarget, "CLEAN": _clean, "WALK": _walk, "PHYSICAL": _physical}
