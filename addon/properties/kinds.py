"""The items of `goal.kind`. What each kind does is in its adapter, in `scene/problem/adapters.py`."""

from .types import Icon

# Identifier, label, tooltip, icon and the number that a .blend file stores. Never change or reuse a number.
# fmt: off
KIND_ITEMS: list[tuple[str, str, str, Icon, int]] = [
    ("POSITION", "Position", "Bring the bone to the target, or along it if it is a curve", "CON_LOCLIKE", 0),
    ("ORIENTATION", "Orientation", "Turn the bone as the target is turned", "CON_ROTLIKE", 1),
    ("POSE", "Pose", "Match both the target's position and its orientation", "CON_TRANSLIKE", 2),
    ("AIM", "Aim", "Point one of the bone's axes at the target", "CON_TRACKTO", 3),
    ("LINE", "Line", "Keep the bone anywhere on the target's Z axis", "EMPTY_SINGLE_ARROW", 4),
    ("PLANE", "Plane", "Keep the bone anywhere in the target's XY plane", "MESH_PLANE", 5),
    ("ABOVE", "Above", "Keep the bone on the +Z side of the target, as over a floor", "CON_FLOOR", 6),
    ("ON_CURVE", "On Curve", "Keep the bone anywhere on a curve, free to slide along it", "CON_CLAMPTO", 7),
    ("KEEP_OUT", "Keep Out", "Keep the bone outside a mesh, whose hollows count as filled", "MOD_PHYSICS", 8),
    ("BALANCE", "Balance", "Keep the body's weight over the target or, with none, over the pinned parts",
     "OUTLINER_OB_ARMATURE", 9),
    ("POLE", "Pole", "Turn the knee or elbow at this bone's head towards the target, as far as all else allows",
     "CON_KINEMATIC", 10),
    ("ROOT", "Root", "Hold the bone before even the pins, and let the whole body move about it", "PIVOT_ACTIVE", 11),
    ("LOOK_AT", "Look At", "Turn the face to the target with the eyes, head, neck and spine, and keep it level",
     "HIDE_OFF", 12),
]
# fmt: on
KIND_ICONS = {kind: icon for kind, _, _, icon, _ in KIND_ITEMS}
