"""The demo's source clip, in place of a capture: a figure sets off, walks straight along -Y, and stops."""

from math import radians

import numpy as np
import scipy
from mathutils import Euler, Quaternion, Vector

from ..core import Floats
from ..properties.types import Rig
from .figure import ANKLE, BALL, FINGERS, HEEL, SIDES, Build
from .meshes import cross

STEP = 11  # frames
START = 8  # the frame on which the first foot lifts
_SWING = 0.8  # of a step's time
_BEHIND = 0.06  # of a step: the hips lag, so that the leg that lands is straight
_LENGTH, _LIFT, _SWAY, _STRAIGHT = 0.66, 0.06, 0.025, 0.996  # of a leg
_PUSH, _STRIKE = radians(42), radians(-16)  # a foot's pitch as it leaves the ground, and as it lands


def key_walk(rig: Rig, build: Build, steps: int, frames: int) -> None:
    """Keys the figure on frames 1 to `frames`. The last of its `steps` brings the feet together."""
    times = (np.arange(1, frames + 1) - START) / STEP
    places = _LENGTH * build.leg * np.r_[0, 0, 0.75 + np.arange(steps - 2), [steps - 1.45] * 2]
    feet = {side: _foot(times, places, number, build) for number, side in enumerate(SIDES)}
    (left, *_), (right, *_) = feet.values()
    ahead = _smoothed((left + right) / 2, 0.45)
    ahead -= _BEHIND * np.gradient(ahead) * STEP
    swing = _smoothed(left - right, 0.12) / (_LENGTH * build.leg)  # 1 when the left foot leads by a step
    sway = -_SWAY * build.leg * _smoothed(np.gradient(swing), 0.2) * STEP / 2
    reach = [np.sqrt((_STRAIGHT * build.leg) ** 2 - (y + ahead) ** 2) + z for _, y, z, _ in feet.values()]
    highest = np.minimum(np.min(reach, 0), build.leg * _STRAIGHT + ANKLE * build.foot)
    height = np.minimum(_smoothed(highest, 0.1), highest + 0.002)
    pace, bones = np.gradient(ahead) * STEP / (_LENGTH * build.leg), rig.data.bones
    arms = _smoothed(np.interp(times - 0.08, times, swing), 0.12)
    for row, time in enumerate(times):
        turns = _trunk(swing[row], sway[row] / (_SWAY * build.leg), pace[row], time)
        shift = Vector((sway[row], -ahead[row], height[row] - bones["thigh.L"].head_local.z))
        for side, sign in SIDES.items():
            _, y, z, pitch = (each[row] for each in feet[side])
            thigh, pelvis = bones[f"thigh.{side}"].head_local, bones["hips"].head_local
            hip = pelvis + shift + turns["hips"] @ (thigh - pelvis)
            turns |= _leg(rig, side, hip, Vector((thigh.x, y, z)), pitch)
            turns |= _arm(build, side, turns["chest"], sign * arms[row])
        _key(rig, row + 1, turns, shift)


def _smoothed(values: Floats, steps: float) -> Floats:
    return scipy.ndimage.gaussian_filter1d(values, steps * STEP, mode="nearest")


def _foot(times: Floats, places: Floats, first: int, build: Build) -> tuple[Floats, Floats, Floats, Floats]:
    """A foot that takes every other step: how far it has got, its ankle's Y and Z, and its pitch, each (F,)."""
    ahead, lift, pitches = np.zeros(len(times)), np.zeros(len(times)), {-9.0: 0.0}
    for step in range(first, len(places) - 2, 2):
        way, share = places[step + 2] - places[step], ((times - step) / _SWING).clip(0, 1)
        ahead += way * share**2 * (3 - 2 * share)
        lift += _LIFT * build.leg * np.sin(np.pi * share) ** 2
        behind, before = np.diff(places[step : step + 3]) / (_LENGTH * build.leg)
        pitches |= {
            step - 0.65: 0,
            step + 0.08: _PUSH * max(behind, 0.3),
            step + 0.75: _STRIKE * before,
            step + 1.05: 0,
        }
    pitch = scipy.interpolate.PchipInterpolator([*pitches, 99], [*pitches.values(), 0])(times)
    # In the side view, as Y + iZ: the foot rolls about the ball when its heel is up, and else about the heel.
    pivot = build.foot * np.where(pitch > 0, -BALL + 0.25j * ANKLE, HEEL - 0.06)
    ankle = pivot + (1j * ANKLE * build.foot - pivot) * np.exp(1j * pitch)
    return ahead, ankle.real - ahead, ankle.imag + lift, pitch


def _turn(x: float = 0, y: float = 0, z: float = 0) -> Quaternion:
    """A rotation about the world's axes, in degrees."""
    return Euler((radians(x), radians(y), radians(z))).to_quaternion()


def _trunk(swing: float, sway: float, pace: float, time: float) -> dict[str, Quaternion]:
    breath = np.sin(1.1 * time)
    return {
        "hips": _turn(2 * pace, -2.5 * sway, -6 * swing),
        "spine": _turn(3 * pace, -0.5 * sway, -swing),
        "chest": _turn(3 * pace + breath, 1.5 * sway, 5 * swing),
        "neck": _turn(3 * pace, 0.5 * sway, 2 * swing),
        "head": _turn(2 * pace),
    }


def _leg(rig: Rig, side: str, hip: Vector, ankle: Vector, pitch: float) -> dict[str, Quaternion]:
    thigh, shin = (rig.data.bones[f"{part}.{side}"] for part in ("thigh", "shin"))
    way = ankle - hip  # the two bones are equally long
    bulge = max(thigh.length**2 - way.length_squared / 4, 0) ** 0.5
    knee = hip + way / 2 + bulge * cross(way, Vector((1, 0, 0))).normalized()
    return {
        thigh.name: (thigh.tail_local - thigh.head_local).rotation_difference(knee - hip),
        shin.name: (shin.tail_local - shin.head_local).rotation_difference(ankle - knee),
        f"foot.{side}": Quaternion((1, 0, 0), pitch),
        f"toe.{side}": Quaternion((1, 0, 0), min(pitch, 0)),
    }


def _arm(build: Build, side: str, chest: Quaternion, back: float) -> dict[str, Quaternion]:
    sign = SIDES[side]
    hanging = _turn(y=sign * 80) @ Quaternion((0, 1, 0), -sign * build.droop)
    upper, fore = 3 + 20 * back, -16 + 27 * back - 4 * back**2
    turns = {"upper_arm": _turn(upper), "forearm": _turn(fore), "hand": _turn(fore + 3 * back)}
    for finger in FINGERS:
        turns |= {f"{finger}.0{number}": turns["hand"] @ _turn(y=sign * 16 * number) for number in (1, 2, 3)}
    turns["thumb.01"] = turns["hand"] @ _turn(18)
    return {f"{part}.{side}": chest @ turn @ hanging for part, turn in turns.items()}


def _key(rig: Rig, frame: int, turns: dict[str, Quaternion], shift: Vector) -> None:
    """Keys bones that have turned by `turns` from rest, in the world, with the hips moved by `shift`."""
    for name, turn in turns.items():
        bone = rig.pose.bones[name]
        above = next((turns[each.name] for each in bone.parent_recursive if each.name in turns), Quaternion())
        rest = bone.bone.matrix_local.to_quaternion()
        bone.rotation_quaternion = rest.inverted() @ above.inverted() @ turn @ rest
        bone.keyframe_insert("rotation_quaternion", frame=frame, group=name)
        if bone.parent is None:
            bone.location = rest.inverted() @ shift
            bone.keyframe_insert("location", frame=frame, group=name)
