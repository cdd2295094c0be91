"""Every capture onto every biped, judged by Check. Blender only reads the files; the rest runs in `ikcore`."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

import ikcore
import tether_ik
from tether_ik.cli.retargeting import read_clips
from tether_ik.cli.task import Options
from tether_ik.jobs.retarget.clips import surface_of
from tether_ik.jobs.set_up import present_stance
from tether_ik.scene.io import files
from tether_ik.scene.rig.armature import read_skeleton

from . import pages

RATE = 30


def characters(folder: Path) -> dict[str, ikcore.Character]:
    """The bipeds of a folder, with the shapes that Set Up Character fits to their skin."""
    found = {}
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in files.CHARACTERS):
        rig = files.CHARACTERS[path.suffix.lower()](path).character(bpy.context)
        skeleton = read_skeleton(rig)
        if (stance := present_stance(rig, skeleton.rest_pose())).body.kind == "BIPED":
            bpy.context.view_layer.objects.active = rig
            bpy.ops.tether.set_up_character()
            pose = replace(skeleton.rest_pose(), placement=np.array([rig.matrix_world]))
            found[path.stem] = ikcore.Character(skeleton, pose, stance=stance, surface=surface_of(rig))
    return found


def findings(character: ikcore.Character, rate: float, loop: bool) -> list[ikcore.Finding]:
    """What Check finds in a character's motion."""
    body, height = character.stance.body, character.height
    return ikcore.check_motion(character.skeleton, character.pose, body, frame_rate=rate, height=height, loop=loop)


def new_findings(source: ikcore.Character, target: ikcore.Character, rate: float) -> list[ikcore.Finding]:
    """The findings of a retarget for which the source has none of that kind on those frames."""
    result = ikcore.retarget_motion(source, target, frame_rate=rate)
    before = findings(source, rate, result.loop)
    return [
        new
        for new in findings(target.replaced(result.pose), rate, result.loop)
        if not any(old.kind == new.kind and old.first <= new.last + 1 and old.last >= new.first - 1 for old in before)
    ]


def main() -> None:
    """Runs the sweep, and writes its outcome into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("TETHER_DATA", ".")))
    parser.add_argument("--folders", nargs="+", default=["mocap", "wild", "hard"], help="of captures, inside the data")
    arguments = parser.parse_args()
    tether_ik.register()
    targets, rows, pairs, frames = characters(arguments.data / "rigs"), [], 0, 0
    for path in (path for folder in arguments.folders for path in sorted((arguments.data / folder).iterdir())):
        for clip in read_clips(bpy.context, [path], Options("retarget"), []):
            stride = max(round(clip.capture_rate / RATE), 1)
            source = clip.character[int(ikcore.motion.has_lone_first_pose(clip.character.pose)) :: stride]
            for name, target in targets.items():
                new = new_findings(source, target, clip.gait_rate / stride)
                pairs, frames = pairs + 1, frames + len(source.pose)
                listed = [f"{each.kind} {1800 * each.amount / target.height:.0f} mm at {each.frame}" for each in new]
                print("sweep", clip.name, name, *listed, file=sys.stderr, flush=True)
                rows += [[f"`{clip.name}`", f"`{name}`", ", ".join(listed)]] * bool(new)
    outcome = (
        f"Of {pairs} retargets of the captures in {', '.join(arguments.folders)} onto {len(targets)} bipeds, "
        f"{frames:,} frames in all at about {RATE} a second, {pairs - len(rows)} have no finding that the source lacks."
    )
    table = [pages.table(["Clip", "Character", "New findings, with their row"], rows)] * bool(rows)
    pages.publish("retargeting.md", "benchmarks.retargeting_sweep", outcome, *table)
    os._exit(0)  # the bpy module can hang in interpreter shutdown


if __name__ == "__main__":
    main()
