"""Faults of the feet: skate, and soles under or over the ground.

No contact is detected here, so a step that the contact finder misses still counts. The one premise is that a body
which is not in the air has some point at rest. Lengths in the constants are shares of the figure's height.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy

from ..anatomy.body import ARM
from ..arrays import TINY, Flags, Floats, Ints, dot, norm, runs
from ..motion.contacts import Spot
from ..motion.feet import spot_on
from ..motion.gait import STILL, elevations, evident_slip_share, ground_velocity, velocities
from ..motion.terrain import Terrain
from .finding import Fault, Kind, peaks
from .subject import Subject

_GROUNDED = 0.02  # a body whose lowest sole is this near the ground is not in the air
_SCALES = (0.5, 1.2), (1.5, 0.7)  # seconds, and a factor on the tolerance: a longer skate shows at a lower speed
_FRAME, _DRIFT = 1 / 30, 0.15  # seconds over which a velocity is taken: with jitter, and without
_WEIGHT = 0.8  # of an even share, by the lever rule
_SKATE, _SKATE_SHARE = 0.07, 0.09  # heights a second, and a share of the body's speed, that a good capture stays under
_DRAGGED = 0.035  # heights a second: a slip that always follows the travel shows at this lower speed
_MOSTLY = 0.7  # of the time on the ground
_LEAST_SKATE = 0.04
_FOOT = -0.4, 1.4  # a foot's extent, from its ankle at 0 to its ball at 1
_PROP = 0.1  # a hand or knee can bear the body within this height over the lowest sole
_FALLING = 0.3  # heights a second
_OVERHEAD = 0.3  # over the pelvis: a hand that is higher may hold a bar
_SUNK, _HOVER = 0.01, 0.015
_LONGEST_FLIGHT = 1.0  # seconds
_SAME_LEVEL, _SUNK_INFERRED = 0.001, 0.02


def _skate(subject: Subject) -> Iterator[Fault]:
    """The stretches on which what bears the body mostly slips. The amount is the distance skated."""
    if not subject.soles or len(subject.world) < 3:
        return
    slip, leg, grounded, pace = _slip(subject)
    dragged = _wrong_travel(subject) * pace * grounded
    skating = (dragged > _DRAGGED) & (dragged.sum() > _DRAGGED * grounded.sum())
    for seconds, factor in _SCALES:
        slipping, window = grounded & (slip > factor * (_SKATE + _SKATE_SHARE * pace)), subject.frames(seconds)
        share, whole = (scipy.ndimage.uniform_filter1d(flags.astype(float), window) for flags in (slipping, grounded))
        skating |= slipping & scipy.ndimage.maximum_filter1d(share > _MOSTLY * np.maximum(whole, 0.5), window)
    slip = np.maximum(slip, dragged)
    for first, last in runs(scipy.ndimage.maximum_filter1d(skating, subject.frames(_SCALES[0][0]))):
        steps = first + np.flatnonzero(skating[first : last + 1])
        if (distance := float(slip[steps].sum() / subject.frame_rate)) > _LEAST_SKATE:
            worst = int(steps[scipy.ndimage.median_filter(slip[steps], 5).argmax()])
            bone = subject.legs[leg[worst]][0].held
            yield Fault(bone, int(steps[0]), int(steps[-1]) + 1, worst, distance * subject.height)


def _slip(subject: Subject) -> tuple[Floats, Ints, Flags, Floats]:
    """On each step between frames: the slip, its leg, whether the body is on the ground, and the body's speed.

    The slip is the horizontal speed of the slowest point that could bear the body, in heights a second. A foot that
    stays on the ground under its share of the weight must rest too, whatever the other does.
    """
    height, rate = subject.height, subject.frame_rate
    over_ground = _velocity_over_ground(subject)

    def velocity(tracks: Floats, interval: float = _FRAME) -> Floats:
        return over_ground(tracks, interval)[..., :2]

    feet, levels = [subject.tracks(leg) for leg in subject.legs], subject.sole_tracks[..., 2] / height
    heights = _by_foot(subject, elevations(levels, rate))
    heights, lowest = np.maximum(heights[:-1], heights[1:]), levels[1:].min(1)
    speeds = np.stack([_slowest_along(velocity(foot)) for foot in feet], 1)
    drifts, pace = (
        np.stack([_slowest_along(velocity(foot, _DRIFT)) for foot in feet], 1),
        norm(velocity(subject.pelvis)),
    )
    drifts = np.minimum(drifts, speeds) * _bearing(subject, feet, heights, pace)
    props = subject.tracks(_props(subject))
    others = np.concatenate([props, subject.tracks(_tips(subject))], 1) if _tips(subject) else props
    is_low = others[1:, :, 2] / height < lowest[:, None] + _PROP
    slowest = np.minimum(speeds.min(1), np.where(is_low, norm(velocity(others)), np.inf).min(1))
    slip, legs = (
        np.maximum(slowest, drifts.max(1)),
        np.where(drifts.max(1) > slowest, drifts.argmax(1), speeds.argmin(1)),
    )

    # Feet that swing faster than a hand or the pelvis hang from a bar or a seat, if they are raised or that hand is.
    window = subject.frames(_LONGEST_FLIGHT)
    held, swinging = (scipy.ndimage.uniform_filter1d(each, window, 0) for each in (norm(velocity(props, _DRIFT)), slip))
    raised = lowest > np.quantile(lowest, 0.05) + 2 * _GROUNDED
    overhead = (props[1:, :, 2] - subject.pelvis[1:, 2:]) / height > _OVERHEAD
    hangs = ((raised[:, None] | overhead) & (held < _MOSTLY * swinging[:, None])).any(1)
    # The ground is inferred from the lowest foot, which a drop from a height would pass off as a slope.
    falls = (over_ground(subject.sole_tracks, _FRAME)[..., 2] < -_FALLING).all(1)
    return slip, legs, (heights.min(1) < _GROUNDED) & ~hangs & ~falls, pace


def _velocity_over_ground(subject: Subject) -> Callable[[Floats, float], Floats]:
    """A function from tracks (F, ..., 3) and an interval in seconds to velocities over the ground, in heights."""
    height, rate = subject.height, subject.frame_rate
    treadmill = np.asarray(subject.ground.velocity, float)
    if not treadmill.any():
        toes = subject.tracks([leg[-1] for leg in subject.legs])
        treadmill = ground_velocity(toes, subject.pelvis, height=height, frame_rate=rate)

    def velocity(tracks: Floats, interval: float) -> Floats:
        if isinstance(floor := subject.ground.floor, Terrain):  # a platform carries what stands on it
            carried = floor.velocities(tracks.reshape(len(tracks), -1, 3)).cumsum(0)
            tracks = tracks - np.pad(carried, [(1, 0), (0, 0), (0, 0)]).reshape(tracks.shape)
        return (velocities(tracks, rate, interval) - treadmill * rate) / height

    return velocity


def _wrong_travel(subject: Subject) -> float:
    """The share of the body's speed at which planted feet slide, if the root's travel is evidently wrong."""
    velocity = _velocity_over_ground(subject)
    heights = elevations(subject.sole_tracks[..., 2] / subject.height, subject.frame_rate)
    feet, pelvis = velocity(subject.sole_tracks, _FRAME), velocity(subject.pelvis, _FRAME)
    return abs(evident_slip_share(feet, pelvis, np.maximum(heights[:-1], heights[1:])))


def _bearing(subject: Subject, feet: list[Floats], heights: Floats, pace: Floats) -> Flags:
    """Whether (S, L) each foot of a standing body stays down under its share of the weight, for longer than a swing."""
    nearness = 1 / (norm(np.stack([foot.mean(1) - subject.pelvis for foot in feet], 1)[1:, :, :2]) + TINY)
    bears = (pace < STILL)[:, None] & (heights < _GROUNDED / 2) & (nearness > _WEIGHT * nearness.mean(1, keepdims=True))
    lasting: Flags = scipy.ndimage.grey_opening(bears, (subject.frames(_LONGEST_FLIGHT), 1))
    return lasting


def _slowest_along(foot: Floats) -> Floats:
    """The least speed (S,) along a foot, which may pivot anywhere, from its heel's and toe's velocities (S, 2, 2)."""
    heel, turn = foot[:, 0], foot[:, -1] - foot[:, 0]
    place = (-dot(heel, turn) / (dot(turn, turn) + TINY)).clip(*_FOOT)
    return norm(heel + place[:, None] * turn)


def _props(subject: Subject) -> list[Spot]:
    """What bears the body when the feet don't: the pelvis, the knees, the elbows and the hands."""
    limbs = subject.body.limbs
    names = [subject.body.pelvis, *(limb.lower for limb in limbs), *(limb.end for limb in limbs if limb.kind == ARM)]
    return [Spot(name) for name in names if name]


