"""Motion that gravity and the feet cannot cause.

The wrench that the body needs is averaged over a short window, which hides noise and the exact frame of a footfall.
The mean of possible wrenches lies in the cone of all the window's supports, so one outside it is impossible. Where
something unseen may bear the body, nothing is judged. Lengths are shares of the figure's height.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from ..anatomy.body import ARM, LEG
from ..arrays import UP, Flags, Floats, affine, apply, cross, norm, runs
from ..figure.masses import Masses
from ..motion.centroidal import PERSON_SECONDS, SIDES, Momenta, SupportCone, propped
from ..motion.contacts import Spot
from ..motion.feet import limb_points, spot_on
from ..motion.gait import STILL, elevations, sample_stride, velocities
from .finding import Fault, Kind, peaks
from .subject import Subject

_WINDOW = 0.12  # seconds, to each side
_FRICTION, _MARGIN = 1.2, 0.07  # generous: the margin about ankle and toe holds the sole, and an error in the masses
_TOUCHING, _LOW = 0.015, 0.06  # a low foot may bear, as on tiptoe
_LEVER = 0.3  # at which a torque counts as a force
_MASS_ERROR = 0.2  # the share by which the masses may be wrong, which matters in a fast spin
_TOLERANCE = 0.55  # in weights
_REST, _GAP, _DIP, _LONGEST_FLIGHT = 0.25, 0.3, 0.6, 3.0  # seconds
_GRIP, _GRIP_SHARE, _GRIP_SECONDS = 0.35, 0.6, 0.4  # a hand this slow, and slower than the body, may hold on
_TRUNK, _HEAD, _LIMBS = 0.435, 0.069, {LEG: (0.142, 0.057), ARM: (0.027, 0.022)}  # de Leva's shares of the mass


class Dynamics(NamedTuple):
    """What a motion of F frames asks of the ground.

    Attributes:
        centre: (F, 3), the centre of mass in world units.
        supports: (F, P, 3), the heels and toes, at the level of their soles.
        touching: (F, P), those of the feet that are on the ground.
        held: (F,), where something else may bear, such as a hand.
        excess: (F,), in weights: the force that is needed beyond what those can give. It is 0 where not judged.
        tipping: (F,), where the motion is impossible for want of balance alone.
        impossible: (F,), where it is beyond the errors of a real capture and its masses, with short gaps closed.
    """

    centre: Floats
    supports: Floats
    touching: Flags
    held: Flags
    excess: Floats
    tipping: Flags
    impossible: Flags


def measure_dynamics(subject: Subject) -> Dynamics | None:
    """The dynamics of a motion, or None if it has no legs, no gravity or too few frames."""
    stride = sample_stride(subject.frame_rate)
    rate, height, count = subject.frame_rate / stride, subject.height, len(subject.world)
    reach = max(round(_WINDOW * rate), 1)
    if not subject.soles or subject.gravity <= 0 or count <= 2 * reach * stride:
        return None
    world, masses = (subject.world, subject.masses) if subject.masses else _rods(subject)
    centre, bearing = masses.centre_of_mass(world), _bearing(subject, surely=False)
    gravity = -UP * subject.gravity * height / PERSON_SECONDS**2
    momenta = Momenta(world[::stride], masses, height, 1 / rate, gravity)
    points, anywhen = subject.sole_tracks[::stride] / height, scipy.ndimage.maximum_filter1d(bearing, stride, 0)
    sampled = np.pad(_excess(momenta, points, anywhen[::stride], reach), ((0, 0), (reach, reach)))
    cone = SupportCone(points, anywhen[::stride], momenta.centre, _FRICTION, _MARGIN / 2)
    unseen = cone.leaning(momenta.centre, anywhen[::stride].max(1), rate).repeat(stride)[:count]
    held = _held(subject, centre, bearing.max(1))
    judged = ~scipy.ndimage.maximum_filter1d(unseen | held, 2 * (reach + 1) * stride + 1)
    frames = np.arange(count)
    soles = subject.sole_tracks - np.outer([sole.clearance for sole in subject.soles], UP)
    tipping, other = (np.interp(frames, frames[::stride], each) * judged for each in sampled)
    excess = np.maximum(tipping, other)
    impossible = scipy.ndimage.grey_closing(np.pad(excess > _TOLERANCE, count), (subject.frames(_GAP),))[count:-count]
    return Dynamics(
        centre, soles, _bearing(subject, surely=True), held, excess, impossible & (other <= _TOLERANCE), impossible
    )


def _excess(momenta: Momenta, points: Floats, bearing: Flags, reach: int) -> Floats:
    """For each window of 2 `reach` + 1 samples, how far (2, n) its mean wrench lies outside its supports' cone.

    The first row is for tipping, and the second for all else.
    """
    shares = np.bartlett(2 * reach + 1)[1:-1] / reach
    wrenches, centre = momenta.wrenches(), momenta.centre[reach:-reach]
    wrenches[:, 3:] += cross(momenta.centre[1:-1], wrenches[:, :3])  # only torques about one point can be averaged
    mean = sliding_window_view(wrenches, len(shares), 0) @ shares
    mean[:, 3:] -= cross(centre, mean[:, :3])
    points = np.moveaxis(sliding_window_view(points, 2 * reach + 1, 0), -1, 1).reshape(len(mean), -1, 3)
    bearing = np.moveaxis(sliding_window_view(bearing, 2 * reach + 1, 0), -1, 1).reshape(len(mean), -1)
    pull, pushing = -mean[:, 2].clip(max=0), np.where(np.arange(6) == 2, mean.clip(0), mean)
    outside = apply(SupportCone(points, bearing, centre, _FRICTION, _MARGIN).about(centre), pushing)
    tipping, slipping = outside[:, :SIDES].max(1) / _LEVER, outside[:, SIDES:-2].max(1) / np.hypot(1, _FRICTION)
    standing, flying = bearing.any(1), np.maximum(norm(mean[:, :3]), norm(mean[:, 3:]) / _LEVER)
    excess = np.array([tipping * standing, np.where(standing, np.maximum(pull, slipping), flying)])
    return (excess - _MASS_ERROR * _internal_forces(momenta, reach)).clip(0)


def _internal_forces(momenta: Momenta, reach: int) -> Floats:
    """For each window, the sum of the forces in weights that move the bones about the centre of mass."""
    moments = apply(momenta.centred[..., :3, :], momenta.masses.moments[:, 3] / momenta.masses.total)
    differences = moments[2 * reach :] - 2 * moments[reach:-reach] + moments[: -2 * reach]
    return norm(differences).sum(1) * momenta.per_difference / reach**2


def _bearing(subject: Subject, surely: bool) -> Flags:
    """Which (F, P) heels and toes belong to a foot that is, or else that may be, on the ground or on some object."""
    tracks, height, rate, low = subject.sole_tracks, subject.height, subject.frame_rate, _TOUCHING if surely else _LOW
    slow, levels = _speeds(subject, tracks) < STILL, tracks[..., 2] / height
    # Keys leave dips under the ground. Filling those fills a run's steps too, but there the feet do not stay in place.
    filled = np.maximum(levels, scipy.ndimage.grey_closing(levels.min(1), (subject.frames(_DIP),))[:, None])
    in_place = _speeds(subject, tracks * (1, 1, 0)) < STILL if surely else True
    down = (elevations(levels, rate) < low) | (elevations(filled, rate) < low) & in_place
    if floor := subject.ground.surface:
        over = floor.under(tracks)[0] - [sole.clearance for sole in subject.soles]
        down = down & slow | (over < low * height)
    down |= scipy.ndimage.grey_opening(slow, (subject.frames(_REST), 1))
    sizes = [len(leg) for leg in subject.legs]
    return np.logical_or.reduceat(down, np.cumsum([0, *sizes[:-1]]), 1).repeat(sizes, 1)


def _held(subject: Subject, centre: Floats, standing: Flags) -> Flags:
    """Where (F,) something other than the feet may bear the body: a hand, a knee, or whatever lets it fly."""
    height, level = subject.height, subject.sole_tracks[..., 2].min(1)
    held = propped(subject.skeleton, subject.body, subject.world, _ground_level(subject, level), height)
    if hands := [Spot(limb.sole) for limb in subject.body.limbs if limb.kind == ARM]:
        speeds, others = (
            scipy.ndimage.uniform_filter1d(_speeds(subject, tracks), subject.frames(_GRIP_SECONDS), 0)
            for tracks in (subject.tracks(hands), np.hstack([centre[:, None], subject.sole_tracks]))
        )
        gripping = (speeds.min(1) < np.minimum(_GRIP, _GRIP_SHARE * others.max(1))) & (others.max(1) > STILL / 2)
        held |= scipy.ndimage.maximum_filter1d(gripping, subject.frames(_REST))
    for first, last in runs(~standing & ~held):
        held[first : last + 1] = last - first > _LONGEST_FLIGHT * subject.frame_rate or last - first + 1 == len(held)
    return held


def _ground_level(subject: Subject, lowest: Floats) -> Floats:
    """The world height (F,) of the ground under the body, given that of its lowest heel or toe."""
    if floor := subject.ground.surface:
        return subject.pelvis[:, 2] - floor.under(subject.pelvis[:, None])[0][:, 0]
    return scipy.ndimage.grey_opening(lowest, (subject.frames(_LONGEST_FLIGHT),))


def _speeds(subject: Subject, tracks: Floats) -> Floats:
    """The speeds (F, n) of n points, in heights a second."""
    speeds = norm(velocities(tracks, subject.frame_rate)) / subject.height
    return np.concatenate([speeds, speeds[-1:]])


def _rods(subject: Subject) -> tuple[Floats, Masses]:
    """Point masses along the trunk and the limbs, as bones (F, n, 4, 4). They need no skin."""
    body, skeleton = subject.body, subject.skeleton
    rods: list[tuple[Floats, Floats, float]] = []
    roots: dict[bool, list[Floats]] = {True: [], False: []}
    for limb in body.limbs:
        end = Spot(limb.end) if limb.end else spot_on(skeleton, (), *next(iter(limb_points(limb).values())))
        joints = subject.tracks([Spot(limb.upper), Spot(limb.lower), end]).swapaxes(0, 1)
        rods += [(*ends, share) for ends, share in zip(pairwise(joints), _LIMBS[limb.kind], strict=True)]
        roots[limb.kind == ARM or limb.front].append(joints[0])
    head = subject.tracks([Spot(body.head or body.pelvis)])[:, 0]
    hips, shoulders = (np.mean(roots[front] or [other], 0) for front, other in ((False, subject.pelvis), (True, head)))
    rods += [(hips, shoulders, _TRUNK), (head, head + (shoulders - hips) / 4, _HEAD)]
    points = np.stack([start + along * (end - start) for start, end, _ in rods for along in (0.2, 0.75)], 1)
    mass = np.repeat([share for *_, share in rods], 2)
    world = affine(np.broadcast_to(np.eye(3), (*points.shape, 3)), points)
    return world, Masses(mass, np.zeros((len(mass), 3)), np.zeros((len(mass), 3, 3)))


def _impossible(subject: Subject) -> Iterator[Fault]:
    if dynamics := measure_dynamics(subject):
        yield from peaks(subject.body.pelvis, dynamics.excess, dynamics.impossible)


IMPOSSIBLE = Kind(
    "IMPOSSIBLE",
    "Impossible",
    "needs a push of {} that neither gravity nor the feet can give",
    "Use Make Physical, or correct the character's Rate or Height.",
    _impossible,
    force=True,
)
