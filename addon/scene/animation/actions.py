"""Actions with and without slots behind one interface. Slots came with Blender 4.4."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy

from .keys import BEZIER, POINTS, Keyframes, read_property
from .splicing import unguarded_range

HAS_SLOTS = bpy.app.version >= (4, 4)
BEFORE_SLOTS = -1  # the slot handle that a Blender without slots records; a later one gives each action one slot
SETTINGS_PATH = "tether."  # the start of the data path of a keyed goal setting


@dataclass(frozen=True)
class Assignment:
    """An object's active action, its slot's handle, and how it blends with the NLA."""

    action: bpy.types.Action | Any = None
    slot: int = 0
    blend: str = "REPLACE"
    influence: float = 1.0
    extrapolation: str = "HOLD"

    @classmethod
    def of(cls, obj: bpy.types.Object) -> "Assignment":
        """An object's current assignment."""
        data = obj.animation_data
        if data is None:
            return cls()
        slot = (data.action_slot_handle if HAS_SLOTS else BEFORE_SLOTS) if data.action else 0
        return cls(data.action, slot, data.action_blend_type, data.action_influence, data.action_extrapolation)

    def apply(self, obj: bpy.types.Object) -> None:
        """Assigns the action to an object. The pose follows at the next evaluation."""
        if self == self.of(obj):
            return
        data: Any = obj.animation_data_create()
        data.action = self.action
        if HAS_SLOTS and self.action:
            data.action_slot = self.find_slot()
        data.action_blend_type, data.action_influence = self.blend, self.influence
        data.action_extrapolation = self.extrapolation

    def find_slot(self) -> "bpy.types.ActionSlot | None":
        """The slot that has this handle, or None."""
        slots = list(self.action.slots) if HAS_SLOTS and self.action else []
        if len(slots) == 1 and self.slot == BEFORE_SLOTS:
            return slots[0]
        return next((slot for slot in slots if slot.handle == self.slot), None)


class Curves:
    """The F-curves that an assignment plays, by data path and index. `in_nla` says if the NLA evaluates them."""

    def __init__(self, assignment: Assignment, in_nla: bool = False) -> None:
        self._groups_mute = in_nla or not HAS_SLOTS  # otherwise Blender plays the curves of a muted group
        self._owner = _curve_owner(assignment)
        self._curves = {(c.data_path, c.array_index): c for c in (self._owner.fcurves if self._owner else ())}

    def __iter__(self) -> Iterator[bpy.types.FCurve]:
        return iter(list(self._curves.values()))

    def playing(self, path: str, index: int) -> bpy.types.FCurve | None:
        """The curve of one component, or None if it is missing, muted or empty."""
        curve = self._curves.get((path, index))
        if curve is None or curve.mute or curve.is_empty or (self._groups_mute and curve.group and curve.group.mute):
            return None
        return curve

    def new(self, path: str, index: int, group: str = "") -> bpy.types.FCurve:
        """Adds an empty, unmuted curve, in place of any that the component had."""
        if (path, index) in self._curves:
            self.remove(self._curves[path, index])
        curve = self._curves[path, index] = self._owner.fcurves.new(path, index=index)
        if group:
            found = self._owner.groups.get(group) or self._owner.groups.new(group)
            if not found.mute:
                curve.group = found
        return curve

    def remove(self, curve: bpy.types.FCurve) -> None:
        """Deletes a curve."""
        del self._curves[curve.data_path, curve.array_index]
        self._owner.fcurves.remove(curve)

    def adopt(self, original: bpy.types.FCurve) -> None:
        """Copies in a curve of another action."""
        curve = self.new(original.data_path, original.array_index, original.group.name if original.group else "")
        curve.extrapolation, curve.mute = original.extrapolation, original.mute
        curve.auto_smoothing = original.auto_smoothing
        Keyframes.read(original).write(curve)
        for modifier in original.modifiers:
            _copy_modifier(modifier, curve.modifiers.new(modifier.type))

    def settings(self) -> list[bpy.types.FCurve]:
        """The curves of keyed goal settings."""
        return [curve for curve in self if curve.data_path.startswith(SETTINGS_PATH)]

    def motion(self) -> list[bpy.types.FCurve]:
        """The curves that are not goal settings."""
        return [curve for curve in self if not curve.data_path.startswith(SETTINGS_PATH)]

    def span(self, guards: bool = False) -> tuple[float, float] | None:
        """The first and last frame that has a key of the motion. A bake's guard keys count only with `guards`."""
        curves = [curve for curve in self.motion() if curve.keyframe_points or curve.sampled_points]
        ranges = [curve.range()[:] if guards else unguarded_range(curve) for curve in curves]
        return (min(first for first, _ in ranges), max(last for _, last in ranges)) if ranges else None

    def adopt_settings(self, other: "Curves") -> None:
        """Replaces the curves of goal settings by copies of those in `other`."""
        for curve in self.settings():
            self.remove(curve)
        for curve in other.settings():
            self.adopt(curve)


