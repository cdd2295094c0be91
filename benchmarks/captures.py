"""The capture task, with no Blender: rebuild a BVH clip from six of its points, within the ranges that it used."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import ikcore
from ikcore.arrays import norm
from ikcore.figure import rotations
from tether_ik.scene.io.formats import bvh_text

FRAME_RATE = 30
HEIGHT = 1.8
_HEAD_JOINT = 0.88  # the share of a person's height at which the head joint stands


@dataclass(frozen=True)
class Capture:
    """A clip scaled to `HEIGHT`, without its first frame, which is often a T-pose.

    Attributes:
        name: The file's.
        skeleton: Euler joints in the file's own orders, limited to the ranges of the clip. The root is free.
        truth: The captured motion.
        effectors: The pelvis, head, hands and feet.
        frame_time: In seconds.
    """

    name: str
    skeleton: ikcore.Skeleton
    truth: ikcore.Pose
    effectors: tuple[str, ...]
    frame_time: float

    def heads(self, pose: ikcore.Pose) -> np.ndarray:
        """Every joint's place (F, B, 3) in a pose."""
        return self.skeleton.world(pose)[..., :3, 3]

    def points(self, pose: ikcore.Pose) -> np.ndarray:
        """The effectors' places (F, E, 3) in a pose."""
        return self.heads(pose)[:, [self.skeleton.index(bone) for bone in self.effectors]]

    def problem(self, frames: slice | np.ndarray = slice(None)) -> ikcore.Problem:
        """Position goals on the effectors at some frames, from the clip's first pose."""
        points = self.points(self.truth[frames]).swapaxes(0, 1)
        goals = [ikcore.PositionGoal(bone, path) for bone, path in zip(self.effectors, points, strict=True)]
        return ikcore.Problem(self.skeleton, goals, self.truth[0], floating=self.skeleton.names[0])


def capture_files(folder: Path | None = None) -> list[Path]:
    """The BVH files of a folder; by default those of `mocap` and `hard` in TETHER_DATA."""
    folders = [folder] if folder else [Path(os.environ.get("TETHER_DATA", ".")) / name for name in ("mocap", "hard")]
    files = [path for each in folders for path in sorted(each.glob("*")) if path.suffix.lower() == ".bvh"]
    if not files:
        raise SystemExit(f"There is no BVH file in {folders[0]}. Name a folder of captures, or set TETHER_DATA.")
    return files


def load(path: Path, frame_rate: float | None = FRAME_RATE) -> Capture:
    """Reads a BVH file, thinned to about `frame_rate` unless that is None."""
    bvh = bvh_text.parse(path.read_bytes())
    stride = max(round(1 / bvh.frame_time / frame_rate), 1) if frame_rate else 1
    still = np.zeros(bvh.frames)[1::stride]

    bones, locations, turns, ancestors = [], [], [], [None]
    for joint in bvh.joints:
        ancestors[joint.depth + 1 :] = [joint.name]
        parent, offset = ancestors[joint.depth], np.array(joint.offset)
        values = {channel[:2].upper(): column[1::stride] for channel, column in joint.channels.items()}
        order = "".join(dict.fromkeys([key[0] for key in values if key[1] == "R"] + list("ZYX")))[::-1]
        angles = np.unwrap(np.radians([values.get(f"{axis}R", still) for axis in "XYZ"])).T
        ranges = zip(angles.min(0), angles.max(0), strict=True)
        limits = ikcore.Joint.euler(order, *ranges) if parent else ikcore.Joint()
        bones.append(ikcore.Bone(joint.name, parent, offset, joint=limits))
        turns.append(rotations.from_euler(angles, order))
        moved = [
            values[f"{axis}P"] - at if f"{axis}P" in values and not parent else still
            for axis, at in zip("XYZ", offset, strict=True)
        ]
        locations.append(np.transpose(moved))

    skeleton = ikcore.Skeleton(bones)
    truth = replace(skeleton.rest_pose(len(still)), location=np.stack(locations, 1), rotation=np.stack(turns, 1))
    body = ikcore.anatomy.find_body(ikcore.anatomy.Shape(skeleton, truth))
    effectors = tuple(filter(None, [body.pelvis, body.head, *(limb.end for limb in body.limbs)]))
    scale = HEIGHT / _stature(skeleton, truth, body)
    skeleton = ikcore.Skeleton(replace(bone, offset=np.multiply(bone.offset, scale)) for bone in bones)
    truth = replace(truth, location=truth.location * scale)
    return Capture(path.stem, skeleton, truth, effectors, bvh.frame_time * stride)


def _stature(skeleton: ikcore.Skeleton, truth: ikcore.Pose, body: ikcore.anatomy.Body) -> float:
    """The figure's height, from its tallest frame: the rest pose may not stand."""
    heads = skeleton.world(truth)[..., :3, 3]
    feet = [skeleton.index(limb.end) for limb in body.limbs if limb.kind == "LEG"]
    return float(norm(heads[:, [skeleton.index(body.head)]] - heads[:, feet]).max()) / _HEAD_JOINT
