"""What an optimisation changed, for the script that ran it and for the panel."""

import json
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any, cast

from bpy.types import Action

from ..core import Floats, ikcore
from ..properties.types import Rig
from ..scene.animation.actions import Assignment
from ..scene.rig.sampling import Frames
from .report import GoalReport, Report

running: dict[str, float] = {}
"""The progress of the optimisation that is under way, by its name."""


@dataclass(frozen=True)
class PhysicsReport(Report):
    """A report with physical figures. Each pair is before, then after.

    Attributes:
        effort: The integral of the joints' squared torques, in N² m² s.
        peak_torque: In newton metres.
        free_force: The peak residual force, in body weights: that on the floating bone which no contact explains.
        demands: Each demand's name, and whether it is met.
    """

    effort: tuple[float, float] = (0.0, 0.0)
    peak_torque: tuple[float, float] = (0.0, 0.0)
    free_force: tuple[float, float] = (0.0, 0.0)
    demands: list[tuple[str, bool]] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        found: ikcore.physics.Outcome,
        rig: Rig,
        frames: Frames,
        goals: list[GoalReport],
    ) -> "PhysicsReport":
        """The report of an outcome over some frames."""
        before, after, torque = found.before, found.after, rig.tether.character.metres_per_unit() ** 2
        return cls(
            int(frames[0]),
            int(frames[-1]),
            goals,
            list(found.warnings),
            effort=(before.effort * torque**2, after.effort * torque**2),
            peak_torque=(before.peak_torque * torque, after.peak_torque * torque),
            free_force=(before.free_force, after.free_force),
            demands=[(miss.demand, bool(miss.met)) for miss in found.demands],
        )


def remember(rig: Rig, report: PhysicsReport, paths: list[list[Floats]]) -> None:
    """Stores a report about the active action, with the paths (F, 3) from before and those from after."""
    action = cast(Action, Assignment.of(rig).action)
    settings, rounded = rig.tether.physics, [[path.round(5).tolist() for path in group] for group in paths]
    settings.action, settings.record = action.name, json.dumps({**asdict(report), "paths": rounded})


def recalled(rig: Rig) -> dict[str, Any] | None:
    """The fields of the stored report and its "paths", while the rig plays the action that it is about."""
    settings, data = rig.tether.physics, rig.animation_data
    return _parsed(settings.record) if data and data.action and data.action.name == settings.action else None


@lru_cache(maxsize=8)
def _parsed(record: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(record))
    except (ValueError, TypeError):
        return None
