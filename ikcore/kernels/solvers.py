"""The iterations that Python calls. Each mirrors the numpy function of its name in `ikcore.solver`."""

from math import inf, sqrt

from ..arrays import Flags, Floats, Ints
from ..figure.scales import SLIDE_LEVER
from ..optimize.term import Priority
from ..options import LONGEST_TURN, Lm, Proximal
from .clip import combine_rows, difference_gradient, solve_banded  # noqa: F401
from .collision import measure_collision
from .goals import measure_goal
from .jit import entry_point, kernel
from .kinematics import differentiate, forward
from .layout import Frames, State, Terms, Tree, Workspace
from .limits import ball_of, combine, measure_ellipse, project
from .pose import write_pose  # noqa: F401
from .step import COMPLIANCE, DRIFT, HIGH, LOW, MULTIPLIER, OTHER_PARAMETERS, OTHER_ROWS, STEP, WEIGHT, solve_step
from .vectors import dot

_TRIAL, _PULL = OTHER_PARAMETERS, OTHER_PARAMETERS + 1
_NORMS = OTHER_ROWS
_COST = int(Priority.COST)

# The compiler reads constants from a module, and not from a class.
_DAMPING, _DAMPING_UP, _DAMPING_DOWN, _COST_CAP = Lm.DAMPING, Lm.DAMPING_UP, Lm.DAMPING_DOWN, Lm.COST_CAP
_MIN_COMPLIANCE, _PROGRESS, _PATIENCE, _CURVATURE = Lm.MIN_COMPLIANCE, Lm.PROGRESS, Lm.PATIENCE, Proximal.CURVATURE


@entry_point
def residuals(tree: Tree, terms: Terms, state: State, work: Workspace, batch: Frames, q: Floats, out: Floats) -> None:
    """Sets `out` (n, R) to the residuals at parameters q (n, N)."""
    for n in range(len(q)):
        forward(tree, q[n], batch.frames[n], state.world)
        _measure(tree, terms, state, batch, n, q[n], False)
        _copy(state.residual, out[n])


@entry_point
def solve_lm(
    tree: Tree,
    terms: Terms,
    state: State,
    work: Workspace,
    batch: Frames,
    q: Floats,
    drift: Floats,
    iterations: int,
    met: Flags,
) -> None:
    """Solves each frame from q (n, N), in place. `drift` has no rows if there is none."""
    for n in range(len(q)):
        if len(drift):
            _copy(drift[n], work.by_parameter[_PULL])
        met[n] = _solve_frame(tree, terms, state, work, batch, n, q[n], len(drift) > 0, iterations)


@entry_point
def follow(
    tree: Tree,
    terms: Terms,
    state: State,
    work: Workspace,
    batch: Frames,
    q: Floats,
    homes: Floats,
    shares: Floats,
    rows: Ints,
    iterations: int,
) -> int:
    """Solves `rows[1:]` of q in turn, each from the one before. Returns how many were met before the first miss."""
    pull = work.by_parameter[_PULL]
    for k in range(1, len(rows)):
        n = rows[k]
        _copy(q[rows[k - 1]], q[n])
        project(tree, terms, batch, n, q[n])
        _posture_pull(terms, q[n], homes[n], shares[n], pull)
        if not _solve_frame(tree, terms, state, work, batch, n, q[n], shares[n] > 0, iterations):
            return k - 1
    return len(rows) - 1


