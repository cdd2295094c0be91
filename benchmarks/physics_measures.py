"""Measurements of an optimised motion that use only its poses, and none of the optimiser's own dynamics."""

import numpy as np
import scipy

from ikcore.arrays import norm
from ikcore.figure import rotations


def parabola_miss(world, physics):
    """The centre of mass's largest distance from the best path of free fall, given world matrices (F, B, 4, 4)."""
    seconds = np.arange(len(world)) / physics.frame_rate
    coasting = physics.masses.centre_of_mass(world) - np.outer(seconds**2 / 2, physics.gravity)
    line = np.polynomial.polynomial.polyfit(seconds, coasting, 1)
    return float(norm(coasting - np.polynomial.polynomial.polyval(seconds, line).T).max())


def angular_momenta(world, physics):
    """The angular momentum (F - 1, 3) about the centre of mass, from each frame to the next."""
    masses, centre = physics.masses, physics.masses.centre_of_mass(world)
    products = (world[1:] @ masses.moments @ world[:-1].swapaxes(-1, -2)).sum(1)[:, :3, :3]
    return 2 * rotations.unskew(products - masses.total * centre[1:, :, None] * centre[:-1, None]) * physics.frame_rate


def momentum_drift(world, physics):
    """The angular momentum's largest departure from its mean, and the size of that mean."""
    momenta = angular_momenta(world, physics)
    return float(norm(momenta - momenta.mean(0)).max()), float(norm(momenta.mean(0)))


def flown(place, velocity, gravity, seconds):
    """Where a ball is after some seconds, by numerical integration."""
    flight = scipy.integrate.solve_ivp(
        lambda _, state: np.append(state[3:], gravity), (0, seconds), np.append(place, velocity), rtol=1e-10, atol=1e-10
    )
    return flight.y[:3, -1]


def keyed_velocity(found, scene, demand):
    """The place and velocity of a demand's point in the result of `optimize_keys`, by finite differences."""
    skeleton, step = scene.problem.skeleton, 1e-5
    frame = found.frames[~found.extra][np.abs(scene.keys.frames - demand.frame).argmin()]
    frames = np.clip([frame - step, frame, frame + step], found.frames[0], found.frames[-1])
    world = skeleton.world(found.pose(frames))
    points = scene.physics.masses.centre_of_mass(world)
    if demand.bone:
        points = world[:, skeleton.index(demand.bone), :3] @ np.append(demand.offset, 1)
    return points[1], (points[2] - points[0]) / np.ptp(frames) * scene.physics.frame_rate


def demand_miss(found, scene):
    """How far the scene's velocity is missed, or the target of its throw."""
    (demand,) = scene.demands
    place, velocity = keyed_velocity(found, scene, demand)
    if hasattr(demand, "target"):
        return float(norm(flown(place, velocity, scene.physics.gravity, demand.flight) - demand.target))
    return float(norm(velocity - demand.velocity))


def pin_slip(world, problem):
    """The largest distance of any pin from its target, while it is present, given world matrices (F, B, 4, 4)."""
    heads = world[..., :3, 3]
    gaps = (
        norm(heads[:, problem.skeleton.index(pin.bone)] - pin.target_points) * pin.presence for pin in problem.goals
    )
    return float(max(gap.max() for gap in gaps))


def limit_excess(pose, skeleton):
    """The most, in degrees, by which any angle passes its range."""
    excess = 0.0
    for index, bone in enumerate(skeleton.bones):
        for angle, axis in zip(bone.joint.angles(pose.rotation[:, index]).T, bone.joint.turn, strict=True):
            if axis:
                excess = max(excess, (axis.low - angle).max(), (angle - axis.high).max())
    return float(np.degrees(excess))
