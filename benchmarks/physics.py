"""Times Optimise Keys and Optimise Motion on the humanoid, and measures what they achieve.

python -m benchmarks.physics
"""

import time

import numpy as np

from ikcore.physics import optimize_keys, optimize_motion

from . import physics_measures as measures
from . import physics_scenes as scenes


def timed(function, *arguments, **options):
    """A function's result, and the seconds of processor time that it took."""
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def keys_table():
    """Prints a row for each keyed scene."""
    print("| Scene | Key frames | Extra | Effort, N² m² s | Demand missed by | Pins, mm | Limits, ° | Seconds |")
    print("|---" * 8 + "|")
    for name, build in scenes.KEYED.items():
        scene = build()
        found, seconds = timed(optimize_keys, **vars(scene), keep_timing=0.5, whole_frames=True)
        pose, skeleton = found.pose(np.linspace(found.frames[0], found.frames[-1], 1000)), scene.problem.skeleton
        slip = 1e3 * measures.pin_slip(skeleton.world(pose), scene.problem)
        old, new = (" ".join(f"{frame:g}" for frame in row) for row in (scene.keys.frames, found.frames[~found.extra]))
        print(
            f"| {name} | {old} → {new} | {found.extra.sum()} | {found.before.effort:.0f} → {found.after.effort:.0f} "
            f"| {measures.demand_miss(found, scene):.0e} | {slip:.2f} "
            f"| {measures.limit_excess(pose, skeleton):.2f} | {seconds:.1f} |"
        )


def motion_table():
    """Prints rows for the floaty jump, plain and spinning."""
    print("| Jump | Effort | Off the parabola, mm | Angular momentum: drift / size, kg m²/s | Pins, mm | Seconds |")
    print("|---" * 6 + "|")
    flight = slice(scenes.TAKE_OFF, scenes.TOUCH_DOWN + 1)
    for spin, effort in ((False, 0), (False, 0.5), (False, 1), (True, 0.5)):
        problem, physics = scenes.floaty_jump(spin)
        found, seconds = timed(optimize_motion, problem, physics, effort=effort)
        both = [world[flight] for world in (problem.skeleton.world(problem.source), found.result.world)]
        off = " → ".join(f"{1e3 * measures.parabola_miss(world, physics):.3g}" for world in both)
        drift = " → ".join("{:.2g} / {:.2g}".format(*measures.momentum_drift(world, physics)) for world in both)
        slip = 1e3 * measures.pin_slip(found.result.world, problem)
        print(f"| {'spinning' if spin else 'plain'} | {effort} | {off} | {drift} | {slip:.3f} | {seconds:.1f} |")


def main():
    """Prints both tables."""
    found = optimize_keys(**vars(scenes.one_link()))  # also loads scipy, which is no part of the timings
    print("One link: {:.3f} s before the release, {:.3f} s after\n".format(*np.diff(found.frames) / scenes.FPS))
    keys_table()
    print()
    motion_table()


if __name__ == "__main__":
    main()
