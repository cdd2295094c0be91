"""The operators that edit a rig's couplings and its preferred pose."""

from typing import Any

from bpy.props import EnumProperty, IntProperty

from ..deferred import backend
from ..properties.joints import COUPLINGS
from ..scene.rig.selection import selected_bones
from .goals import bone_option, chosen_bones
from .rig_operator import RigOperator


class TETHER_OT_add_coupling(RigOperator):
    """Tie the joints of the selected bones together."""

    bl_idname = "tether.add_coupling"
    bl_label = "Add Coupling"

    kind: EnumProperty(name="Kind", description="How the joints are tied", items=COUPLINGS)
    bone: bone_option()

    def act(self, _context: Any, rig: Any) -> None:
        backend.joints.add_coupling(rig, self.kind, chosen_bones(rig, self.bone))


class TETHER_OT_remove_coupling(RigOperator):
    """Remove the coupling that is chosen in the list."""

    bl_idname = "tether.remove_coupling"
    bl_label = "Remove Coupling"

    def act(self, _context: Any, rig: Any) -> None:
        _active(rig)
        settings = rig.tether.joints
        backend.joints.remove_item(settings.couplings, settings.active_coupling_index)
        settings.active_coupling_index = max(0, min(settings.active_coupling_index, len(settings.couplings) - 1))


class TETHER_OT_extend_coupling(RigOperator):
    """Add the selected bones to the coupling, or to a polygon a corner where its bone now points."""

    bl_idname = "tether.extend_coupling"
    bl_label = "Extend Coupling"

    bone: bone_option()

    def act(self, _context: Any, rig: Any) -> None:
        coupling = _active(rig)
        if coupling.kind == "POLYGON":
            backend.joints.add_corner(rig, coupling)
        else:
            backend.joints.add_members(coupling, chosen_bones(rig, self.bone))


class TETHER_OT_trim_coupling(RigOperator):
    """Take this bone or corner out of the coupling."""

    bl_idname = "tether.trim_coupling"
    bl_label = "Remove from Coupling"

    index: IntProperty(name="Index", description="Its place in the coupling, from 0", min=0, options={"HIDDEN"})

    def act(self, _context: Any, rig: Any) -> None:
        coupling = _active(rig)
        backend.joints.remove_item(coupling.corners if coupling.kind == "POLYGON" else coupling.members, self.index)


class TETHER_OT_store_preferred_pose(RigOperator):
    """Remember how the selected bones, or else all, are turned now. Spare freedom then goes towards that pose."""

    bl_idname = "tether.store_preferred_pose"
    bl_label = "Store Preferred Pose"

    def act(self, _context: Any, rig: Any) -> None:
        selected = selected_bones(rig) if rig.mode == "POSE" else []
        backend.joints.store_preferred_pose(rig, selected or rig.pose.bones.keys())


class TETHER_OT_forget_preferred_pose(RigOperator):
    """Forget the preferred pose, so that spare freedom stays with the animation."""

    bl_idname = "tether.forget_preferred_pose"
    bl_label = "Forget Preferred Pose"

    def act(self, _context: Any, rig: Any) -> None:
        backend.joints.forget_preferred_pose(rig)


def _active(rig: Any) -> Any:
    if rig.tether.joints.active is None:
        raise backend.SceneError(f'"{rig.name}" has no active coupling. Add one, or choose one in the list.')
    return rig.tether.joints.active
