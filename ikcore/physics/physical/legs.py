"""A leg during Make Physical: when its foot bears, and where that foot goes as the body is moved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from ...anatomy.body import Limb
from ...anatomy.surface import Sole
from ...arrays import (
    TINY,
    UP,
    Flags,
    Floats,
    affine,
    apply,
    cross,
    norm,
    runs,
    smoothstep,
    transformed,
    unit,
)
from ...figure import rotations
from ...figure.skeleton import Skeleton
from ...goals import Goal, OrientationGoal, PoseGoal, PositionGoal
from ...motion.feet import limb_points, spot_on
from ...motion.ground import Surface
from ...motion.loops import laps
from ...motion.planting import Footing, eased
from ...solver.problem import Problem
from .flights import Flight

_PUSH_OFF = np.radians(30), 0.16, 0.99  # the heel's lift, the seconds that it takes, and the leg's least extension
_TOUCH_DOWN = np.radians(18), 0.1, 0.975
_HEEL_FIRST, _LEAST_BEND = np.radians((-5, 3))
_STRAIGHT, _FOLDED = 0.995, 0.45  # of the leg's length
_HIGHEST_HOVER = 0.11  # of that length: a stance that is higher over the floor is on something else
_EASE = 0.2  # seconds in which a lifted foot returns to its keyed place under the body
_HELD = 0.25, 0.7, 1.0  # how far a planted foot holds back the thigh, the shin and itself as the body moves


class Leg:
    """One leg over F frames. Lengths are in world units.

    Args:
        skeleton: The bones.
        world: (F, B, 4, 4), the source.
        limb, sole: The leg.
        footing: Its contacts, if it has any.
        floor: The ground, if it is known.
        down: (F,), where it bears even without a contact.
        trusted: (F,), where only a contact puts it on the floor, since the edge of a step would make it jump.
        rate: Frames in a second, at a person's size.
        period: After how many frames the motion repeats, or 0.

    Attributes:
        bearing: (F,), where the foot is on the ground.
        hold: (F,), 1 there, and fading to 0 in the air.
        held: (B,), the share of a move of the body that each bone does not follow while the foot bears.
        keyed, longest, shortest: (F,), the source's distance from the hip to the ankle, and bounds on the new one.
        extension: (F,), the distance that a take-off or a landing should reach.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        world: Floats,
        limb: Limb,
        sole: Sole,
        footing: Footing | None,
        floor: Surface | None,
        down: Flags,
        trusted: Flags,
        rate: float,
        period: int,
    ) -> None:
        self._skeleton, self._limb, self._rate, self._period, self._floor = skeleton, limb, rate, period, floor
        self.hip, self._source = skeleton.index(limb.upper), world[:, skeleton.index(limb.sole)]
        self._toe = world[:, skeleton.index(limb.toe)] if limb.toe and limb.toe != limb.sole else None
        self._ankle = spot_on(skeleton, [limb], *next(iter(limb_points(limb).values())))
        self._outline, self._source_ankle = sole.placed(skeleton, world), self._ankle.track(skeleton, world)
        self._planted = np.tile(np.eye(4), (len(world), 1, 1))  # from the source's foot to the one that does not slide
        if footing and limb.end and footing.spots[0].carrier:
            self._planted = np.asarray(footing.goal().target) @ np.linalg.inv(self._source)
        elif footing:
            self._planted[:, :3, 3] = footing.moved(self._source_ankle) - self._source_ankle
        self._contact = footing.planted.any(1) if footing else np.zeros(len(world), bool)
        self.bearing, self._trusted = down | self._contact, trusted
        self.hold = self._faded(np.ones((len(world), 1)))[:, 0]
        self._is_settled = False
        self.held = np.zeros(len(skeleton))
        for name, share in zip((limb.upper, limb.lower, limb.end), _HELD, strict=True):
            self.held[list(skeleton.carried_by([skeleton.index(name)] if name else []))] = share
        joints = [skeleton.index(name) for name in (limb.upper, limb.lower, limb.end) if name]
        line = np.concatenate([world[..., :3, 3][:, joints], self._source_ankle[:, None]], 1)
        self._length, keyed = norm(np.diff(line, axis=1)).sum(1), norm(line[:, -1] - line[:, 0])
        self.keyed, self._knee = keyed, self._flexion(keyed)
        self.longest, self.shortest = (
            np.maximum(keyed, _STRAIGHT * self._length),
            np.minimum(keyed, _FOLDED * self._length),
        )
        self.extension, self._pitch = np.zeros((2, len(world)))
        self._on_floor = np.zeros(len(world), bool)
        self._presence: Floats = np.ones(len(world))
        if floor:
            rows = laps(len(world), period)
            heights = floor.under(self._corners(self._planted))[0].min(1)[rows]
            for first, last in runs(self.bearing[rows]):
                stance = slice(first, last + 1)
                self._on_floor[rows[stance]] |= heights[stance].min() < _HIGHEST_HOVER * self._length.max()
            self._on_floor = self._on_floor[rows[period : period + len(world)]]
        self._stand(1.0)

    def rise_on_toes(self, flights: Sequence[Flight]) -> None:
        """Lifts the heel before each jump and at its landing, as far as the source does not."""
        heel, ball, _ = self.outline().mean(2).swapaxes(0, 1)
        keyed, period = np.arcsin(unit(heel - ball)[:, 2].clip(-1, 1)), self._period or 2 * len(heel)
        for flight in flights if self._limb.end and not self._limb.on_toes else ():
            for frame, way, (angle, seconds, extension) in (
                (flight.take_off, -1, _PUSH_OFF),
                (flight.landing % period, 1, _TOUCH_DOWN),
            ):
                lift = flight.vigour * angle - (keyed[frame] if way < 0 and flight.vigour else max(keyed[frame], 0))
                if self.bearing[frame] and lift > 0 and (way < 0 or keyed[frame] > _HEEL_FIRST):
                    away = way * (np.arange(len(heel)) - frame) % period
                    left = (1 - away / (seconds * self._rate)).clip(0) * (away < len(heel))
                    self._pitch = np.maximum(self._pitch, lift * left**2 * self.bearing)
                    self.extension[away == 0] = (
                        extension * self._length[frame] * (lift > angle / 2) * (flight.vigour > 0.5)
                    )
        self._stand(1.0)

    def keep_source(self, kept: Flags) -> None:
        """Eases the foot into the source, with its slips and dips, on the `kept` frames (F + 2,) from -1 on."""
        if kept.any():
            shares = (scipy.ndimage.distance_transform_edt(~kept)[1:-1] / (_EASE * self._rate)).clip(max=1)
            self._presence = smoothstep(shares)
            self._stand(1.0)

    def weaken(self, share: float) -> None:
        """Keeps only a share of the heel's lift."""
        self._is_settled = False
        self._stand(share)

    def settle(self) -> None:
        """Keeps the lifted foot where it now is under the body, so that later moves carry the whole leg rigidly.

        A nearly straight knee swings far for a small change, and the rounds would not converge without this.
        """
        self._is_settled, self.hold = True, self.bearing * 1.0

    def outline(self) -> Floats:
        """The sole (F, 3, 2, 3) on the ground, with its heel lifted and its toe bent."""
        outline = transformed(self._grounded, self._outline)
        outline[:, 2] = transformed(self._grounded @ self._toe_bend(self._bend), self._outline[:, 2])
        return outline

    def ankle(self) -> Floats:
        """The ankle (F, 3) of that foot."""
        return transformed(self._grounded, self._source_ankle)

    def goal(self, problem: Problem, body: Floats, hips: Floats) -> Goal:
        """Where the foot goes, by a chain that ends at the hip.

        Args:
            problem: For the chains.
            body: (F, 4, 4), the rigid move of the body from the source.
            hips: (F, 3), where that takes this leg's hip.
        """
        move, limb = self._move(body, hips), self._limb
        goal: Goal = PositionGoal(limb.lower, transformed(move, self._source_ankle), offset=self._ankle.offset)
        if limb.end:
            goal = PoseGoal(limb.sole, move @ self._source)
        chains = (replace(goal, chain_length=length) for length in range(1, len(self._skeleton)))
        return next((each for each in chains if self.hip in problem.chain(each)), goal)

    def knee_levers(self, reach: Floats) -> Floats:
        """How far (F,) the knee moves for each unit by which the keyed distance changes, on its way to `reach`."""
        return 0.5 / np.sin(np.maximum((self._flexion(reach) + self._knee) / 2, np.arccos(_STRAIGHT)))

    def miss(self, world: Floats) -> tuple[Floats, Floats, Floats]:
        """The ankle (F, 3) in a motion, and the shift and the turn (F, 3) by which the bearing foot is off its spot."""
        ankle, foot = self._ankle.track(self._skeleton, world), world[:, self._skeleton.index(self._limb.sole)]
        turn = rotations.matrix_to_vector(rotations.rotation_part(self._grounded @ self._source @ np.linalg.inv(foot)))
        return (
            ankle,
            (self.ankle() - ankle) * self.bearing[:, None],
            turn * self.bearing[:, None] * bool(self._limb.end),
        )

    def toe_goals(self, world: Floats) -> list[Goal]:
        """The goal, if one is needed, that keeps the toe over the ground while the heel is up in the motion `world`."""
        if self._toe is None or not self._bend.any():
            return []
        move = world[:, self._skeleton.index(self._limb.sole)] @ np.linalg.inv(self._source)
        bend = self._toe_bend(self._faded(self._bend[:, None], _EASE / 2)[:, 0])
        return [OrientationGoal(self._limb.toe, move @ bend @ self._toe, chain_length=1)]

    def _stand(self, share: float) -> None:
        """Places the bearing foot, with a share of its heel's lift."""
        self._grounded: Floats = self._heel_lift(share * self._pitch) @ self._planted
        self._bend: Floats = share * self._pitch
        self._meet_floor()
        ankle = self._source_ankle + self._presence[:, None] * (self.ankle() - self._source_ankle)
        vectors = self._presence[:, None] * rotations.matrix_to_vector(self._grounded[:, :3, :3])
        turn = rotations.vector_to_matrix(vectors)
        self._grounded, self._bend = affine(turn, ankle - apply(turn, self._source_ankle)), self._presence * self._bend

    def _meet_floor(self) -> None:
        """Moves the foot up or down as little as puts it on the floor. A toe bends instead."""
        if self._floor is None:
            return
        heights = self._floor.under(self._corners(self._grounded))[0].reshape(-1, 3, 2).min(2)
        rigid = heights[:, : 3 if self._toe is None else 2].min(1)
        lift = (np.maximum(-rigid, 0) - np.maximum(heights.min(1), 0)) * self._on_floor
        if self._trusted.any():
            placed = self._contact | self.bearing & ~self._trusted
            lift = np.where(self._trusted & ~placed, self._faded(lift[:, None], known=placed)[:, 0], lift)
        self._grounded[:, 2, 3] += lift
        if self._toe is not None:
            toe = transformed(self._grounded, self._outline[:, 2].mean(1)) - transformed(
                self._grounded, self._toe[:, :3, 3]
            )
            now, wanted = np.arcsin(
                ((toe[:, 2] - np.outer((0, 1), heights[:, 2] + lift)) / (norm(toe) + TINY)).clip(-1, 1)
            )
            self._bend = np.where(self._on_floor, (wanted - now).clip(0), self._bend)
            self._bend *= self._bend.max() > _LEAST_BEND

    def _move(self, body: Floats, hips: Floats) -> Floats:
        """The foot's rigid move (F, 4, 4). In the air it goes with the body, within reach and over the ground."""
        if not self._is_settled:
            own = np.linalg.inv(body) @ self._grounded
            vectors = self._faded(rotations.matrix_to_vector(own[:, :3, :3]))
            shift = self._faded(transformed(own, self._source_ankle) - self._source_ankle, coasting=True)
            # A nearly straight knee pops if its foot's place is blended, so its angle is blended instead.
            knee = self._faded((self._flexion(norm(self.ankle() - hips)) - self._knee)[:, None])[:, 0] + self._knee
            reach = np.minimum(self._length * np.cos(knee.clip(0, np.pi / 2)), self.longest)
            self._under_body = rotations.vector_to_matrix(vectors), shift, reach
        turn, shift, reach = self._under_body
        turn, ankle = body[:, :3, :3] @ turn, transformed(body, self._source_ankle + shift)
        ankle = hips + unit(ankle - hips) * reach[:, None]
        move = affine(turn, ankle - apply(turn, self._source_ankle))
        share = np.maximum(1 - self._presence, self._trusted)
        allowed = share * self._depths(self._outline.reshape(len(move), -1, 3)).clip(0)
        move[:, 2, 3] += (self._depths(self._corners(move)) - allowed).clip(0)
        return np.where(self.bearing[:, None, None], self._grounded, move)

    def _flexion(self, reach: Floats) -> Floats:
        """Half the knee's angle (F,) at these distances (F,) from hip to ankle, were thigh and shin equally long."""
        return np.arccos((reach / (self._length + TINY)).clip(0, 1))

    def _corners(self, move: Floats) -> Floats:
        """The sole's corners (F, 6, 3) after a rigid move (F, 4, 4) of the source's foot."""
        return transformed(move, self._outline).reshape(len(move), -1, 3)

    def _depths(self, points: Floats) -> Floats:
        """How far (F,) points (F, P, 3) are under the floor, or else under the foot's steps before and after."""
        if self._floor:
            return -self._floor.under(points)[0].min(1)
        rows = laps(len(points), self._period)
        levels, ground = self.outline()[rows, ..., 2].min((1, 2)), np.full(len(rows), -np.inf)
        for first, last in runs(~self.bearing[rows]):
            if first > 0 and last + 1 < len(rows):
                ground[first : last + 1] = levels[[first - 1, last + 1]].min()
        return ground[self._period : self._period + len(points)] - points[..., 2].min(1)

    def _toe_bend(self, angles: Floats) -> Floats:
        """Turns (F, 4, 4) of the source's toe upwards about its joint."""
        if self._toe is None:
            return np.eye(4)
        return _turn(-angles, self._outline, self._toe[:, :3, 3])

    def _heel_lift(self, angles: Floats) -> Floats:
        """Turns (F, 4, 4) of the planted foot about its toe joint, or about the front of a foot that has none."""
        outline = transformed(self._planted, self._outline)
        pivot = outline[:, 2].mean(1) if self._toe is None else transformed(self._planted, self._toe[:, :3, 3])
        return _turn(angles, outline, pivot)

    def _faded(
        self, values: Floats, seconds: float = _EASE, coasting: bool = False, known: Flags | None = None
    ) -> Floats:
        """Values (F, k) where they are `known`, or else where the foot bears, fading to zero away from there.

        If `coasting`, their rate is continuous.
        """
        count, period = len(values), self._period
        rows = laps(count, period)
        known = (self.bearing if known is None else known)[rows]
        if not known.any():
            return 0 * values
        between, weight = eased(values[rows], known, seconds * self._rate)
        if not coasting:
            times = np.arange(len(rows))
            between = np.column_stack([np.interp(times, times[known], each[known]) for each in values[rows].T])
        return (between * weight[:, None])[period : period + count]


def _turn(angles: Floats, outline: Floats, pivot: Floats) -> Floats:
    """Turns (F, 4, 4) about a pivot (F, 3), which raise the heel of a sole (F, 3, 2, 3) for angles (F,) over zero."""
    heel, ball, _ = outline.mean(2).swapaxes(0, 1)
    turn = rotations.vector_to_matrix(angles[:, None] * unit(cross(UP, ball - heel)))
    return affine(turn, pivot - apply(turn, pivot))
