"""`rig.tether.character`: what Set Up Character found, and the figure's real size and speed."""

from typing import cast

import bpy
import numpy as np

from .storage import (
    BoneProperty,
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    StringProperty,
    collection,
    nested,
    stored,
)
from .surface import TetherSurface
from .types import Context, RigGroup

LIMB_KINDS = [("LEG", "Leg", "The character stands on it", 0), ("ARM", "Arm", "The character reaches with it", 1)]
SIDES = [
    ("LEFT", "Left", "On the character's own left", 0),
    ("RIGHT", "Right", "On the character's own right", 1),
    ("NONE", "Single", "A limb with no body. Only its knee or elbow and its twist bones get limits", 2),
]


@stored
class TetherLimb(RigGroup):
    """An arm or a leg."""

    kind = EnumProperty(name="Kind", description="What the character does with this limb", items=LIMB_KINDS)
    side = EnumProperty(name="Side", description="Which side of the body the limb is on", items=SIDES)
    front = BoolProperty(name="From Chest", description="The limb hangs from the chest, as arms and forelegs do")
    upper = BoneProperty("Upper", "The bone that starts at the hip or shoulder")
    lower = BoneProperty("Lower", "The bone that starts at the knee or elbow")
    end = BoneProperty("End", "The foot or hand: the bone that starts at the ankle or wrist")
    toe = BoneProperty("Toe", "The bone that starts at the ball of the foot, or the paw")
    on_toes = BoolProperty(name="On Toes", description="The heel is carried off the ground, so Pin Feet holds the toe")
    flipped = BoolProperty(name="Flipped", description="The knee or elbow bends the other way than was found")

    @property
    def label(self) -> str:
        """What the panel calls this limb."""
        noun = "Arm" if self.kind == "ARM" else "Foreleg" if self.front else "Leg"
        return noun if self.side == "NONE" else f"{self.side.title()} {noun}"


@stored
class TetherCharacter(RigGroup):
    """The body that this rig moves."""

    summary = StringProperty(name="Found", description="What Set Up Character found; empty until it has run")
    doubts = StringProperty(name="Doubts", description="What Set Up Character was unsure of; Update Limits clears it")
    pelvis = BoneProperty("Pelvis", "The bone that carries both the legs and the spine")
    head = BoneProperty("Head", "The bone that starts at the top of the neck")
    tail = BoneProperty("Tail", "The first bone of the tail")
    limbs = collection(TetherLimb, name="Limbs", description="The arms and legs")
    active_limb_index = IntProperty(name="Active Limb", description="The limb whose bones are shown", min=0)
    surface = nested(TetherSurface, "Shapes")

    height = FloatProperty(
        name="Height (m)",
        description="How tall the character really is, in metres, whatever its size in the scene. "
        "Contacts and physics need it. 0 trusts the scene's units",
        min=0,
        soft_max=3,
    )
    capture_rate = FloatProperty(
        name="Capture Rate",
        description="How many of the animation's frames make a real second. An imported BVH keeps every sample "
        "as a frame, so this may be 120 in a scene of 24. 0 means the scene's rate",
        min=0,
        soft_max=240,
        precision=2,
    )
    proportion = FloatProperty(
        description="The standing height over the armature's size at rest, which scaling does not change",
        default=1,
        min=1e-6,
    )

    @property
    def is_set_up(self) -> bool:
        """Whether it has a stored body: from Set Up Character, or named by hand."""
        return bool(self.summary or self.limbs)

    @property
    def legs(self) -> list[TetherLimb]:
        """The limbs that the character stands on."""
        return [limb for limb in self.limbs if limb.kind == "LEG"]

    def rest_size(self) -> float:
        """The longest side of the bounding box of the armature's joints at rest, in its own units."""
        points = np.array([(bone.head_local, bone.tail_local) for bone in self.id_data.data.bones])
        return float(np.ptp(points, axis=(0, 1)).max()) if len(points) else 1.0

    def scene_height(self) -> float:
        """How tall the character stands in the scene's units."""
        return float(self.proportion * self.rest_size() * abs(self.id_data.matrix_world.determinant()) ** (1 / 3))

    def metres_per_unit(self) -> float:
        """The real length of one of the scene's units."""
        scene = cast(Context, bpy.context).scene
        tall = self.scene_height()
        return float(self.height / tall if self.height and tall else scene.unit_settings.scale_length)

    def frame_rate(self, scene: bpy.types.Scene) -> float:
        """How many frames make a real second."""
        return float(self.capture_rate or scene.render.fps / scene.render.fps_base)


@stored
class TetherBoneSetUp(RigGroup):
    """What Set Up Character did to this bone."""

    digest = StringProperty(
        description="A hash of the limits that were written, to tell whether they were edited since"
    )