def writable_copy(assignment: Assignment, obj: bpy.types.Object, name: str) -> tuple[bpy.types.Action, int]:
    """A local copy of the assigned action, or a new one, and the handle of its slot for `obj`'s curves."""
    action = assignment.action.copy() if assignment.action else bpy.data.actions.new(name)
    action.name, action.use_fake_user = name, False
    if not HAS_SLOTS:
        return action, BEFORE_SLOTS
    slot = Assignment(action, assignment.slot).find_slot() or action.slots.new("OBJECT", obj.name)
    layer = action.layers[0] if action.layers else action.layers.new("Layer")
    strip: Any = layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")
    strip.channelbag(slot, ensure=True)
    return action, slot.handle


def fingerprint(curves: list[bpy.types.FCurve]) -> str:
    """A hash of what the curves evaluate to. It ignores selection, colour, grouping and order."""
    digest = hashlib.sha256()
    for curve in sorted(curves, key=lambda curve: (curve.data_path, curve.array_index)):
        muted = curve.mute or bool(curve.group and curve.group.mute)
        modifiers = [_modifier_settings(modifier) for modifier in curve.modifiers]
        digest.update(repr((curve.data_path, curve.array_index, muted, curve.extrapolation, modifiers)).encode())
        interpolation = read_property(curve, "interpolation")
        digest.update(interpolation.tobytes())
        eased = max(interpolation.tolist(), default=0) > BEZIER
        for name in (*POINTS, "easing", "back", "amplitude", "period") if eased else POINTS:
            digest.update(read_property(curve, name).tobytes())
    return digest.hexdigest()


def _curve_owner(assignment: Assignment) -> Any:
    """The owner of `fcurves` and `groups`: the slot's channelbag, or the action before Blender 4.4."""
    if not HAS_SLOTS:
        return assignment.action
    slot = assignment.find_slot()
    strips: list[Any] = [strip for layer in assignment.action.layers for strip in layer.strips] if slot else []
    return strips[0].channelbag(slot) if strips else None


def _modifier_settings(modifier: bpy.types.FModifier) -> dict[str, Any]:
    settings = {}
    for prop in modifier.bl_rna.properties:
        name = prop.identifier
        if not prop.is_readonly and name not in ("active", "show_expanded"):
            value = getattr(modifier, name)
            settings[name] = tuple(value) if getattr(prop, "is_array", False) else value
    if isinstance(modifier, bpy.types.FModifierEnvelope):
        settings["control_points"] = [(point.frame, point.min, point.max) for point in modifier.control_points]
    return settings


def _copy_modifier(original: bpy.types.FModifier, modifier: Any) -> None:
    settings = _modifier_settings(original)
    for frame, low, high in settings.pop("control_points", ()):
        point = modifier.control_points.add(frame)
        point.min, point.max = low, high
    for _ in range(2):  # some settings bound others, such as a range's ends or the number of coefficients
        for name, value in settings.items():
            if name != "coefficients" or len(value) == len(modifier.coefficients):
                setattr(modifier, name, value)
