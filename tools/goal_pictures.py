"""Makes the four pictures of docs/goals.md and docs/joints.md from the scenes that the tests solve.

python tools/goal_pictures.py
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests" / "core"))
import paper_figures as scenes  # noqa: E402

BODY, FAINT, FIRST, SECOND, THIRD = "#34404c", "#b9c1c9", "#d9662b", "#2878b5", "#3a9467"
FRONT, SIDE, TOP = np.array([[-1, 0, 0], [0, 0, 1]]), np.eye(3)[1:], np.eye(3)[:2]
OBLIQUE = np.array([[-0.5, 0.866, 0], [-0.13, -0.075, 0.99]])


def draw(axes, result, view, frame=0, colour=BODY):
    """Draws each bone as a stick, seen along a view (2, 3)."""
    for bone, matrix in zip(result.problem.skeleton.bones, result.world[frame], strict=True):
        head, tail = matrix[:3, 3], matrix[:3, 3] + bone.length * matrix[:3, 1]
        if bone.name == "head":
            axes.add_patch(plt.Circle(view @ (head + tail) / 2, 0.095, fill=False, color=colour, linewidth=2))
            continue
        if bone.name.startswith("thigh"):
            line(axes, [result.world[frame, 0, :3, 3], head], view, color=colour, linewidth=2.5)
        line(axes, [head, tail], view, color=colour, linewidth=2.5, marker="o", markersize=3.2, markerfacecolor="white")
    axes.set_aspect("equal")
    axes.axis("off")


def line(axes, points, view, **style):
    """Draws points (N, 3) in a view."""
    axes.plot(*view @ np.array(points).T, **style)


def save(figure, name):
    """Writes a picture into docs/images."""
    figure.savefig(ROOT / "docs" / "images" / f"{name}.png", dpi=100)


def tube():
    """The six goals, with the spine grouped and free, and each spine's angles."""
    figure, columns = plt.subplots(1, 3, figsize=(9, 3.8), layout="constrained", width_ratios=(1, 1, 1.4))
    for axes, grouped, title, style in zip(columns, (True, False), ("Grouped", "Free"), ("-", "o"), strict=False):
        result = scenes.looking_down_a_tube(grouped)
        line(axes, [scenes.TUBE_BOTTOM, scenes.TUBE_TOP], OBLIQUE, color=FAINT, linewidth=17, solid_capstyle="butt")
        draw(axes, result, OBLIQUE)
        eyes = (result.world[0, result.problem.skeleton.index("head")] @ (*scenes.EYES, 1))[:3]
        line(axes, [eyes, scenes.TUBE_BOTTOM], OBLIQUE, color=FIRST, linestyle="--")
        axes.set_title(f"{title} spine")
        names = ("forwards", "twist", "sideways")
        for angles, name, colour in zip(scenes.spine_angles(result).T, names, (FIRST, SECOND, THIRD), strict=True):
            columns[2].plot(range(1, 18), angles, style, color=colour, markersize=4, label=name if grouped else None)
    columns[2].set(xlabel="Joint, from the hips up", ylabel="Degrees", title="Grouped (lines) and free (dots)")
    columns[2].set_xticks(range(1, 18, 4))
    columns[2].legend(frameon=False)
    save(figure, "tube")


def reach():
    """The arm alone, a loose torso and a rigid one, from the front and from the side."""
    figure, rows = plt.subplots(2, 3, figsize=(9, 5), layout="constrained", sharex="row", sharey="row")
    cases = {"Arm alone": {"chain_length": 3}, "Loose torso": {}, "Rigid torso": {"rigidity": 0.8}}
    for column, (title, settings) in zip(rows.T, cases.items(), strict=True):
        result = scenes.reaching(**settings)
        for axes, view in zip(column, (FRONT, SIDE), strict=True):
            draw(axes, result, view)
            line(axes, [scenes.SHELF], view, color=FIRST, marker="s", markersize=9)
            axes.set_ylim(0.65, 1.85)
        forwards, twist, sideways = np.abs(scenes.spine_angles(result)).sum(0)
        turns = f"bend {forwards:.0f}°, twist {twist:.0f}°, side {sideways:.0f}°"
        column[0].set_title(f"{title}\n" + (turns if result.met else f"misses by {result.misses[0].distance[0]:.2f} m"))
    save(figure, "reach")


def elbow():
    """The drag's first, middle and last frames, from the front and from above."""
    figure, columns = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
    result = scenes.dragging_an_elbow()
    pin, drag = result.problem.goals
    for axes, view, title in zip(columns, (FRONT, TOP), ("From the front", "From above"), strict=True):
        for frame, colour in ((0, FAINT), (8, "#7d8893"), (-1, BODY)):
            draw(axes, result, view, frame, colour)
        line(axes, drag.target_points, view, color=SECOND, linestyle="--", label="the elbow's target")
        line(axes, pin.target_points, view, color=FIRST, marker="s", linestyle="", markersize=9, label="pinned wrist")
        axes.set_title(title)
    columns[0].set_ylim(0.9, 1.85)
    figure.legend(*columns[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    save(figure, "elbow")


def balance():
    """One foot lifted, without and with a support goal."""
    figure, columns = plt.subplots(1, 2, figsize=(7, 3.8), layout="constrained", sharex=True, sharey=True)
    for axes, balanced, title in zip(columns, (False, True), ("Without Balance", "With Balance"), strict=True):
        result, masses = scenes.on_one_foot(balanced)
        draw(axes, result, FRONT)
        centre = masses.centre_of_mass(result.world)[0]
        line(axes, [centre, centre * (1, 1, 0)], FRONT, color=FIRST, linestyle="--", marker="o", markevery=[0])
        line(axes, [(-0.9, 0, 0), (0.6, 0, 0)], FRONT, color=FAINT)
        axes.set_title(title)
    save(figure, "balance")


if __name__ == "__main__":
    for make in (tube, reach, elbow, balance):
        make()
