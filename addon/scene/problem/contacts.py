"""A rig's stored contacts and floor, as goals."""

from dataclasses import replace
from typing import cast

import bpy
import numpy as np

from ...core import ikcore
from ...errors import SceneError
from ...properties.character import TetherLimb
from ...properties.contacts import TetherContact
from ...properties.types import Rig
from ..control_rig import Rigging
from ..rig.armature import find_bone, world_matrix

THICKEST_SOLE = 0.06  # of the figure's size: toes that rest further above the armature's origin don't stand on it


def limb_points(limb: TetherLimb) -> dict[str, tuple[str, float]]:
    """The points of a limb that can be planted, each as a bone and a place along it; a heel comes before its toe."""
    if not limb.end:
        return {"Foot" if limb.kind == "LEG" else "Hand": (limb.lower, 1.0)}
    if limb.kind == "ARM":
        return {"Hand": (limb.end, 0.0)}
    if limb.on_toes or (limb.front and not limb.toe):
        return {"Paw": (limb.toe or limb.end, 0.0)}
    return {"Heel": (limb.end, 0.0), "Toe": (limb.toe, 0.0) if limb.toe else (limb.end, 1.0)}


def spot_of(rig: Rig, bone: str, head_tail: float, asker: str = "A contact") -> ikcore.motion.Spot:
    """A point along a bone. If the bone is part of a foot or a hand, that is held as a whole."""
    length = find_bone(rig, bone, asker).bone.length
    limbs = (limb for limb in rig.tether.character.limbs if bone in (limb.end, limb.toe))
    carrier = next((bone if limb.on_toes else limb.end for limb in limbs), "")
    return ikcore.motion.Spot(bone, (0.0, head_tail * length, 0.0), carrier)


def contact_label(rig: Rig, contact: TetherContact) -> str:
    """A short name for a contact's point, such as "L Heel"; or its bone's."""
    for limb in rig.tether.character.limbs:
        for name, point in limb_points(limb).items():
            if point == (contact.bone, contact.head_tail):
                side = f"{limb.side[0]} " * (limb.side != "NONE")
                return side + "Fore " * (limb.front and limb.kind == "LEG") + name
    return str(contact.bone)


def ease_frames(rig: Rig) -> float:
    """Over how many frames a contact's pin fades in and out."""
    return float(rig.tether.ground.ease * rig.tether.character.frame_rate(cast(bpy.types.Scene, bpy.context.scene)))


class ContactReader:
    """Validates a rig's contacts, then reads its floor on each frame. It is false if it adds no goal.

    Attributes:
        watched: The objects that must be evaluated on each frame.
        period: For a cycle, after how many frames it repeats; else 0.
        footings: What the last call of `goals` planted.
    """

    def __init__(self, rig: Rig, frames: np.ndarray, skeleton: ikcore.Skeleton) -> None:
        ground = rig.tether.ground
        self._skeleton, self._floor = skeleton, ground.floor
        self._ease, self._velocity = ease_frames(rig), np.array(ground.velocity)
        self._contacts = [
            ikcore.motion.Contact(
                spot_of(rig, contact.bone, contact.head_tail, f"The contact on frame {contact.frame_start}"),
                contact.frame_start - int(frames[0]),
                contact.frame_end - int(frames[0]),
                cast("tuple[float, float, float]", contact.place[:]) if contact.is_property_set("place") else None,
            )
            for contact in rig.tether.contacts
            if contact.enabled and ground.use_contacts
        ]
        self._soles = _soles(rig, skeleton) if self._floor else []
        self._floors = np.empty((len(frames) if self._floor else 0, 4, 4))
        self.watched = [self._floor] if self._floor else []
        self._source: ikcore.arrays.Floats = np.empty((0, len(skeleton), 4, 4))
        self.period = 0
        self.footings: list[ikcore.motion.Footing] = []

    def __bool__(self) -> bool:
        return bool(self._contacts or self._soles)

    def read_frame(self, row: int, depsgraph: bpy.types.Depsgraph) -> None:
        """Reads the scene, which stands at `frames[row]`."""
        if self._floor:
            self._floors[row] = world_matrix(self._floor.evaluated_get(depsgraph))

    def goals(self, source: ikcore.Pose, rigging: Rigging | None = None) -> list[ikcore.Goal]:
        """A pin for each foot or hand that is planted on these frames, and one for each sole over the floor."""
        if not self:
            return []
        motion, floor = ikcore.motion, self._floors if self._floor else None
        world = self._source = (rigging or self._skeleton).world(source)
        ground = motion.Ground(self._velocity, floor, self._soles)
        self.footings = motion.plant(
            self._skeleton, world, self._contacts, ease=self._ease, ground=ground, period=self.period
        )
        skip = int(motion.has_lone_first_pose(source))
        goals = [footing.goal(skip) for footing in self.footings]
        return goals + [_above(sole, self._floors, skip) for sole in self._soles]

    def slide(self, world: ikcore.arrays.Floats | None = None) -> float:
        """The largest slide of a contact for the world matrices (F, B, 4, 4), by default the source's."""
        return max((footing.slide(self._source if world is None else world) for footing in self.footings), default=0.0)


def _soles(rig: Rig, skeleton: ikcore.Skeleton) -> list[ikcore.motion.Spot]:
    """The heels and toes, each with its height over the sole in the rest pose."""
    legs, soles = rig.tether.character.legs, []
    if not legs:
        raise SceneError(f'The floor needs the feet of "{rig.name}". Run Set Up Character, or clear Floor.')
    scale = ikcore.figure.scales.world_scale(world_matrix(rig))
    for leg in legs:
        spots = [spot_of(rig, *point, leg.label) for point in limb_points(leg).values()]
        hip, *points = (spot.track(skeleton, skeleton.rest[None])[0] for spot in (spot_of(rig, leg.upper, 0), *spots))
        upward = hip - points[0]
        levels = np.array(points) @ (np.sign(upward) * (np.abs(upward) == np.abs(upward).max()))
        if not 0 <= levels.min() < THICKEST_SOLE * skeleton.size:
            levels -= levels.min()
        soles += [replace(spot, clearance=float(scale * level)) for spot, level in zip(spots, levels, strict=True)]
    return soles


def _above(sole: ikcore.motion.Spot, floor: ikcore.arrays.Floats, skip: int) -> ikcore.Goal:
    raised = floor.copy()
    raised[:, :3, 3] += sole.clearance * ikcore.arrays.unit(np.cross(floor[:, :3, 0], floor[:, :3, 1]))
    influence = np.arange(len(floor)) >= skip
    name = f"{sole.bone} over the floor"
    return ikcore.goals.AboveGoal(sole.bone, raised, offset=sole.offset, pin=True, influence=influence, name=name)