def _tips(subject: Subject) -> list[Spot]:
    return [spot_on(subject.skeleton, (), limb.toe, 1.0) for limb in subject.body.limbs if limb.toe]


def _over_floor(subject: Subject) -> Floats | None:
    """Each sole's height (F, P) over the floor, if there is one."""
    if not subject.soles or not subject.ground.surface:
        return None
    heights: Floats = subject.ground.surface.under(subject.sole_tracks)[0] - [sole.clearance for sole in subject.soles]
    return heights


def _by_foot(subject: Subject, heights: Floats) -> Floats:
    """The lowest (F, L) of each leg's soles (F, P)."""
    return np.minimum.reduceat(heights, np.cumsum([0, *map(len, subject.legs[:-1])]), 1)


def _under_ground(subject: Subject) -> Iterator[Fault]:
    """Soles under the floor. Without one, the level on which all feet stand at both ends of the clip serves."""
    if not subject.soles:
        return
    heights, tolerance = _over_floor(subject), _SUNK * subject.height
    depths = -_by_foot(subject, subject.sole_tracks[..., 2] if heights is None else heights)
    if heights is None:
        if np.ptp(depths[[0, -1]]) > _SAME_LEVEL * subject.height:
            return
        depths, tolerance = depths - depths[0], _SUNK_INFERRED * subject.height
    for leg, depth in zip(subject.legs, depths.T, strict=True):
        for fault in peaks(leg[0].held, depth, depth > tolerance):
            if heights is not None or fault.last - fault.first < subject.frames(_LONGEST_FLIGHT):  # else a lower step
                yield fault


