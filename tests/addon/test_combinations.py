"""Seeded random sequences of all the operators, with undo, save and reload."""

import random

import baking
import bpy
import builders
import characters
import commands
import control_rigs
import grounds
import numpy as np
import pytest

from tether_ik.scene.animation.actions import Assignment
from tether_ik.scene.io import settings

pytestmark = pytest.mark.one_blender

FRAMES = 16
JOBS = ("solve", "bake")  # these come far more often than the others
NEED_A_WINDOW = ("drag_limit", "record_path", "start_dragging", "store_move", "store_turn")
KEY_THE_SOURCE = ("key_pose",)


def keyed_biped(_data):
    return baking.waving_biped()


def rigify(_data):
    rig = control_rigs.rigify()
    builders.key(rig.pose.bones["torso"], "location", {1: (0, 0, 0), FRAMES: (0.05, -0.1, -0.1)})
    return rig


def sample(name):
    return lambda data: characters.load(data(name))


RIGS = {
    "keyed": keyed_biped,
    "Rigify": rigify,
    "capture": sample("mocap/cmu_09_01_run.bvh"),
    "skinned": sample("rigs/CesiumMan.glb"),
    "fox": sample("rigs/Fox.glb"),
}


class User:
    """Presses buttons at random. It holds no data of Blender's, since undo and reload replace all of it."""

    def __init__(self, make_rig, seed, folder):
        self.random, self.folder, self.done = random.Random(seed), folder, []
        rig = make_rig()
        baking.waving_biped(name="Donor")
        self.name, self.source = rig.name, rig.animation_data.action.name
        rig.animation_data.action.use_fake_user = True
        self.slot = getattr(rig.animation_data, "action_slot_handle", None)
        self.keys = self.source_keys()
        rig.tether.use_frame_range, rig.tether.frame_start, rig.tether.frame_end = True, 1, FRAMES
        heads = builders.play(rig, [1])[0, :, :3, 3]
        self.size, middle = float(np.ptp(heads, axis=0).max()), heads.mean(0)
        builders.empty("Point", middle + self.offset(0.3))
        grounds.curve(middle + self.size * np.array([(0, 0, 0), (0.1, -0.3, 0), (0.5, -0.8, 0)]))
        builders.empty("Floor", (0, 0, min(heads[:, 2].min(), 0)))
        bpy.ops.mesh.primitive_cube_add(size=self.size / 20, location=middle + self.offset(0.3))
        builders.activate(rig)

    @property
    def rig(self):
        return bpy.data.objects[self.name]

    def offset(self, share):
        return self.size * share * np.array([self.random.uniform(-1, 1) for _ in range(3)])

    def source_keys(self):
        action = bpy.data.actions[self.source]
        slot = next((slot for slot in getattr(action, "slots", ()) if slot.handle == self.slot), None)
        keys = baking.curves(Assignment(action, slot))
        return {channel: points for channel, points in keys.items() if "tether" not in channel[0]}

    def state(self):
        return baking.curves(self.rig), settings.read(self.rig.tether), sorted(bpy.data.objects.keys())

    def arguments(self, name):
        limbs = [limb.end for limb in self.rig.tether.character.limbs]
        choose, found = self.random.choice, {}
        texts = {
            "bone": choose(choose([limbs, limbs, None]) or self.rig.pose.bones.keys()),
            "target": "Cube" if name == "grasp" else choose(["Point", "Point", "Cube", "Path"]),
            "curve": "Path",
            "source": "Donor",
            "first": self.source,
            "second": choose(bpy.data.actions.keys()),
            "filepath": str(self.folder / "setup.json"),
        }
        for prop in getattr(bpy.ops.tether, name).get_rna_type().properties:
            if prop.identifier in texts:
                found[prop.identifier] = texts[prop.identifier]
            elif prop.identifier == "translation":
                found[prop.identifier] = self.offset(0.1)
            elif prop.type == "ENUM":
                found[prop.identifier] = choose(prop.enum_items.keys())
            elif prop.type == "BOOLEAN":
                found[prop.identifier] = self.random.random() < 0.5
        return found

    def press(self, name):
        """Runs an operator. A refusal must be a message, and change nothing."""
        operator, arguments, before = getattr(bpy.ops.tether, name), self.arguments(name), self.state()
        self.done.append((name, arguments))
        if not operator.poll():
            return
        bpy.ops.ed.undo_push(message="Before")
        try:
            finished = operator("EXEC_DEFAULT", True, **arguments) == {"FINISHED"}
        except RuntimeError as error:
            if "Traceback" in str(error):
                raise
            finished = False
        if name in KEY_THE_SOURCE:
            self.keys = self.source_keys()
        assert self.source_keys() == self.keys
        if not finished:
            assert self.state()[0] == before[0]
        elif name in JOBS:
            self.check_goals(range(1, FRAMES + 1, 5) if name == "bake" else None)
        if finished and "UNDO" in operator.bl_options and self.random.random() < 0.3:
            self.undo_and_redo(before)

    def undo_and_redo(self, before):
        self.done.append("undo and redo")
        after = self.state()
        bpy.ops.ed.undo()
        assert self.state() == before
        bpy.ops.ed.redo()
        assert self.state() == after

    def check_goals(self, frames):
        """Measures each plain goal that is shown as met."""
        for frame in frames or [None]:
            if frame:
                bpy.context.scene.frame_set(frame)
            for goal in self.rig.tether.goals:
                plain = goal.kind == "POSITION" and goal.influence == 1 and not goal.use_frame_range
                if plain and goal.measured and not goal.missed and goal.head_tail == 0 and goal.target.type != "CURVE":
                    gap = builders.head(self.rig, goal.bone) - goal.target.matrix_world.translation
                    assert np.linalg.norm(gap) < 1e-3 * self.size, settings.read(goal)

    def change_a_setting(self):
        rig, objects = self.rig, bpy.data.objects
        owner, name, values = self.random.choice(
            [
                (rig.tether, "loop", (True, False)),
                (rig.tether, "use_few_keys", (True, False)),
                (rig.tether.travel, "path", (objects["Path"], None)),
                (rig.tether.travel, "stride", (0.8, 1.0, 1.2)),
                (rig.tether.ground, "floor", (objects["Floor"], None)),
                (objects["Point"], "location", [self.offset(0.1) + objects["Point"].location]),
                (bpy.context.scene, "frame_current", range(1, FRAMES)),
            ]
        )
        setattr(owner, name, value := self.random.choice(values))
        self.done.append((name, repr(value)))
        bpy.context.view_layer.update()

    def save_and_reload(self):
        self.done.append("save and reload")
        before = self.state()
        commands.load(commands.save(self.folder / "scene.blend"), self.name)
        assert self.state() == before

    def work(self, steps):
        names = [name for name in dir(bpy.ops.tether) if name not in NEED_A_WINDOW]
        try:
            if self.random.random() < 0.7:
                self.press("set_up_character")
            for name in self.random.sample(names, steps):
                self.press(name)
                self.random.choices(
                    [lambda: self.press(self.random.choice(JOBS)), self.change_a_setting, self.save_and_reload, list],
                    weights=(3, 2, 1, 6),
                )[0]()
        except (AssertionError, RuntimeError) as error:
            error.add_note("\n".join(map(str, self.done)))
            raise
        finally:
            if bpy.ops.tether.live.poll():
                bpy.ops.tether.live(enable=False)


@pytest.mark.parametrize(
    ("kind", "seed", "steps"), [("keyed", 1, 40), ("skinned", 1, 15), ("fox", 2, 15), ("Rigify", 4, 6)]
)
def test_no_sequence_of_operators_does_harm(kind, seed, steps, data, tmp_path):
    user = User(lambda: RIGS[kind](data), seed, tmp_path)
    user.work(steps)
    assert len(user.done) > steps