@entry_point
def proximal_step(
    tree: Tree,
    terms: Terms,
    state: State,
    work: Workspace,
    batch: Frames,
    q: Floats,
    drift: Floats,
    stiffness: Floats,
    max_force: Floats,
    min_miss: float,
    multipliers: Floats,
    steps: Floats,
) -> None:
    """Moves q (n, N) by one step, and updates the multipliers (n, R), in place. It also sets `steps` (n, N)."""
    p, r = work.by_parameter, work.by_row
    for n in range(len(q)):
        forward(tree, q[n], batch.frames[n], state.world)
        _measure(tree, terms, state, batch, n, q[n], True)
        _set_compliance(terms, state, work, stiffness[n], max_force[n], min_miss)
        _set_curvature(tree, terms, state, work, multipliers[n])
        for j in range(q.shape[1]):
            proximal = stiffness[n] / terms.parameters[j].inverse_weight
            p[WEIGHT, j] = 1 / (proximal + p[WEIGHT, j])
            p[DRIFT, j] = drift[n, j] * proximal * p[WEIGHT, j]
        _copy(multipliers[n], r[MULTIPLIER])
        _step(tree, terms, state, work, batch, n, q[n])
        _copy(r[MULTIPLIER], multipliers[n])
        for e in range(len(terms.ellipses)):
            multipliers[n, terms.ellipses[e].row] += work.by_ellipse[e, 1]
        combine(terms.balls, -1.0, q[n], p[_TRIAL], steps[n])
        _copy(p[_TRIAL], q[n])


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def _measure(
    tree: Tree, terms: Terms, state: State, batch: Frames, n: int, q: Floats, jacobian: bool
) -> tuple[float, bool]:
    """Sets the residual, and if asked the Jacobian, after `forward`. Returns the cost, and whether the frame is met."""
    frame, cost, worst = batch.frames[n], 0.0, 0.0
    if jacobian:
        differentiate(tree, q, frame, state)
    for number in range(len(terms.goals)):
        measure_goal(tree, terms, state, frame, number, jacobian)
    if len(terms.shapes.deepest) and batch.active[n, terms.shapes.row]:
        measure_collision(tree, terms.shapes, state, frame, terms.rows[terms.shapes.row].scale, jacobian)
    for number in range(len(terms.ellipses)):
        measure_ellipse(tree, terms, state, q, frame, number, jacobian)
    for i in range(len(terms.rows)):
        state.residual[i] = (state.residual[i] * terms.rows[i].scale - batch.offset[n, i]) * batch.active[n, i]
        violation = _violation(terms, state, i)
        cost, worst = cost + violation**2, max(worst, abs(violation))
    return cost, worst <= batch.tolerance


@kernel
def _violation(terms: Terms, state: State, row: int) -> float:
    return max(state.residual[row], 0.0) if terms.rows[row].one_sided else state.residual[row]


@kernel
def _step(tree: Tree, terms: Terms, state: State, work: Workspace, batch: Frames, n: int, q: Floats) -> None:
    """Solves the QP at q, shortens the step to the longest turn, and sets the trial parameters."""
    p, longest = work.by_parameter, LONGEST_TURN
    for j in range(len(q)):
        p[LOW, j], p[HIGH, j] = batch.low[n, j] - q[j], batch.high[n, j] - q[j]
    solve_step(tree, terms, state, work, batch.active[n])
    for j in range(len(q)):
        longest = longest if terms.parameters[j].sliding else max(longest, abs(p[STEP, j]))
    for j in range(len(q)):
        p[STEP, j] *= LONGEST_TURN / longest
    combine(terms.balls, 1.0, q, p[STEP], p[_TRIAL])
    project(tree, terms, batch, n, p[_TRIAL])


@kernel
def _solve_frame(
    tree: Tree,
    terms: Terms,
    state: State,
    work: Workspace,
    batch: Frames,
    n: int,
    q: Floats,
    drifts: bool,
    iterations: int,
) -> bool:
    """Levenberg-Marquardt on one frame, in place. If it `drifts`, the first step follows the pull in the workspace."""
    p, r, damping, idle = work.by_parameter, work.by_row, _DAMPING, 0
    forward(tree, q, batch.frames[n], state.world)
    cost, met = _measure(tree, terms, state, batch, n, q, False)
    if met and not drifts:
        return True
    for _ in range(iterations):
        _measure(tree, terms, state, batch, n, q, True)
        for i in range(len(terms.rows)):
            r[COMPLIANCE, i] = damping * min(cost, _COST_CAP) * terms.rows[i].compliance + _MIN_COMPLIANCE
            r[MULTIPLIER, i] = 0.0
        for j in range(len(q)):
            parameter = terms.parameters[j]
            p[WEIGHT, j] = parameter.inverse_weight * (1 + cost / SLIDE_LEVER**2 * parameter.sliding)
            p[DRIFT, j] = p[_PULL, j] if drifts else 0.0
        _step(tree, terms, state, work, batch, n, q)
        forward(tree, p[_TRIAL], batch.frames[n], state.world)
        new_cost, met = _measure(tree, terms, state, batch, n, p[_TRIAL], False)
        idle = idle + 1 if new_cost > _PROGRESS * cost else 0
        if met or drifts or new_cost < cost:
            _copy(p[_TRIAL], q)
            cost, damping, drifts = new_cost, damping * _DAMPING_DOWN, False
        else:
            forward(tree, q, batch.frames[n], state.world)
            damping *= _DAMPING_UP
        if met or idle > _PATIENCE:
            return met
    work.counts[2] += 1
    return False


