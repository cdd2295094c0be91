"""Every capture onto every biped, judged by Check. It runs the jobs of `tether retarget`, with a Floor."""

import argparse
import os
import sys
from pathlib import Path

import bpy
import numpy as np

import ikcore
import tether_ik
from tether_ik.cli.retargeting import read_clips, retarget_onto
from tether_ik.cli.task import Options
from tether_ik.jobs.set_up import present_stance
from tether_ik.scene.io import files

from . import pages

RAISED = 0.1  # of the height: a source whose feet are this far over their usual level has climbed onto something


def has_climbed(clip, finding: dict) -> bool:
    """Whether the source is off the ground too, on the frames of a finding. It has no Floor for Check to tell."""
    source = clip.character
    lowest = source.world[:, [source.skeleton.index(leg.toe or leg.sole) for leg in source.hind_legs], 2, 3].min(1)
    rows = (clip.frames >= finding["frame_start"]) & (clip.frames <= finding["frame_end"])
    return bool(lowest[rows].max() > np.quantile(lowest, 0.25) + RAISED * source.height)


def new_findings(clip, rig) -> list[str]:
    """What Check finds in a retarget, for which the source has no finding of that kind on those frames."""
    findings = retarget_onto(bpy.context, rig, clip, Options("retarget", floor=0.0))["findings"]
    new = [each for each in findings if each["change"] == "NEW"]
    return [
        f"{each['label']} at {each['frame']}" for each in new if each["kind"] != "HOVER" or not has_climbed(clip, each)
    ]


def main() -> None:
    """Runs the sweep, and writes its outcome into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("TETHER_DATA", ".")))
    parser.add_argument("--folders", nargs="+", default=["mocap", "wild", "hard"], help="of captures, inside the data")
    arguments = parser.parse_args()
    tether_ik.register()
    ikcore.wait_for_kernels()
    paths = [path for folder in arguments.folders for path in sorted((arguments.data / folder).iterdir())]
    clips = [clip for path in paths for clip in read_clips(bpy.context, [path], Options("retarget"), [])]
    rows, bipeds = [], 0
    for path in sorted(path for path in (arguments.data / "rigs").iterdir() if path.suffix in files.CHARACTERS):
        rig = files.CHARACTERS[path.suffix](path).character(bpy.context)
        if present_stance(rig).body.kind == "BIPED":
            bipeds += 1
            for clip in clips:
                new = new_findings(clip, rig)
                print("sweep", clip.name, path.stem, new, file=sys.stderr, flush=True)
                rows += [[f"`{clip.name}`", f"`{path.stem}`", ", ".join(new)]] * bool(new)
    outcome = (
        f"The {len(clips)} clips in {', '.join(f'`{name}`' for name in arguments.folders)} have "
        f"{sum(len(clip.frames) for clip in clips):,} frames. Of their {bipeds * len(clips)} retargets onto {bipeds} "
        f"bipeds, {bipeds * len(clips) - len(rows)} have no finding that the source lacks."
    )
    table = [pages.table(["Clip", "Character", "New findings, with their frames"], sorted(rows))] * bool(rows)
    pages.publish("retargeting.md", "benchmarks.retargeting_sweep", outcome, *table)
    os._exit(0)  # the bpy module can hang in interpreter shutdown


if __name__ == "__main__":
    main()
