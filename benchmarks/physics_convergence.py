"""Repeats the experiment of section 5.5 of Liu's thesis: how fast each basis converges on the basketball throw.

python -m benchmarks.physics_convergence [PICTURE.png]
"""

import sys
import time
from itertools import islice

import numpy as np

from ikcore import Result
from ikcore.optimize.rows import cost
from ikcore.physics import METHODS
from ikcore.physics.dynamics.setting import Setting
from ikcore.physics.spacetime.collocation import Window
from ikcore.physics.spacetime.expressions import compiled
from ikcore.physics.spacetime.methods import descent
from ikcore.physics.spacetime.window import Spacetime

from . import physics_scenes as scenes

FUNCTIONS = 67
STIFFNESS = 8.0
STEPS = 500
NEAR = (1.0, 0.01)  # shares of the least cost by which a run may exceed it
STARTS = {
    "underhand": scenes.GUESSES["underhand"],
    "overhand": scenes.GUESSES["overhand"],
    "high overhand": [(0, 0, 0), (120, 120, 30), (150, 70, 0), (120, 30, 0), (0, 0, 0)],
    "at rest": [(0, 0, 0)] * 5,
}


def spacetime(guess):
    """The throw from one first guess."""
    problem, physics, expressions = scenes.basketball(guess)
    setting = Setting(problem, physics)
    terms = [compiled(expression, setting, 0, scenes.LAST) for expression in expressions]
    window = Window(0, scenes.LAST, FUNCTIONS - 3, hold_ends=False)
    return Spacetime(setting, Result(problem, problem.source), window, range(3), None, (), terms, [scenes.RELEASE])


def history(problem, method):
    """The processor seconds and the cost (steps + 1, 2) after each step of one descent."""
    seconds, steps, started = [0.0], [problem.start], time.process_time()
    iterates = descent(problem, problem.start, STIFFNESS, method, tolerance=1e-6)
    for unknowns in islice((iterate for iterate in iterates if iterate is not None), STEPS):
        seconds.append(time.process_time() - started)
        steps.append(unknowns)
    return np.column_stack([seconds, [cost(problem.rows(unknowns, False, STIFFNESS)) for unknowns in steps]])


def plot(runs, path):
    """Draws each start's costs against time."""
    import matplotlib as mpl

    mpl.use("Agg")
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, len(runs), figsize=(12, 3.2), sharey=True, layout="constrained")
    for panel, (start, histories) in zip(panels, runs.items(), strict=True):
        least = min(steps[-1, 1] for steps in histories.values())
        for method, steps in histories.items():
            panel.semilogy(steps[:, 0], (steps[:, 1] / least - 1).clip(1e-4), label=method.replace("_", "-").title())
        panel.set(title=start, xlabel="seconds")
    panels[0].set_ylabel("cost above the least, as a share of it")
    panels[-1].legend()
    figure.savefig(path, dpi=80)


def main():
    """Prints when each method comes near the least cost that any finds, and draws the picture if asked."""
    runs = {start: {method: history(spacetime(guess), method) for method in METHODS} for start, guess in STARTS.items()}
    print("| Start | Method | Within 100%: steps, s | Within 1%: steps, s | Last cost |\n" + "|---" * 5 + "|")
    for start, histories in runs.items():
        least = min(steps[-1, 1] for steps in histories.values())
        for method, steps in histories.items():
            firsts = [np.flatnonzero(steps[:, 1] <= least * (1 + share))[:1] for share in NEAR]
            cells = " | ".join(f"{first[0]}, {steps[first[0], 0]:.2f}" if len(first) else "never" for first in firsts)
            print(f"| {start} | {method} | {cells} | {steps[-1, 1]:.4g} |")
    if sys.argv[1:]:
        plot(runs, sys.argv[1])


if __name__ == "__main__":
    main()
