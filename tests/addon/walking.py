"""A biped that walks with its feet exactly planted, and the ways to spoil that. Use it as `import walking`."""

import baking
import bpy
import builders
import numpy as np

PERIOD, STANCE, STRIDE = 24, 14, 0.7
FRAMES = np.arange(1, 74)


def ankle(phase, rise):
    """Forward and upward travel (F, 2) of a foot that stands for `STANCE` frames from each whole phase."""
    lap, share = np.divmod(phase, PERIOD)
    swing = ((share - STANCE) / (PERIOD - STANCE)).clip(0)
    done = lap + swing**2 * (3 - 2 * swing)
    return np.column_stack([STRIDE * done, rise * done + 0.1 * np.sin(np.pi * swing) ** 2])


def walker(travel=1.08, rise=0.0, frames=FRAMES):
    """The rig, set up. Its hips go `travel` times as far as its feet mean to, up stairs of `rise` a stride."""
    rig, time = builders.biped(), frames - 1
    hips, laps = rig.pose.bones["hips"], (time - STANCE / 2) / PERIOD

    def key_hips(share):  # the hips' Y points up and their Z forwards
        places = np.column_stack([0 * laps, rise * laps - 0.12, share * STRIDE * laps])
        builders.key(hips, "location", dict(zip(frames.tolist(), places, strict=True)))

    key_hips(1)
    for side, lag in (("L", 0), ("R", PERIOD / 2)):
        path = ankle(time - lag, rise) + np.array([STRIDE, rise]) * lag / PERIOD
        rest = rig.data.bones[f"foot.{side}"].matrix_local
        target = builders.moving_empty(side, np.array(rest.translation) + path @ [(0, -1, 0), (0, 0, 1)])
        target.rotation_euler = rest.to_euler()
        builders.add_goal(rig, f"foot.{side}", target, "POSE", chain_length=3)
    baking.bake(1, int(frames[-1]))
    bpy.ops.tether.keep_bake()
    rig.tether.goals.clear()
    for curve in baking.Curves(baking.Assignment.of(rig)):
        keys = baking.Keyframes.read(curve)
        keys[(keys.frames >= 1) & (keys.frames <= frames[-1])].write(curve)
    key_hips(travel)
    bpy.context.scene.frame_set(1)
    bpy.ops.tether.set_up_character()
    return rig


def points(rig, bone, head_tail, frames):
    """Where a point along a bone is (F, 3)."""
    along = (0, head_tail * rig.data.bones[bone].length, 0, 1)
    return builders.play(rig, frames)[:, rig.pose.bones.find(bone), :3] @ along


def slide(rig, step=1):
    """The furthest that a contact gets from where it came down, on the ground that the rig has stored."""
    worst = 0
    for contact in rig.tether.contacts:
        frames = np.arange(contact.frame_start, contact.frame_end + step / 2, step)
        track = points(rig, contact.bone, contact.head_tail, frames) - np.outer(frames, rig.tether.ground.velocity)
        worst = max(worst, np.linalg.norm(track - track[0], axis=1).max())
    return worst


def spans(rig, bone="foot.L", head_tail=0):
    return [(c.frame_start, c.frame_end) for c in rig.tether.contacts if (c.bone, c.head_tail) == (bone, head_tail)]


def acceleration(world):
    """Each frame's largest second difference (F - 2,) of the joints, from `builders.play`."""
    return np.linalg.norm(np.diff(world[..., :3, 3], 2, axis=0), axis=-1).max(1)
