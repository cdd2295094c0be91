"""Lists the public surface: `ikcore`'s names, the operators, the stored settings, the flags and the report's fields.

Each line is one promise, such as `ikcore.solve(start)` or `bpy.ops.tether.add_goal(kind=POSE)`.
"""

import argparse
import dataclasses
import inspect
from collections.abc import Iterator
from enum import Enum
from types import ModuleType
from typing import Any

import bpy

import ikcore
from tether_ik.cli.arguments import build_parser
from tether_ik.cli.task import FileOutcome
from tether_ik.jobs.report import GoalReport, Report

RETURNED = {
    *("Result", "Miss", "Cycle", "Footing", "Finding", "BoneMap", "LimbMap", "Retargeted", "Walk", "Unwalkable"),
    *("DemandMiss", "Figures", "OptimizedKeys", "OptimizedMotion", "PhysicalMotion"),
}
"""Classes that users read but do not make."""

MADE_BY_NAME = {"Path", "CentreOfMass"}
"""Classes that users make only through their class methods."""

MEMBERS = {
    "Follower": "follow",
    "Footing": "goal slide",
    "Goal": "measure rows turns effectors target_points target_rotations",
    "Joint": "angles rotation",
    "Masses": "total with_mass centre_of_mass",
    "Movement": "torques centre_of_mass momentum angular_momentum kinetic_energy potential_energy",
    "Path": "points frames by_point nearest",
    "Problem": "frames with_targets",
    "Result": "world misses met iterations stop_reason turned slid warnings measured_on",
    "Skeleton": "index rest size rest_pose world",
    "SoftFollower": "follow",
    "Spot": "track",
    "Walk": "solve",
}
"""The methods and properties that are public. The others serve the solver."""

INTERNAL = {
    "Character": "world",
    "Collision": "creases horizon original rigid sinkage squeeze",
    "GaitClip": "world",
    "Physics": "first_frame format_length",
    "Stance": "pose",
    "Walk": "carriers planted walker",
    "check_motion": "world",
    "frames_to_walk": "world",
    "goal": "swings",
    "make_physical": "join origin",
    "plan_walk": "world",
    "root_track": "world",
}
"""Arguments and fields that serve the add-on or one job, and are no promise."""

UNDO_STEPS = {"store_move", "store_turn"}
"""Operators that exist only for live mode's undo."""


def surface() -> list[str]:
    """Every promise, sorted. The add-on must be registered."""
    roots = {"Object.tether": bpy.types.Object, "PoseBone.tether": bpy.types.PoseBone}
    lines = {*_module(ikcore), *_operators(), *_flags(), *_report()}
    for path, owner in roots.items():
        lines.update(_settings(path, owner.bl_rna.properties["tether"].fixed_type))  # type: ignore[attr-defined]
    return sorted(lines | {f"ikcore.SOLVERS[{name}]" for name in ikcore.SOLVERS})


def _module(module: ModuleType) -> Iterator[str]:
    for name in module.__all__:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        yield path
        if isinstance(value, ModuleType):
            yield from _module(value)
        elif isinstance(value, type):
            yield from _class(path, value)
        elif callable(value):
            yield from _arguments(path, value)


def _class(path: str, cls: type) -> Iterator[str]:
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    makers = [name for name, member in vars(cls).items() if isinstance(member, classmethod) and name[0] != "_"]
    if cls.__name__ in RETURNED:
        makers = []
        yield from (f"{path}.{name}" for name in fields or getattr(cls, "_fields", ()) if _is_public(path, name))
    elif issubclass(cls, Enum):
        yield from (f"{path}.{name}" for name in cls.__members__)
    elif not issubclass(cls, Exception) and cls.__name__ not in MADE_BY_NAME:
        yield from _arguments(path, cls)
    for name in (*makers, *MEMBERS.get(cls.__name__, "").split()):
        if hasattr(cls, name):
            yield f"{path}.{name}"
        if callable(getattr(cls, name, None)):
            yield from _arguments(f"{path}.{name}", getattr(cls, name))


def _arguments(path: str, function: Any) -> Iterator[str]:
    """A keyword is listed by name, and an argument that may come by position with its place too."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, parameter in enumerate(parameters):
        if _is_public(path, parameter.name):
            yield f"{path}({parameter.name})" + f" at {place}" * (parameter.kind is not parameter.KEYWORD_ONLY)


def _is_public(path: str, name: str) -> bool:
    return not name.startswith("_") and name not in INTERNAL.get(path.rpartition(".")[2], "").split()


def _choices(prop: Any) -> list[str]:
    """A menu's choices, with the numbers that a .blend stores for them."""
    return [f"{item.identifier}:{item.value}" for item in prop.enum_items] if prop.type == "ENUM" else []


def _operators() -> Iterator[str]:
    operators: Any = bpy.ops.tether  # type: ignore[attr-defined]
    for name in set(dir(operators)) - UNDO_STEPS:
        path = f"bpy.ops.tether.{name}"
        yield path
        for prop in getattr(operators, name).get_rna_type().properties:
            if prop.is_runtime:
                yield f"{path}({prop.identifier})"
                yield from (f"{path}({prop.identifier}={choice.partition(':')[0]})" for choice in _choices(prop))


def _settings(path: str, rna: Any) -> Iterator[str]:
    for prop in (prop for prop in rna.properties if prop.is_runtime):
        inner = f"{path}.{prop.identifier}"
        size = f"[{prop.array_length}]" if getattr(prop, "is_array", False) else ""
        yield f"{inner} {prop.type}{size}"
        yield from (f"{inner} = {choice}" for choice in _choices(prop))
        if isinstance(getattr(prop, "fixed_type", None), bpy.types.PropertyGroup):
            yield from _settings(inner + "[]" * (prop.type == "COLLECTION"), prop.fixed_type)


def _flags(parser: argparse.ArgumentParser | None = None) -> Iterator[str]:
    parser = parser or build_parser()
    yield parser.prog
    for action in parser._actions:  # argparse has no public way to list them
        yield from (f"{parser.prog} {flag}" for flag in action.option_strings)
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                yield from _flags(command)


def _report() -> Iterator[str]:
    parts = {"files[]": FileOutcome, "files[].armatures[]": Report, "files[].armatures[].goals[]": GoalReport}
    for path, part in parts.items():
        yield from (f"report.{path}.{field.name}" for field in dataclasses.fields(part))
