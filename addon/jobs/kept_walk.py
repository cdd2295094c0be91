"""A walk that becomes the source of other jobs: it has its own contacts, and its path and stride are spent."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from ..properties.types import Rig
from ..scene.animation.actions import Assignment, Curves
from ..scene.problem.travel import STRIDE
from .contact_rows import contact_row, store_contacts
from .footprints import clear_footprints, is_planned, plays_loop, walk_contacts


def keep_walk(rig: Rig) -> None:
    """Clears the settings that made the walk that the rig plays, which the next bake would apply a second time."""
    travel, curves = rig.tether.travel, Curves(Assignment.of(rig))
    _adopt_contacts(rig)
    clear_footprints(rig)
    if keyed := curves.playing(STRIDE, 0):
        curves.remove(keyed)
    travel.path, travel.stride = None, 1.0


@contextmanager
def building_on_walk(rig: Rig) -> Iterator[None]:
    """For a job whose source is what the rig plays. The rig takes the contacts of a walk, unless the job fails."""
    rows, velocity = [contact_row(each) for each in rig.tether.contacts], rig.tether.ground.velocity[:]
    loop = rig.tether.loop
    if not is_planned(rig):
        yield
        return
    _adopt_contacts(rig)
    try:
        yield
    except BaseException:
        store_contacts(rig, rows, -math.inf, math.inf)
        rig.tether.ground.velocity, rig.tether.loop = velocity, loop
        raise


def _adopt_contacts(rig: Rig) -> None:
    """The stored contacts and Loop are those of the walk's source, which may be a single cycle on a treadmill."""
    store_contacts(rig, walk_contacts(rig), -math.inf, math.inf)
    rig.tether.ground.property_unset("velocity")
    rig.tether.loop = plays_loop(rig)
