"""Renders eight everyday poses, each made with one or two drags from the rest pose after Set Up Character.

python tools/pose_sheet.py                            the mannequin, into docs/images/natural-poses.png
python tools/pose_sheet.py hero.glb -o hero.png       a glTF or FBX character that stands on its feet, facing -Y
"""

import argparse
import os
import sys
from pathlib import Path

import bpy
import numpy as np
from sheets import VIEWS, Sheet

import tether_ik

PICTURE = Path(__file__).parents[1] / "docs/images/natural-poses.png"


class Figure:
    """A character that is set up, with its feet pinned on a floor. Places are in the world, where it faces -Y."""

    def __init__(self, rig):
        self.rig = bpy.context.view_layer.objects.active = rig
        bpy.ops.tether.set_up_character(heel_lift=True)
        character, self.skin = rig.tether.character, _skin(rig)
        self.bones = {"pelvis": character.pelvis, "head": character.head}
        for limb in character.limbs:
            parts = ("hip", "knee", "ankle") if limb.kind == "LEG" else ("shoulder", "elbow", "wrist")
            self.bones |= {
                f"{part}.{limb.side[0]}": bone
                for part, bone in zip(parts, (limb.upper, limb.lower, limb.end), strict=True)
            }
        self.rest = {part: self.at(part) for part in self.bones}
        self.leg, self.arm = (
            np.linalg.norm(np.diff([self.rest[f"{part}.L"] for part in parts], axis=0), axis=1).sum()
            for parts in (("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist"))
        )
        along = self.rest["wrist.L"] - self.rest["elbow.L"]
        beyond = (
            self.skin[np.linalg.norm(self.skin - self.rest["wrist.L"], axis=1) < 0.6 * self.arm] - self.rest["wrist.L"]
        )
        self.hand = (beyond @ along).max() / np.linalg.norm(along)
        self.floor = self.skin[:, 2].min()
        floor = rig.tether.ground.floor = bpy.data.objects.new("Floor", None)
        floor.location.z = self.floor
        bpy.context.scene.collection.objects.link(floor)
        posed = [*rig.pose.bones, *(goal.target for goal in rig.tether.goals)]
        self._start = [(each, each.matrix_basis.copy()) for each in posed]

    def at(self, part):
        """Where a joint is now."""
        bpy.context.view_layer.update()
        return np.array(self.rig.matrix_world @ self.rig.pose.bones[self.bones[part]].head)

    def trunk(self, share):
        """Two corners of the trunk's outline at rest, at this share of the way from the hips to the shoulders."""
        hip, shoulder = self.rest["hip.L"], self.rest["shoulder.L"]
        height, (x, _, z) = hip[2] + share * (shoulder[2] - hip[2]), self.skin.T
        band = self.skin[(abs(z - height) < 0.15 * (shoulder[2] - hip[2])) & (abs(x) < 1.25 * shoulder[0])]
        return np.append(band.min(0)[:2], height), np.append(band.max(0)[:2], height)

    def drag(self, part, place=None, turn=(0, 0, 0)):
        """Drags a joint to a place, and turns it by some degrees about the world's axes."""
        way = (0, 0, 0) if place is None else place - self.at(part)
        bpy.ops.tether.drag(bone=self.bones[part], translation=way, rotation=np.radians(turn))

    def reset(self):
        """Goes back to the rest pose."""
        for each, matrix in self._start:
            each.matrix_basis = matrix


def squat(figure):
    """The pelvis goes down and back."""
    figure.drag("pelvis", figure.rest["pelvis"] + figure.leg * np.array((0, 0.22, -0.5)))


def pick_up(figure):
    """A wrist goes near the floor."""
    figure.drag("wrist.R", figure.rest["ankle.R"] + figure.leg * np.array((-0.1, -0.45, 0.12)))


def hand_to_shoulder(figure):
    """A wrist goes forwards, and then across the chest."""
    front, _ = figure.trunk(0.85)
    figure.drag("wrist.L", np.array((0.3 * figure.arm, front[1] - 0.45 * figure.arm, front[2])))
    figure.drag(
        "wrist.L", np.array((figure.rest["shoulder.R"][0] + 0.8 * figure.hand, front[1] - 0.07 * figure.arm, front[2]))
    )