@kernel
def _posture_pull(terms: Terms, q: Floats, home: Floats, share: float, pull: Floats) -> None:
    """Sets `pull` to a share of `posture.pull`."""
    combine(terms.balls, -1.0, home, q, pull)
    slides = 1.0
    for j in range(len(q)):
        slides += terms.parameters[j].sliding * (pull[j] / SLIDE_LEVER) ** 2
    for ball in terms.balls:
        scale = 1 + dot(ball_of(pull, ball), ball_of(pull, ball))
        for j in ball:
            pull[j] /= scale
    for j in range(len(q)):
        pull[j] *= -share / (slides if terms.parameters[j].sliding else 1.0)


@kernel
def _set_compliance(
    terms: Terms, state: State, work: Workspace, stiffness: float, max_force: Floats, min_miss: float
) -> None:
    """See `proximal.compliance`. An infinite force marks a hard row."""
    rows, hard_cost = terms.rows, 0.0
    for i in range(len(rows)):
        hard_cost += 0.0 if max_force[i] < inf else _violation(terms, state, i) ** 2
    damping, priority, miss = _DAMPING * min(hard_cost, _COST_CAP), -1, 0.0
    for i in range(len(rows)):
        compliance = (damping * rows[i].compliance + _MIN_COMPLIANCE) / stiffness
        if max_force[i] < inf:
            if rows[i].priority != priority:
                priority = rows[i].priority
                miss = 1.0 if priority == _COST else max(_level_miss(terms, state, max_force, priority), min_miss)
            compliance += miss / max_force[i]
        work.by_row[COMPLIANCE, i] = compliance


@kernel
def _level_miss(terms: Terms, state: State, max_force: Floats, priority: int) -> float:
    """The norm of a level's soft rows, weighted by their forces."""
    square = largest = 0.0
    for i in range(len(terms.rows)):
        if terms.rows[i].priority == priority and max_force[i] < inf:
            square += max_force[i] * _violation(terms, state, i) ** 2
            largest = max(largest, max_force[i])
    return sqrt(square / largest)


@kernel
def _set_curvature(tree: Tree, terms: Terms, state: State, work: Workspace, multipliers: Floats) -> None:
    """See `proximal.curvature_bound`. The result takes the place of the weights."""
    rows, forces, out = terms.rows, work.by_row[_NORMS], work.by_parameter[WEIGHT]
    square = 0.0
    for i in range(len(rows)):  # each goal's force, on its last row
        square += multipliers[i] ** 2
        forces[i] = -1.0
        if i + 1 == len(rows) or rows[i + 1].group != rows[i].group:
            forces[i], square = square * (rows[i].group >= 0), 0.0
    for j in range(len(out)):
        out[j], i = 0.0, state.spans[j, 0]
        while not terms.parameters[j].sliding and (i < state.spans[j, 1] or square):
            square += state.jacobian[j, i] ** 2
            if forces[i] >= 0:
                out[j], square = out[j] + _CURVATURE * sqrt(forces[i] * square), 0.0
            i += 1
    for e in range(len(terms.ellipses)):
        for k in range(2):
            value = tree.values[terms.ellipses[e].values[k]]
            out[value.parameter] += multipliers[terms.ellipses[e].row] * state.normals[e, 1, k] * value.share**2
