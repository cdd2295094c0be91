"""All that the operators and panels use of the jobs, the scene and `ikcore`. They reach it through `deferred`."""

from .core import ikcore
from .errors import SceneError
from .jobs import goals, joints, live, physics, setups
from .jobs.bake import back_to_source, bake, default_range, has_bake, keep_bake
from .jobs.contacts import Found, add_contact, find_contacts
from .jobs.dragging import Drag
from .jobs.keying import key_pose
from .jobs.limits import limits_from_animation, mirror_limits
from .jobs.physics_report import PhysicsReport, recalled, running
from .jobs.pins import toggle_pin
from .jobs.recording import Recording, add_path
from .jobs.set_up import Findings, flip_limb, pin_feet, set_up
from .jobs.solve import solve
from .scene.animation.goal_keys import is_animated
from .scene.problem.character import add_named, resized
from .scene.problem.contacts import contact_label
from .scene.problem.curves import check_spline
from .scene.problem.physics import gravity
from .scene.rig.limits import limit_warnings
from .scene.viewport import goal_status
from .scene.viewport.limit_gizmo import LimitGizmo
from .scene.viewport.screen import Grip, Pointer, Screen

__all__ = [
    "Drag",
    "Findings",
    "Found",
    "Grip",
    "LimitGizmo",
    "PhysicsReport",
    "Pointer",
    "Recording",
    "SceneError",
    "Screen",
    "add_contact",
    "add_named",
    "add_path",
    "back_to_source",
    "bake",
    "check_spline",
    "contact_label",
    "default_range",
    "find_contacts",
    "flip_limb",
    "goal_status",
    "goals",
    "gravity",
    "has_bake",
    "ikcore",
    "is_animated",
    "joints",
    "keep_bake",
    "key_pose",
    "limit_warnings",
    "limits_from_animation",
    "live",
    "mirror_limits",
    "physics",
    "pin_feet",
    "recalled",
    "resized",
    "running",
    "set_up",
    "setups",
    "solve",
    "toggle_pin",
]
