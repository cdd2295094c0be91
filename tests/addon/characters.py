"""Loads characters, and puts them through a squat and a far reach. Use it as `import characters`."""

import addon_utils
import bpy
import builders
import numpy as np


def load(path):
    """The active armature of a capture, a model or a `.blend`, imported with Blender's default options."""
    importers = {".bvh": "import_anim.bvh", ".glb": "import_scene.gltf", ".fbx": "import_scene.fbx"}
    group, name = importers.get(path.suffix, "wm.open_mainfile").split(".")
    getattr(getattr(bpy.ops, group), name)(filepath=str(path))
    rig = max((obj for obj in bpy.data.objects if obj.type == "ARMATURE"), key=lambda obj: len(obj.data.bones))
    return builders.activate(rig)


def metarig(kind):
    """One of Rigify's metarigs, such as "human" or "wolf"."""
    addon_utils.enable("rigify", default_set=True)
    getattr(bpy.ops.object, f"armature_{kind}_metarig_add")()
    return bpy.context.active_object


def unit(vector):
    return vector / np.linalg.norm(vector)


def heads(rig, *bones):
    return np.array([builders.head(rig, bone) for bone in bones])


def axes(rig):
    """The way that a set-up character faces now, its left and the world's up."""
    left, right = heads(rig, *(limb.upper for limb in rig.tether.character.limbs[:2]))
    up = np.array([0.0, 0.0, 1.0])
    forward = unit(np.cross(left - right, up))
    return forward, np.cross(up, forward), up


def bulge(rig, limb):
    """How far a knee or elbow stands off the line from the top of its limb to the end, (3,)."""
    top, middle, end = heads(rig, limb.upper, limb.lower, limb.end)
    return middle - top - unit(end - top) * ((middle - top) @ unit(end - top))


def squat(rig):
    """Solves with the feet pinned and the pelvis lowered by three tenths of a leg. Returns the goal."""
    character = rig.tether.character
    hip, foot = heads(rig, character.limbs[0].upper, character.limbs[0].end)
    place = builders.head(rig, character.pelvis) - (0, 0, 0.3 * np.linalg.norm(hip - foot))
    return _solve(rig, character.pelvis, place)


def reach(rig, ahead=0.55, aside=0.1, above=0.4):
    """Solves with the feet pinned and the left hand sent further than its arm alone could go. Returns the goal.

    The place is given in heights, from between the feet. An animal sends its head there, from its forefeet.
    """
    character = rig.tether.character
    arms = [limb.end for limb in character.limbs if limb.kind == "ARM"]
    feet = heads(rig, *(limb.end for limb in character.legs[-2:])).mean(0)
    place = feet + character.scene_height() * (np.array([ahead, aside, above]) @ axes(rig))
    return _solve(rig, arms[0] if arms else character.head, place)


def misses(rig):
    """Each goal's distance from its target, in millimetres on a figure of 1.8 m."""
    scale = 1800 / rig.tether.character.scene_height()
    goals = rig.tether.goals
    return [scale * np.linalg.norm(builders.head(rig, g.bone) - g.target.matrix_world.translation[:]) for g in goals]


def _solve(rig, bone, place):
    bpy.ops.tether.pin_feet()
    goal = builders.add_goal(rig, bone, builders.empty("Target", place))
    bpy.ops.tether.solve()
    return goal


def skin(rig):
    """The world positions (V, 3) of the vertices of the meshes that a rig deforms, as Blender evaluates them."""
    graph = bpy.context.evaluated_depsgraph_get()
    meshes = [obj.evaluated_get(graph) for obj in bpy.data.objects if obj.type == "MESH" and obj.find_armature() == rig]
    return np.array([obj.matrix_world @ vertex.co for obj in meshes for vertex in obj.data.vertices])
