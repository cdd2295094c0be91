"""The bones that pose a rig, told from its machinery by how they are wired and never by their names."""

from typing import Any

from ...core import ikcore

TAKE_OVER = {"COPY_TRANSFORMS", "ARMATURE", "STRETCH_TO", "DAMPED_TRACK", "TRACK_TO", "LOCKED_TRACK"}
SHARED_SPACES = {"WORLD", "POSE"}


def read_outline(rig: Any) -> ikcore.anatomy.Outline | None:
    """The tree of a control rig's forward controls. None for a plain rig, whose deforming bones are posed directly."""
    wiring = _Wiring(rig)
    if not wiring.is_control_rig():
        return None
    posing = {bone.name for bone in rig.pose.bones if wiring.poses(bone)}
    parents = {bone.name: wiring.carrier(bone, posing) for bone in rig.pose.bones if bone.name in posing}
    steers: dict[str, list[str]] = {}
    for bone in rig.pose.bones:
        for link in wiring.links(bone):
            if link.type in ("COPY_TRANSFORMS", "COPY_ROTATION") and link.owner_space == "LOCAL":
                steered = [child.name for child in (bone, *bone.children) if child.name in posing]
                steers.setdefault(link.subtarget, []).extend(steered[:1])
    return ikcore.anatomy.Outline(parents, {name: bones for name, bones in steers.items() if bones and name in posing})


def handle_of(bone: Any) -> Any:
    """The control by which an animator moves a bone: its parent, if only that is shown and it carries nothing else."""
    parent = bone.parent
    is_handle = parent and parent.custom_shape and not bone.custom_shape and len(parent.children) == 1
    return parent if is_handle and (parent.bone.head_local - bone.bone.head_local).length < bone.bone.length else bone


def is_tweak(bone: Any) -> bool:
    """Whether a control is made to be shifted and not bent, as those that fine-tune a limb or a spine are."""
    swings = not (bone.lock_rotation[0] and bone.lock_rotation[2])
    return bone.custom_shape is not None and not (swings or all(bone.lock_location) or bone.bone.use_connect)


class _Wiring:
    """A rig's constraints between its own bones, apart from those that a driver switches."""

    def __init__(self, rig: Any) -> None:
        self.rig = rig
        self._driven = {curve.data_path for curve in rig.animation_data.drivers} if rig.animation_data else set()
        self._copied = {link.subtarget for bone in rig.pose.bones for link in self._ties(bone, "COPY_TRANSFORMS")}

    def links(self, bone: Any) -> list[Any]:
        """A bone's constraints that always read another bone."""
        return [
            link
            for link in bone.constraints
            if link.enabled
            and getattr(link, "target", None) == self.rig
            and getattr(link, "subtarget", "") in self.rig.pose.bones
            and link.path_from_id("influence") not in self._driven
        ]

    def is_control_rig(self) -> bool:
        """Whether most deforming bones follow others."""
        deforming = [bone for bone in self.rig.pose.bones if bone.bone.use_deform]
        return 2 * sum(map(self._follows, deforming)) > len(deforming)

    def poses(self, bone: Any) -> bool:
        """Whether a bone turns by its own channels, and is either shown to the animator or copied."""
        is_used = bone.custom_shape is not None or bone.name in self._copied
        return is_used and not (self._follows(bone) or is_tweak(bone) or all(bone.lock_rotation))

    def carrier(self, bone: Any, posing: set[str]) -> str | None:
        """The nearest posing bone that a bone hangs from, through parents and through what they copy."""
        passed = {bone.name}
        while True:
            ties = self._ties(bone, "COPY_TRANSFORMS") + self._ties(bone, "COPY_LOCATION")
            bone = self.rig.pose.bones[ties[0].subtarget] if ties else bone.parent
            if bone is None or bone.name in passed:
                return None
            if bone.name in posing:
                return str(bone.name)
            passed.add(bone.name)

    def _follows(self, bone: Any) -> bool:
        overridden = any(link.type in TAKE_OVER and _is_full(link) for link in self.links(bone))
        return overridden or bool(self._ties(bone, "COPY_ROTATION"))

    def _ties(self, bone: Any, kind: str) -> list[Any]:
        return [link for link in self.links(bone) if link.type == kind and _is_full(link)]


def _is_full(link: Any) -> bool:
    return bool(link.influence == 1) and link.owner_space in SHARED_SPACES
