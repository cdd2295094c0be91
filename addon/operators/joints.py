"""The operators that edit a rig's couplings and its preferred pose."""

from bpy.props import EnumProperty, IntProperty

from ..properties.joints import COUPLINGS
from ..properties.types import Context, Rig
from ..scene.rig.selection import selected_bones
from .goals import bone_option, chosen_bones
from .rig_operator import RigOperator


class TETHER_OT_add_coupling(RigOperator):
    """Couple the joints of the selected bones, so that they limit or drive each other."""

    bl_idname = "tether.add_coupling"
    bl_label = "Add Coupling"

    kind: EnumProperty(name="Kind", description="How the joints are coupled", items=COUPLINGS)
    bone: bone_option()

    def act(self, _context: Context, rig: Rig) -> None:
        from ..jobs.joints import add_coupling

        add_coupling(rig, self.kind, chosen_bones(rig, self.bone))


class TETHER_OT_remove_coupling(RigOperator):
    """Remove the coupling that is chosen in the list."""

    bl_idname = "tether.remove_coupling"
    bl_label = "Remove Coupling"

    def act(self, _context: Context, rig: Rig) -> None:
        from ..jobs.joints import active_coupling, remove_item

        active_coupling(rig)  # raises if there is none
        settings = rig.tether.joints
        remove_item(settings.couplings, settings.active_coupling_index)
        settings.active_coupling_index = max(0, min(settings.active_coupling_index, len(settings.couplings) - 1))


class TETHER_OT_extend_coupling(RigOperator):
    """Add the selected bones to the coupling. For a polygon, add a corner where its bone now points."""

    bl_idname = "tether.extend_coupling"
    bl_label = "Extend Coupling"

    bone: bone_option()

    def act(self, _context: Context, rig: Rig) -> None:
        from ..jobs.joints import active_coupling, add_corner, add_members

        coupling = active_coupling(rig)
        if coupling.kind == "POLYGON":
            add_corner(rig, coupling)
        else:
            add_members(coupling, chosen_bones(rig, self.bone))


class TETHER_OT_trim_coupling(RigOperator):
    """Take this bone or corner out of the coupling."""

    bl_idname = "tether.trim_coupling"
    bl_label = "Remove from Coupling"

    index: IntProperty(name="Index", description="Its place in the coupling, from 0", min=0, options={"HIDDEN"})

    def act(self, _context: Context, rig: Rig) -> None:
        from ..jobs.joints import active_coupling, remove_item

        coupling = active_coupling(rig)
        remove_item(coupling.corners if coupling.kind == "POLYGON" else coupling.members, self.index)


class TETHER_OT_store_preferred_pose(RigOperator):
    """Store the rotations of the selected bones, or of all. The solver leans towards them where the goals allow."""

    bl_idname = "tether.store_preferred_pose"
    bl_label = "Store Preferred Pose"

    def act(self, _context: Context, rig: Rig) -> None:
        from ..jobs.joints import store_preferred_pose

        selected = selected_bones(rig) if rig.mode == "POSE" else []
        store_preferred_pose(rig, selected or rig.pose.bones.keys())


class TETHER_OT_forget_preferred_pose(RigOperator):
    """Clear the preferred pose, so that the solver stays close to the animation instead."""

    bl_idname = "tether.forget_preferred_pose"
    bl_label = "Forget Preferred Pose"

    def act(self, _context: Context, rig: Rig) -> None:
        from ..jobs.joints import forget_preferred_pose

        forget_preferred_pose(rig)
