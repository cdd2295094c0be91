"""Cleans distorted captures in Blender, and measures the feet on the evaluated pose.

    python -m benchmarks.cleaning [FOLDER]

Each capture is thinned to about 30 frames a second, loses its first frame and is scaled to 1.8 m. Then its root
travels too far or too little, or its legs are 10% shorter, or each angle gets 1 degree of noise. All make feet slide.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import bpy
import numpy as np

import ikcore
import tether_ik
from ikcore.arrays import norm
from tether_ik.jobs.clean import clean
from tether_ik.progress import run
from tether_ik.scene.io.formats import bvh_text
from tether_ik.scene.problem.contacts import limb_points

from . import captures, pages

TRAVELS = {"travel": 1.08, "short": 0.6, "long": 1.5}
DISTORTIONS = (*TRAVELS, "legs", "noise")
PLOTTED, PLOTTED_CAPTURES = ("long", "noise"), 4
LOW = 0.1  # metres


@dataclass(frozen=True)
class Outcome:
    """One cleaning, in metres.

    Attributes:
        slide, drift: The furthest that a contact gets from where it came down, before and after.
        fall: By what share the toes' travel fell, over the steps on which the undistorted toe stands.
        ground_fall: The same, over those of the steps on which that toe is within `LOW` of the lowest toe.
        acceleration: The leg joints' peak acceleration, over the input's.
        moved: The furthest that a joint was moved.
        findings: How many faults Check finds, before and after.
        speeds: (2, F - 1), the left toe's, before and after.
        planted: The first and last frame of each of its contacts.
    """

    slide: float
    drift: float
    fall: float
    ground_fall: float
    acceleration: float
    moved: float
    findings: tuple[int, int]
    speeds: np.ndarray
    planted: list[tuple[int, int]]


def prepared(path: Path, distortion: str = ""):
    """The capture, thinned, scaled and perhaps distorted, as the active armature of an empty scene."""
    capture, bvh = captures.load(path), bvh_text.parse(path.read_bytes())
    body = ikcore.anatomy.find_body(ikcore.anatomy.Shape(capture.skeleton, capture.truth))
    shortened = {name for limb in body.limbs if limb.kind == "LEG" for name in (limb.lower, limb.end)}
    sizes = [np.abs([each.offset for each in bones]).sum() for bones in (capture.skeleton.bones, bvh.joints)]
    stride = round(capture.frame_time / bvh.frame_time)
    random = np.random.default_rng(0)
    for node in bvh.nodes:
        scale = sizes[0] / sizes[1] * (0.9 if distortion == "legs" and node.name in shortened else 1)
        node.offset = tuple(scale * part for part in node.offset)
        for name, values in node.channels.items():
            kept = node.channels[name] = values[1::stride] * (scale if name.endswith("position") else 1)
            if distortion in TRAVELS and not node.depth and name in ("Xposition", "Zposition"):
                kept += (TRAVELS[distortion] - 1) * (kept - kept[0])
            if distortion == "noise" and name.endswith("rotation"):
                kept += random.normal(0, 1, len(kept))
    bpy.ops.wm.read_homefile(use_empty=True)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(bvh_text.dump(replace(bvh, frames=len(capture.truth), frame_time=capture.frame_time)))
        bpy.ops.import_anim.bvh(filepath=str(copy), update_scene_fps=True)
    bpy.context.scene.frame_end = len(capture.truth)
    return bpy.context.active_object


def played(rig) -> dict[tuple[str, float], np.ndarray]:
    """The track (F, 3) of each bone's head (0) and tail (1), as Blender plays the scene."""
    scene, rows = bpy.context.scene, []
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        rows.append([(rig.matrix_world @ point)[:] for bone in rig.pose.bones for point in (bone.head, bone.tail)])
    return dict(zip(product(rig.pose.bones.keys(), (0, 1)), np.swapaxes(rows, 0, 1), strict=True))


@cache
def undistorted(path: Path) -> dict[tuple[str, float], np.ndarray]:
    """`played` for the capture as it is."""
    return played(prepared(path))


