from dataclasses import replace

import numpy as np
import pytest

from benchmarks import physics_measures as measures
from benchmarks import physics_scenes as scenes
from ikcore.anatomy import Shape, find_body
from ikcore.motion import Contact, Spot
from ikcore.physics import PhysicsError, make_physical

FLIGHT = slice(scenes.TAKE_OFF, scenes.TOUCH_DOWN + 1)


def jump(spin=False):
    problem, physics = scenes.floaty_jump(spin)
    return replace(problem, goals=[]), physics, find_body(Shape(problem.skeleton, problem.source[:1]))


def pushes(world, physics):
    """The ground's force on each inner frame, in weights."""
    return (np.diff(physics.masses.centre_of_mass(world), 2, axis=0) * physics.frame_rate**2 - physics.gravity) / 9.81


def test_a_floaty_jump_with_no_pins_obeys_the_laws_and_keeps_its_arms():
    problem, physics, body = jump()
    found = make_physical(problem, physics, body)
    world, (flight,) = found.result.world, found.flights
    assert (flight.take_off, flight.landing) == (scenes.TAKE_OFF, scenes.TOUCH_DOWN)
    assert measures.parabola_miss(problem.skeleton.world(problem.source)[FLIGHT], physics) > 0.05
    assert measures.parabola_miss(world[FLIGHT], physics) < 0.002
    assert measures.momentum_drift(world[FLIGHT], physics)[0] < 0.5
    force = pushes(world, physics)
    assert -0.05 < force[:, 2].min() < force[:, 2].max() < 5
    assert (np.linalg.norm(force[:, :2], axis=1) < physics.friction * force[:, 2] + 0.1).all()
    assert found.result.met
    turned = {name.split(".")[0] for name in np.array(problem.skeleton.names)[found.result.turned]}
    assert turned.isdisjoint({"upper_arm", "forearm", "hand"})


def test_a_flight_that_is_far_too_long_is_named_and_left_alone():
    problem, physics, body = jump()
    rows = np.insert(np.arange(problem.frames), 24, [24] * 30)
    contacts = [Contact(Spot(foot, carrier=foot), *frames) for foot in scenes.FEET for frames in ((0, 17), (60, 78))]
    found = make_physical(replace(problem, source=problem.source[rows]), physics, body, contacts=contacts, origin=1)
    assert found.flights[0].natural in range(10, 15)
    assert "from frame 18 to 61 takes 43 frames" in found.warnings[0]
    assert found.result.world[:, 0, 2, 3].max() < problem.skeleton.world(problem.source)[:, 0, 2, 3].max() + 0.05


def test_unusable_input_is_refused():
    problem, physics, body = jump()
    with pytest.raises(PhysicsError, match="floating"):
        make_physical(replace(problem, floating=None), physics, body)
    with pytest.raises(PhysicsError, match="Gravity"):
        make_physical(problem, replace(physics, gravity=(0, 0, 0)), body)
    with pytest.raises(PhysicsError, match="no legs"):
        make_physical(problem, physics, replace(body, limbs=()))
    with pytest.raises(PhysicsError, match="strength"):
        make_physical(problem, physics, body, strength=2)
