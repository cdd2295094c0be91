"""The solver's constants. Angles are in radians, and lengths are shares of the figure's size.

The levers that weigh angles against lengths are in `figure/scales.py`. `docs/notation.md` has the equations.
"""

TOLERANCE = 1e-5
"""The default bound on each row of the residual, within which a solver stops."""
LONGEST_TURN = 0.6
"""The most that one step turns a joint. Beyond it the linearisation is poor."""
NEAR_LIMIT = 0.15
"""Limit rows are left out of a step while all of them are further than this from binding."""
SEED = 0
"""Of all random starts, so that the same input gives the same result."""


class Lm:
    """Levenberg-Marquardt. A row's compliance is `damping * min(cost, COST_CAP) + MIN_COMPLIANCE`."""

    ITERATIONS = 40
    DAMPING = 0.3
    DAMPING_UP, DAMPING_DOWN = 8.0, 0.5  # after a rejected and an accepted step
    COST_CAP = 0.1  # without it, a distant goal would be damped too much to be approached
    MIN_COMPLIANCE = 1e-10  # keeps linearly dependent rows solvable
    LIMIT_COMPLIANCE = 1e-3  # of a limit's row, relative to a goal's
    PROGRESS, PATIENCE = 0.9, 2  # it stops when more steps than this in a row each leave that share of the cost


class NullSpace:
    """The descent of the posture cost in the null space of the goals."""

    ITERATIONS = 8  # of Levenberg-Marquardt, to restore the goals after each step
    BACKTRACK = 0.35  # the factor on the step length after a rejected step
    MIN_STEP = 1e-3


class Sqp:
    """Sequential quadratic programming on one priority level."""

    ITERATIONS = 100
    APPROXIMATE_HESSIANS = 8  # most frames have converged by then; for the others the exact Hessian pays
    PATIENCE = 7  # steps in a row that may gain less than the tolerance
    FIRST_PROXIMAL, LAST_PROXIMAL = 0.05, 2e-5  # the weight on the distance from the start, per unit of miss
    MISSED_MULTIPLIER = 30.0  # the estimate for a higher level that is missed too, per unit of miss
    PENALTY = 1e4  # of the augmented Lagrangian that holds the equalities of higher levels
    ACTIVE_STIFFNESS = 30.0  # added to the Hessian along active inequalities, which makes it convex there
    ACTIVE_GAP = 1e-7  # an inequality this near to its bound is active
    SLIDE_RADIUS = 10  # a slide is linear, so its trust radius is this many times a turn's
    NEAR = 0.01  # Levenberg-Marquardt's result is the start if it came this near


class Restarts:
    """Random restarts of a cold solve. Their number doubles from round to round."""

    FIRST = 8
    BUDGET = 1000  # restarts in one round times parameters: many for a robot arm, a few for a whole figure


class Proximal:
    """Steps in which weighted goals and poles pull with a bounded force. A joint turned by one radian pulls with 1."""

    GOAL_FORCE = 3000.0
    POLE_FORCE = 100.0
    CURVATURE = 1.0  # the factor on the bound of the curvature
    SPEED_RATIO, MIN_SPEED = 2.0, 0.004  # how far a pose goes towards unreachable targets: per their travel, per frame
    APPROACH_STEPS, ROUGH_STEPS, MIN_STEP = 12, 5, 1e-4
    POLISH_STEPS, POLISH_STIFFNESS, POLISH_MISS = 6, 300.0, 0.02
    PREFERENCE_STEPS = 4  # in one round of `relaxed`
    NEARLY_MET = 2e-4  # a miss this small is removed if it can be
    LIMB_LEVER = 0.08  # of a joint that carries nothing but effectors


class Colliding:
    """The collision term."""

    ROWS = 20  # the nearest pairs that a step knows of
    NEAR = 0.05  # pairs that are further apart are left out
    GRAZE = 0.004  # a new overlap that is this shallow does not show, but the pose that undoes it may
    PINNED_DEPTH = 0.1  # how far a pinned bone may be under the floor
    FORCE, STEPS = 1000.0, 6  # with which an overlap is reduced that the pins do not allow to be removed
    SWEEP_SAMPLES, TUNNEL_DEPTH = 6, 0.012  # a move tunnels if a pose on the way is so much deeper than its start
    SIDE = 1.5  # how much a target inside the body keeps to the side from which it came, against the nearest one
    RAY, RAY_SAMPLES = 0.3, 24  # how far the skin is looked for from there
    FLOOR_ROUNDS, FLOOR_CHANGE = 3, 5e-4  # solves on an uneven floor, until its tangent planes change by less


class Following:
    """One pose that follows moving targets."""

    PULL = (
        0.15  # the share of the way back to the source that each call drifts; any more makes a stretched limb tremble
    )
    HURRIED_STEPS = 8  # of Levenberg-Marquardt, in a call with a deadline
    SPEED_RATIO = 4.0  # a pose that meets the goals is refused if it is further away than this, per the targets' travel
    JUMP = 0.1  # after targets have jumped this far, the pose may jump too


class Tracking:
    """The first guess for a clip."""

    SPACING = 0.05  # how far a target moves against the source between two samples
    PULL = 1.2  # the share of the way back to the source that a sample drifts, per unit of that travel
    FRAMES_A_STEP = 50
    MARGIN = 30  # frames on each side of a missed stretch, in which a candidate may join the incumbent
    MERGE = 0.15  # the share of the way to the incumbent that a candidate drifts on each of them
    RESTARTS, CANDIDATES = 8, 2
    MISS_COST = 1.0  # of a missed frame, in squared radians of motion


class Admm:
    """The whole-clip minimisation."""

    ROUNDS, CYCLES = 6, 30  # convergence is tested after each cycle, and only the unsettled frames go on
    TOLERANCE, RELATIVE_TOLERANCE = 5e-4, 0.3  # on a round's step and the gap between the copies; see `_tolerances`
    LOST, CAUTION = 0.02, 8.0  # a cycle that leaves a met frame this far off is repeated, with that times the penalty
    SWEEP = 0.0, 1.35  # the first cycle's penalties, as powers of the fixed one
    SPEED_RATIO, MIN_SPEED = 3.0, 0.02  # a correction pops if it is faster than both: per the targets' speed, per frame
    OVERSHOOT, MOST_GROWTH = 1.2, 8.0  # of the smoothness about a pop: times its excess in each cycle, and in all
    POSTURE_RANGE = 0.5  # at this distance from the source, the posture cost pulls half as much towards it
    POINT_LEVER = 0.25
    SPEED_PENALTY = 1e3
    WINDOW = 600  # frames solved together
    LOOK_AHEAD = 10  # in units of the smoothness: by then a frame's effect has died away
