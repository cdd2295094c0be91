"""The operators that edit a character's capsules."""

from typing import cast

from ..progress import Job
from ..properties.types import Context, Rig
from .base import JobOperator
from .rig_operator import RigOperator


class TETHER_OT_fit_shapes(JobOperator):
    """Fit the capsules, soles and face to the skin again. Your changes to them are lost."""

    bl_idname = "tether.fit_shapes"
    bl_label = "Fit to Skin"

    def job(self, context: Context, rig: Rig) -> Job[None]:
        from ..jobs.set_up import fit_shapes

        return fit_shapes(context, rig)

    def finish(self, context: Context, result: None) -> None:
        self.report({"INFO"}, "Fitted the capsules, soles and face")


class TETHER_OT_add_capsule(RigOperator):
    """Add a capsule along the active bone, for a prop or a part of the body that has none."""

    bl_idname = "tether.add_capsule"
    bl_label = "Add Capsule"

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError
        from ..scene.problem.character import add_named
        from ..scene.problem.surface import growth

        bone, surface = rig.data.bones.active, rig.tether.character.surface
        if bone is None:
            raise SceneError(f'"{rig.name}" has no active bone. Select the bone that should carry the capsule.')
        capsule, length = add_named(surface.capsules, "Capsule"), bone.length / growth(rig)
        capsule.bone, capsule.end = bone.name, (0, length, 0)
        capsule.start_radius = capsule.end_radius = length / 5
        surface.active_capsule_index, surface.show = len(surface.capsules) - 1, True


class TETHER_OT_remove_capsule(RigOperator):
    """Remove this capsule, so that its part of the body no longer collides."""

    bl_idname = "tether.remove_capsule"
    bl_label = "Remove Capsule"

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError

        surface = rig.tether.character.surface
        index, override = surface.active_capsule_index, rig.override_library
        if index >= len(surface.capsules):
            raise SceneError(f'"{rig.name}" has no capsule to remove. Choose one in the list.')
        if override and index < len(cast(Rig, override.reference).tether.character.surface.capsules):
            raise SceneError("This capsule belongs to the linked file. Remove it there, or clear its bone here.")
        surface.capsules.remove(index)
        surface.active_capsule_index = max(index - 1, 0)
