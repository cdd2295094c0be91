"""The two long examples of Liu's thesis: a walk, run and kick (section 4.4), and a give-and-go (section 5.5).

Both are staged in Blender on the humanoid of `physics_scenes`. The add-on must be registered.
"""

from itertools import groupby

import bpy
import numpy as np

import ikcore
from ikcore.arrays import affine

from . import physics_scenes as scenes
from . import physics_stage as stage

# A frame; how far the hips are ahead and down; and how far the left foot, then the right, is ahead and up.
APPROACH = [
    (0, 0.0, 0.02, 0.0, 0, 0.0, 0),
    (8, 0.04, 0.03, 0.0, 0, 0.0, 0),
    (14, 0.12, 0.03, 0.0, 0, 0.22, 0.08),
    (20, 0.26, 0.06, 0.0, 0, 0.5, 0),
    (23, 0.36, 0.09, 0.0, 0, 0.5, 0),
    (28, 0.55, 0.04, 0.5, 0.1, 0.5, 0),
]
RUN_AND_KICK = [
    (33, 0.78, 0.07, 1.05, 0, 0.5, 0),
    (35, 0.88, 0.1, 1.05, 0, 0.5, 0),
    (39, 1.12, 0.1, 1.05, 0, 1.05, 0.16),
    (42, 1.37, 0.08, 1.05, 0, 1.55, 0.16),
    (45, 1.66, 0.08, 1.25, 0.22, 1.88, 0),
    (48, 1.95, 0.11, 1.8, 0.25, 1.88, 0),
    (50, 2.16, 0.06, 2.3, 0.2, 1.88, 0),
    (54, 2.6, 0.08, 2.88, 0, 2.15, 0.32),
    (59, 2.86, 0.08, 2.88, 0, 2.92, 0.1),
    (65, 2.93, 0.04, 2.88, 0, 3.5, 0.45),
    (77, 2.94, 0.03, 2.88, 0, 2.92, 0),
    (86, 2.93, 0.02, 2.88, 0, 2.92, 0),
]
PIECES = {"walk": (1, 29), "run": (29, 49), "kick": (49, 87)}
KICK, KICK_VELOCITY = 60, (0, -6.5, 2.0)

HOLDING, PASSING = {"upper_arm": -15, "forearm": -100}, {"upper_arm": -55, "forearm": -55}
REACHING, SHOOTING = {"upper_arm": -45, "forearm": -50}, {"upper_arm": -130, "forearm": -45}
BASKET = (0, -4.0, 3.05)
PASS, RETURN, SHOT = (15, 14), (45, 14), (79, 24)  # the frame of each throw, and its flight


def blocked(name, steps, arms=None):
    """A rig with a key pose for each row of `steps`, and a pin for each footprint.

    `arms` has arguments of `scenes.posed` by frame. On other frames the arms swing against the legs.
    """
    skeleton, table = scenes.humanoid(), np.array(steps)
    frames, poses, goals, pins = table[:, 0].astype(int), [], [], []
    for frame, ahead, down, left, _, right, _ in steps:
        swing = {"upper_arm_L": 55 * (left - right), "upper_arm_R": 55 * (right - left), "forearm": -35}
        lean = {"hips": (0, -ahead, -down), "spine": 60 * down}
        poses.append(scenes.posed(skeleton, **scenes.STANDING | lean | (arms or {}).get(frame, swing)))
    for foot, (ahead, up) in zip(scenes.FEET, (table[:, 3:5].T, table[:, 5:7].T), strict=True):
        places = affine(translation=np.column_stack([0 * up, -ahead, up])) @ skeleton.rest[skeleton.index(foot)]
        goals += [ikcore.PoseGoal(foot, places, influence=up == 0, chain_length=3)]
        goals += [ikcore.PositionGoal(foot, places, influence=up > 0, chain_length=2)]
        for (_, lifted), run in groupby(range(len(steps)), list(zip(ahead, up, strict=True)).__getitem__):
            rows, keys = np.arange(frames[-1] + 1), list(run)
            standing = (frames[keys[0]] <= rows) & (rows <= frames[keys[-1]])
            pins += [] if lifted else [ikcore.PoseGoal(foot, places[keys[0]], pin=True, influence=standing)]
    pose = ikcore.solve(ikcore.Problem(skeleton, goals, scenes.planted(skeleton, (), poses))).pose
    rig = stage.armature(ikcore.Problem(skeleton, pins, floating=scenes.HIPS), name)
    stage.key_poses(rig, skeleton.names, frames, pose.location, pose.rotation)
    rig.tether.masses.source = "BONES"
    return rig


def footballer():
    """The rig that stands, walks, runs, kicks and stands again."""
    rig = blocked("Player", APPROACH + RUN_AND_KICK)
    stage.demand(rig, "VELOCITY", frame=KICK, bone="foot.R", head_tail=0.6, velocity=KICK_VELOCITY)
    return rig


def walk_run_kick(rig):
    """Optimises the keys piece by piece, as the thesis does. Yields each piece's name once it is done."""
    bpy.context.view_layer.objects.active = rig
    for name, (first, last) in PIECES.items():
        bpy.ops.tether.optimize_keys(frame_start=first, frame_end=last)
        yield name


def players():
    """The rig that passes and goes, the one that gives the ball back, and the ball."""
    still = APPROACH[0][1:]
    going = [(22 + frame, *rest) for frame, *rest in APPROACH[1:]] + [(56, 0.52, 0.04, 0.52, 0, 0.5, 0)]
    planted = [(frame, 0.54, down, 0.52, 0, 0.5, 0) for frame, down in ((68, 0.14), (78, 0.02), (92, 0.03))]
    arms = {0: HOLDING, 14: PASSING, 56: REACHING, 68: HOLDING, 78: SHOOTING}
    passer = blocked("Passer", [(0, *still), (14, *still), *going, *planted], arms)
    arms = {0: HOLDING, 28: REACHING, 36: HOLDING, 44: PASSING}
    wing = blocked("Wing", [(frame, *still) for frame in (0, 28, 36, 44, 60)], arms)
    spot = stage.link("Spot", location=(-1.5, -3, 0))
    spot.rotation_euler.z = np.radians(150)
    for obj in (wing, *(goal.target for goal in wing.tether.goals)):
        obj.parent = spot
    return passer, wing, stage.link("Ball")


def give_and_go(passer, wing, ball):
    """Optimises the pass, the return and the shot in turn. Yields each one's rig once it is done."""
    hand = {"bone": "hand.R", "head_tail": 1, "prop": ball, "mass": 0.6}
    aims = {"target": wing, "subtarget": "hand.R"}, {"target": passer, "subtarget": "hand.R"}
    basket, caught = {"target": stage.link("Basket", location=BASKET)}, None
    for rig, (frame, flight), aim, (first, last) in zip(
        (passer, wing, passer), (PASS, RETURN, SHOT), (*aims, basket), ((1, 33), (1, 61), (33, 93)), strict=True
    ):
        if caught:
            stage.demand(rig, "CATCH", frame=caught, **hand)
        stage.demand(rig, "THROW", frame=frame, flight=flight, **aim, **hand)
        bpy.ops.tether.optimize_motion(frame_start=first, frame_end=last)
        caught = frame + flight
        yield rig