def _hover(subject: Subject) -> Iterator[Fault]:
    """Stretches on which no point of the body touches the floor, though it stands still or for longer than a jump."""
    heights = _over_floor(subject)
    if heights is None or not subject.ground.surface or len(heights) < 2:
        return
    props = _props(subject)
    others = subject.ground.surface.under(subject.tracks(props + _tips(subject)))[0]
    lowest = np.concatenate([heights, others[:, len(props) :]], 1).min(1)
    propped = others[:, : len(props)].min(1) < np.minimum(lowest, _PROP * subject.height)
    for first, last in runs((lowest > _HOVER * subject.height) & ~propped):
        if last + 1 - first >= min(subject.frames(_LONGEST_FLIGHT), len(lowest)):
            row = first + int(np.argsort(lowest[first : last + 1])[(last - first) // 4])
            sole = subject.soles[heights[row].argmin()]
            yield Fault(sole.held, first, last, row, float(heights[row].min()))


SKATE = Kind(
    "SKATE", "Skate", "skates {}", "Find Contacts and Bake, or lengthen the contacts there.", _skate, adds_up=True
)
UNDER_GROUND = Kind(
    "UNDER_GROUND", "Under the ground", "is {} under the ground", "Set a Floor and Bake.", _under_ground
)
HOVER = Kind("HOVER", "Hovering", "hovers {} over the floor", "Find Contacts and Bake, or move the Floor.", _hover)
