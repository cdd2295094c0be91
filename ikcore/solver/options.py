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
