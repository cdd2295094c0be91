"""Look At: adds the goal that turns a character's face to a target."""

from bpy.types import Object

from ..core import ikcore
from ..errors import SceneError
from ..properties.goal import TetherGoal
from ..properties.types import Context, Rig
from ..scene.problem.surface import read_face, write_face
from ..scene.rig import staging
from .goals import add_goal, hold_over
from .set_up import present_stance


def look_at(context: Context, rig: Rig, target: Object | None, span: tuple[int, int] | None = None) -> TetherGoal:
    """Adds a Look At goal, or gives the target to the one that the head has for the same frames.

    Args:
        context: Gives the scene.
        rig: An armature object. If it has no stored face, it gets one from its proportions.
        target: What to look at. By default a new empty before the face.
        span: The first and last frame of the look, which fades outside them. By default it lasts.
    """
    staging.require_posable(rig)
    if target == rig:
        raise SceneError(f'"{rig.name}" can\'t look at itself. Choose another object.')
    face = read_face(rig)
    if face is None:
        face = ikcore.anatomy.surface.fit_surface(present_stance(rig)).face
        if face is None:
            raise SceneError(f'"{rig.name}" has no head that Tether can find. Choose one in the Body panel.')
        write_face(rig, face)
    same = (goal for goal in rig.tether.goals if (goal.kind, goal.bone, goal.held) == ("LOOK_AT", face.bone, span))
    goal = next(same, None) or add_goal(context, rig, face.bone, target, "LOOK_AT")
    goal.enabled, goal.target = True, target or goal.target
    if span:
        hold_over(context, goal, span)
    return goal
