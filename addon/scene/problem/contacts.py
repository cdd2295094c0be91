"""A rig's stored contacts and floor, as goals."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import bpy
import numpy as np

from ...core import Floats, ikcore
from ...errors import SceneError
from ...properties.character import TetherLimb
from ...properties.contacts import TetherContact
from ...properties.types import Rig
from ..control_rig import Rigging
from ..rig.armature import find_bone, world_matrix
from .adapters import adapter_for
from .character import read_body
from .ground import GroundReader
from .travel import has_travel


def limb_points(limb: TetherLimb, tip: bool = False) -> dict[str, tuple[str, float]]:
    """The points of a stored limb that can be planted. See `ikcore.motion.feet.limb_points`."""
    return ikcore.motion.feet.limb_points(cast(ikcore.anatomy.Limb, limb), tip)


def spot_of(rig: Rig, skeleton: ikcore.Skeleton, bone: str, head_tail: float, asker: str) -> ikcore.motion.Spot:
    """A point along a bone. If there is no such bone, the error's message begins with `asker`."""
    find_bone(rig, bone, asker)
    limbs = cast(Sequence[ikcore.anatomy.Limb], rig.tether.character.limbs)
    return ikcore.motion.feet.spot_on(skeleton, limbs, bone, head_tail)


def contact_label(rig: Rig, contact: TetherContact) -> str:
    """A short name for a contact's point, such as "L Heel"; or its bone's."""
    for limb in rig.tether.character.limbs:
        for name, point in limb_points(limb, tip=True).items():
            if point == (contact.bone, contact.head_tail):
                side = f"{limb.side[0]} " * (limb.side != "NONE")
                return side + "Fore " * (limb.front and limb.kind == "LEG") + name
    return str(contact.bone)


def ease_frames(rig: Rig) -> float:
    """Over how many frames a contact's pin fades in and out."""
    return float(rig.tether.ground.ease * rig.tether.character.frame_rate(cast(bpy.types.Scene, bpy.context.scene)))


class ContactReader(GroundReader):
    """Validates a rig's contacts, then reads its floor on each frame. It is false if it adds no goal.

    Attributes:
        contacts: Those that are turned on, in rows.
        walk: The plan of a walk, whose pins take the place of the contacts' and the floor's.
        period: For a cycle, after how many frames it repeats; else 0.
        footings: What the last call of `goals` planted.
    """

    def __init__(self, rig: Rig, frames: np.ndarray, skeleton: ikcore.Skeleton) -> None:
        super().__init__(rig, len(frames))
        self._rig, self._skeleton, self._ease = rig, skeleton, ease_frames(rig)
        self.contacts = [
            ikcore.motion.Contact(
                spot_of(rig, skeleton, contact.bone, contact.head_tail, f"The contact on frame {contact.frame_start}"),
                contact.frame_start - int(frames[0]),
                contact.frame_end - int(frames[0]),
                cast("tuple[float, float, float]", contact.place[:]) if contact.is_property_set("place") else None,
            )
            for contact in rig.tether.contacts
            if contact.enabled and rig.tether.ground.use_contacts
        ]
        self._soles = _soles(rig, skeleton) if self.watched else []
        self.period = 0
        self.walk: ikcore.walking.Walk | None = None
        self.footings: list[ikcore.motion.Footing] = []

    def __bool__(self) -> bool:
        return bool(self.contacts or self._soles or has_travel(self._rig))

    def correct_root(
        self, source: ikcore.Pose, rigging: Rigging, floor: bool = True
    ) -> ikcore.motion.travel.RootCorrection:
        """The source with its travel within the legs' reach, and with `floor`, its body lowered to that."""
        settings, soles = self._rig.tether, self._soles if floor else []
        if not (self.contacts and settings.floating_bone and settings.character.legs):
            return ikcore.motion.travel.RootCorrection(source)
        # A goal on a position needs the body where it is.
        placed = any(goal.enabled and adapter_for(goal).has_distance for goal in settings.goals)
        return ikcore.motion.travel.correct_root(
            self._skeleton,
            source,
            rigging.world(source),
            settings.floating_bone,
            read_body(self._rig).legs,
            self.contacts,
            self.ground(soles),
            partial(self._plant, soles) if settings.ground.correct_travel and not placed else None,
        )

    def goals(
        self, source: ikcore.Pose, rigging: Rigging | None = None, stored: Sequence[ikcore.Goal] = ()
    ) -> list[ikcore.Goal]:
        """A pin for each foot or hand that is planted on these frames, and one for each sole over the floor.

        The floor gives way under a foot that one of the `stored` goals pins in it.
        """
        if not (self.contacts or self._soles or self.walk):
            return []
        world, surface = (rigging or self._skeleton).world(source), self.ground().surface
        self.footings = self._plant([] if self.walk else self._soles, world)
        if self.walk:
            return self.walk.goals
        skip = int(ikcore.motion.has_lone_first_pose(source))
        # Among steps, only the source's swing is known to clear the edges, so it is held as in a planned walk.
        placed = self._skeleton.needed_for([self._skeleton.index(goal.bone) for goal in stored])
        held = {each.foot for each in self.footings if each.climbs and self._skeleton.index(each.foot) not in placed}
        goals = [footing.goal(skip, swings=footing.foot in held) for footing in self.footings]
        for sole in (sole for sole in self._soles if sole.held not in held):
            assert surface is not None
            track = sole.track(self._skeleton, world)
            footing = next((each for each in self.footings if each.foot == sole.held), None)
            depth = _pinned_depth(sole, track, world[:, self._skeleton.index(sole.held)], surface, stored)
            goals.append(_above(sole, footing.moved(track) if footing else track, surface, skip, depth))
        return goals

    def slide(self, world: Floats) -> float:
        """The largest slide of a contact for the world matrices (F, B, 4, 4)."""
        return max((footing.slide(world) for footing in self.footings), default=0.0)

    def _plant(self, soles: list[ikcore.motion.Spot], world: Floats) -> list[ikcore.motion.Footing]:
        ground = self.ground(soles)
        return ikcore.motion.plant(
            self._skeleton, world, self.contacts, ease=self._ease, ground=ground, period=self.period
        )


