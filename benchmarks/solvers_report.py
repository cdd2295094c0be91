"""The table and the box plots of the solvers' benchmark."""

import bpy
import numpy as np
from matplotlib.figure import Figure

from ikcore.solver.classic import SOLVERS

from . import pages

BLENDER = "Blender"

Samples = dict[tuple[str, float], np.ndarray]
"""By solver and interval, a row for each solve: the root of the goals' summed squared misses and the other joints'
mean distance from the capture, in metres, and the processor time in seconds."""

_CLOSE = 0.01  # the paper's tolerance, in metres
_SMALLEST = 1e-3  # of the plot, in millimetres


def publish(samples: Samples, captures: int, seconds: float, shares: np.ndarray) -> None:
    """Puts the plot and the table into the page. `shares` is `gradient`'s miss over `transpose`'s, by capture."""
    _plot(samples, seconds).savefig(pages.DOCS / "images" / "solvers.png", dpi=100)
    counts = " / ".join(str(len(samples[BLENDER, interval])) for interval in _axes(samples)[1])
    setting = f"{counts} solves from {captures} captures, with {1e3 * seconds:g} ms of processor time for each.\n"
    setting += (
        f"On the large jumps, `gradient` leaves {shares.min():.2f} to {shares.max():.2f} of `transpose`'s median "
    )
    setting += f"miss, depending on the capture; the middle one has {np.median(shares):.2f}.\n"
    conditions = pages.conditions(f"Blender {bpy.app.version_string}")
    pages.publish("solvers.md", "benchmarks.solvers", _table(samples), setting + conditions)


def _axes(samples: Samples) -> tuple[list[str], list[float]]:
    return list(dict.fromkeys(name for name, _ in samples)), sorted({interval for _, interval in samples})


def _table(samples: Samples) -> str:
    names, intervals = _axes(samples)
    each = " / ".join(f"{interval:g}" for interval in intervals) + " s"
    columns = {
        f"Median miss, mm<br>{each}": lambda rows: np.format_float_positional(
            1e3 * np.median(rows[:, 0]), 2, fractional=False, trim="-"
        ),
        "Within 1 cm, %": lambda rows: f"{100 * (rows[:, 0] < _CLOSE).mean():.0f}",
        "Other joints from the capture, mm": lambda rows: f"{1e3 * np.median(rows[:, 1]):.0f}",
        "Mean time, ms": lambda rows: f"{1e3 * rows[:, 2].mean():.1f}",
    }
    lines = []
    for name in names:
        cells = (" / ".join(cell(samples[name, interval]) for interval in intervals) for cell in columns.values())
        lines.append([f"`{name}`" if name in SOLVERS else name, *cells])
    return pages.table(["Solver", *columns], lines)


def _plot(samples: Samples, seconds: float) -> Figure:
    names, intervals = _axes(samples)
    figure = Figure((11, 4), layout="constrained")
    panels = figure.subplots(1, len(intervals), sharex=True, sharey=True, squeeze=False)[0]
    for panel, interval in zip(panels, intervals, strict=True):
        panel.boxplot(
            [np.maximum(1e3 * samples[name, interval][:, 0], _SMALLEST) for name in names],
            orientation="horizontal",
            whis=(5, 95),
            widths=0.6,
            patch_artist=True,
            boxprops={"facecolor": "#cfe0f3"},
            medianprops={"color": "#c0392b", "linewidth": 2},
            flierprops={"marker": "+", "markersize": 4, "markeredgecolor": "#777777"},
        )
        panel.axvline(1e3 * _CLOSE, color="#777777", linestyle="--", linewidth=1)
        panel.set(xscale="log", title=f"Goals {interval:g} s apart")
        panel.grid(axis="x", alpha=0.3)
    panels[0].set_yticks(range(1, len(names) + 1), names)
    panels[0].invert_yaxis()
    figure.supxlabel(
        f"Miss after at most {1e3 * seconds:g} ms, in mm. Whiskers: 5th to 95th percentile. Dashed: 1 cm.",
        size="medium",
    )
    return figure