def measure(path: Path, distortion: str) -> Outcome:
    """Distorts a capture, and cleans it with the default settings."""
    original = undistorted(path)
    rig, scene = prepared(path, distortion), bpy.context.scene
    before, rate = played(rig), scene.render.fps / scene.render.fps_base
    report = run(clean(bpy.context, rig, 1, scene.frame_end, rate))
    after, legs = played(rig), rig.tether.character.legs

    toes = [limb_points(leg)["Toe"] for leg in legs]
    tracks = np.array([[each[toe] for toe in toes] for each in (original, before, after)])
    speeds = rate * norm(np.diff(tracks, axis=2))
    stands = speeds[0] < (0.5 if "run" in path.stem else 0.15)
    low = stands & (tracks[0, :, 1:, 2] - tracks[0, :, 1:, 2].min(0) < LOW)
    joints = toes + [(name, 0) for leg in legs for name in (leg.upper, leg.lower, leg.end)]
    peaks = [max(norm(np.diff(each[joint], 2, axis=0)).max() for joint in joints) for each in (before, after)]
    contacts = [((c.bone, c.head_tail), c.frame_start, c.frame_end) for c in rig.tether.contacts]
    held = [after[point][first - 1 : last] for point, first, last in contacts]
    return Outcome(
        slide=report.slide_before,
        drift=max(norm(track - track[0]).max() for track in held),
        fall=1 - speeds[2][stands].sum() / speeds[1][stands].sum(),
        ground_fall=1 - speeds[2][low].sum() / speeds[1][low].sum(),
        acceleration=peaks[1] / peaks[0],
        moved=max(norm(after[point] - before[point]).max() for point in after),
        findings=(len(report.findings_before), len(report.findings)),
        speeds=speeds[1:, 0],
        planted=[(first, last) for point, first, last in contacts if point == toes[0]],
    )


def plot(outcomes: dict[tuple[str, str], Outcome], path: Path) -> None:
    """Draws the left toe's speed before and after, with its contacts shaded."""
    from matplotlib.figure import Figure

    outcomes = {names: outcome for names, outcome in outcomes.items() if names[1] in PLOTTED}
    rows = len(outcomes) // len(PLOTTED)
    figure = Figure((11, 1.35 * rows + 0.5), layout="constrained")
    for axes, (names, outcome) in zip(figure.subplots(rows, len(PLOTTED)).flat, outcomes.items(), strict=True):
        for span in outcome.planted:
            axes.axvspan(*span, color="0.9")
        for speed, label, color in zip(outcome.speeds, ("before", "after"), ("tab:orange", "tab:blue"), strict=True):
            axes.plot(1.5 + np.arange(len(speed)), speed, color=color, label=label, linewidth=1)
        axes.set_title(", ".join(names), fontsize=9)
        axes.set_yscale("symlog", linthresh=0.5)
        axes.set_yticks([0, 0.5, 5], ["0", "0.5", "5"])
    figure.axes[0].legend(fontsize=8)
    figure.supxlabel("Frame")
    figure.supylabel("Speed of the left toe (m/s)")
    figure.savefig(path, dpi=85)


def summary(outcomes: dict[tuple[str, str], Outcome]) -> str:
    """The table, with a row for each capture."""
    rows = []
    for name in dict.fromkeys(name for name, _ in outcomes):
        found = [outcomes[name, distortion] for distortion in DISTORTIONS]
        before, after = np.sum([each.findings for each in found], 0)
        rows.append(
            [
                name,
                *(f"{100 * each.ground_fall:.0f} ({100 * each.fall:.0f})" for each in found),
                f"{1000 * max(each.slide for each in found):.0f} → {1000 * max(each.drift for each in found):.2f}",
                f"{max(each.acceleration for each in found):.2f}",
                f"{before} → {after}",
            ]
        )
    return pages.table(
        ["Capture", *(f"{name}, %" for name in DISTORTIONS), "Slide, mm", "Acceleration", "Findings"], rows
    )


def main() -> None:
    """Measures, and writes the table and the plot into the docs."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="of BVH files; by default mocap and hard in TETHER_DATA")
    cases = product(captures.capture_files(parser.parse_args().folder), DISTORTIONS)
    ikcore.wait_for_kernels()
    tether_ik.register()
    outcomes = {(path.stem, distortion): measure(path, distortion) for path, distortion in cases}
    plot(dict(list(outcomes.items())[: PLOTTED_CAPTURES * len(DISTORTIONS)]), pages.DOCS / "images" / "cleaning.png")
    conditions = pages.conditions(f"Blender {bpy.app.version_string}")
    pages.publish("cleaning-motion-capture.md", "benchmarks.cleaning", summary(outcomes), conditions)


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # the bpy module can hang in the interpreter's shutdown