def _soles(rig: Rig, skeleton: ikcore.Skeleton) -> list[ikcore.motion.Spot]:
    if not rig.tether.character.legs:
        raise SceneError(f'The floor needs the feet of "{rig.name}". Run Set Up Character, or clear Floor.')
    scale = float(ikcore.figure.scales.world_scale(world_matrix(rig)))
    return [sole for leg in read_body(rig).legs for sole in ikcore.motion.feet.soles(skeleton, leg, scale)]


def _pinned_depth(
    sole: ikcore.motion.Spot,
    track: Floats,
    foot: Floats,
    surface: ikcore.motion.ground.Surface,
    goals: Sequence[ikcore.Goal],
) -> Floats:
    """How far (F,) under the ground a pose pin holds a sole, given its `track` and its foot's source matrices."""
    arrays, depth = ikcore.arrays, np.zeros(len(track))
    for pin in goals:
        if pin.bone == sole.held and ikcore.anatomy.natural.is_flat_pin(pin):
            turn = pin.target_rotations @ arrays.transposed(ikcore.figure.rotations.rotation_part(foot))
            place = pin.target_points + arrays.apply(turn, track - foot[:, :3] @ (*pin.effectors[0].offset, 1))
            depth = np.maximum(depth, (sole.clearance - surface.under(place[:, None])[0][:, 0]) * pin.presence)
    return depth


def _above(
    sole: ikcore.motion.Spot, track: Floats, surface: ikcore.motion.ground.Surface, skip: int, depth: Floats
) -> ikcore.Goal:
    """Keeps a sole over the ground's tangent plane at each point of its expected `track` (F, 3), less a `depth`."""
    heights, normals = (part[:, 0] for part in surface.under(track[:, None]))
    raised = ikcore.figure.directions.plane(track - (heights - sole.clearance + depth)[:, None] * normals, normals)
    influence = np.arange(len(track)) >= skip
    name = f"{sole.bone} over the floor"
    return ikcore.goals.AboveGoal(sole.bone, raised, offset=sole.offset, pin=True, influence=influence, name=name)