def hand_behind_back(figure):
    """A wrist goes back, and then to the small of the back."""
    _, back = figure.trunk(0.2)
    figure.drag("wrist.L", back + figure.arm * np.array((0.15, 0.2, 0)))
    figure.drag("wrist.L", back * (0.4, 1, 1) + figure.arm * np.array((0, 0.06, 0)))


def hands_on_hips(figure):
    """Each wrist goes beside the waist."""
    right, left = figure.trunk(0.3)
    for side, edge, sign in (("L", left, 1), ("R", right, -1)):
        figure.drag(f"wrist.{side}", np.array((edge[0] + sign * 0.08 * figure.arm, (left[1] + right[1]) / 2, edge[2])))


def sit(figure):
    """The pelvis goes to where the thighs are about level, and the shins upright."""
    hip, knee, ankle = (figure.rest[f"{part}.L"] for part in ("hip", "knee", "ankle"))
    seat = (
        ankle
        + np.linalg.norm(knee - ankle) * np.array((0, 0, 1))
        + np.linalg.norm(knee - hip) * np.array((0, 0.92, 0.1))
    )
    figure.drag("pelvis", figure.rest["pelvis"] + (seat - hip) * (0, 1, 1))


def high_kick(figure):
    """A pinned foot goes up in front."""
    figure.drag("ankle.R", figure.rest["hip.R"] + figure.leg * np.array((0, -0.9, 0.37)))


def look_behind(figure):
    """The pelvis and then the head are turned in place."""
    figure.drag("pelvis", turn=(0, 0, 20))
    figure.drag("head", turn=(0, 0, 105))


POSES = [squat, pick_up, hand_to_shoulder, hand_behind_back, hands_on_hips, sit, high_kick, look_behind]
SECOND_VIEWS = {
    pick_up: "right",
    hand_to_shoulder: "front",
    hand_behind_back: "back",
    hands_on_hips: "front",
    high_kick: "right",
    look_behind: "back",
}


def load(path):
    """The rig of a character in its rest pose, alone in a new scene. With no path, the mannequin."""
    import mannequin

    bpy.ops.wm.read_homefile(use_empty=True)
    if path is None:
        bpy.ops.preferences.addon_enable(module="rigify")
        bpy.ops.object.armature_basic_human_metarig_add()
        mannequin.add(bpy.context, bpy.context.object)
    else:
        (bpy.ops.import_scene.fbx if path.suffix.lower() == ".fbx" else bpy.ops.import_scene.gltf)(filepath=str(path))
    for obj in bpy.data.objects:
        obj.animation_data_clear()
    rig = max((obj for obj in bpy.data.objects if obj.type == "ARMATURE"), key=lambda obj: len(obj.pose.bones))
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    return rig


def _skin(rig):
    graph = bpy.context.evaluated_depsgraph_get()
    meshes = [obj.evaluated_get(graph) for obj in bpy.data.objects if obj.type == "MESH" and obj.find_armature() == rig]
    return np.array([obj.matrix_world @ vertex.co for obj in meshes for vertex in obj.data.vertices])


def main():
    """Renders the poses of each character as two rows: from a quarter view, and from the side that shows them best."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("characters", type=Path, nargs="*", default=[None])
    parser.add_argument("-o", "--output", default=PICTURE)
    parser.add_argument("--size", type=int, default=240, help="of one picture, in pixels")
    arguments = parser.parse_args()
    tether_ik.register()
    sheet = Sheet(size=arguments.size, columns=len(POSES))
    for path in arguments.characters:
        figure, first = Figure(load(path)), len(sheet.pictures)
        for pose in POSES:
            figure.reset()
            pose(figure)
            sheet.views = VIEWS["quarter"], SECOND_VIEWS.get(pose, "side")
            sheet.add(pose.__name__.replace("_", " "), figure.rig, floor=figure.floor)
        sheet.pictures[first:] = sheet.pictures[first::2] + sheet.pictures[first + 1 :: 2]
    sheet.save(arguments.output)


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # the bpy module can hang in the interpreter's shutdown
