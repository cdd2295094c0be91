"""The QP of `solver/step.py`, solved by a semismooth Newton method on its dual.

    minimise  sum((d - drift)^2 / w) / 2 + sum((r + J d)^2 / s) / 2   for d within the limits

For multipliers y, the best step is d(y) = P(drift - w J' y), where P projects each joint onto its own limits. The dual
is concave, with gradient r + J d(y) - s y and Hessian -(J W J' + s), in which W leaves out what the limits hold. So the
system has one unknown for each goal row, however many joints and limits there are.
"""

from math import inf, sqrt

from ..arrays import Flags, Floats
from .jit import kernel
from .layout import State, Terms, Tree, Workspace

# Rows of the scratch memory: the QP's input and output, and then its own.
WEIGHT, DRIFT, LOW, HIGH, STEP, _FREE, _CENTRE, _SHIFT, _ASSEMBLED, OTHER_PARAMETERS = range(10)
COMPLIANCE, MULTIPLIER, _GRADIENT, _CHANGE, _SOLUTION, OTHER_ROWS = range(6)

_ITERATIONS, _SEARCHES = 60, 40


@kernel
def solve_step(tree: Tree, terms: Terms, state: State, work: Workspace, active: Flags) -> None:
    """Sets the step and the multipliers, whose values on entry are the warm start."""
    p, y, change = work.by_parameter, work.by_row[MULTIPLIER], work.by_row[_CHANGE]
    tolerance = 1e-9 + 1e-5 * _start(terms, state, work, active)
    _project(tree, terms, state, work, 0.0)
    for _ in range(_ITERATIONS):
        count, error = _dual_gradient(terms, state, work, active)
        if error < tolerance:
            return
        _assemble(tree, terms, state, work)
        length = _line_search(tree, terms, state, work, _newton_direction(terms, work, count))
        for i in range(len(y)):
            y[i] = y[i] + length * change[i]
            if terms.rows[i].one_sided and y[i] < 1e-12 * abs(change[i]) * length:
                y[i] = 0.0
        for j in range(p.shape[1]):
            p[_CENTRE, j] -= length * p[_SHIFT, j]
    work.counts[1] += 1


@kernel
def _start(terms: Terms, state: State, work: Workspace, active: Flags) -> float:
    """Sets the centre for the warm start, and clears J W J'. Returns the largest residual."""
    p, y, largest = work.by_parameter, work.by_row[MULTIPLIER], 0.0
    work.counts[0] += 1
    for i in range(len(y)):
        y[i] *= active[i] and terms.rows[i].dense != 0
        largest = max(largest, abs(state.residual[i]) * terms.rows[i].dense)
    _pull_back(state, y, p[WEIGHT], p[_SHIFT])
    for j in range(p.shape[1]):
        p[_CENTRE, j], p[_ASSEMBLED, j] = p[DRIFT, j] - p[_SHIFT, j], 0.0
    for e in range(len(terms.ellipses)):
        work.by_ellipse[e, 2] = 0.0
    for i in range(work.gram.shape[1]):
        for k in range(i + 1):
            work.gram[0, i, k] = 0.0
    return largest


@kernel
def _dual_gradient(terms: Terms, state: State, work: Workspace, active: Flags) -> tuple[int, float]:
    """Sets the gradient, and lists the rows but for idle inequalities. Returns their count and worst error."""
    y, gradient, step = work.by_row[MULTIPLIER], work.by_row[_GRADIENT], work.by_parameter[STEP]
    for i in range(len(y)):
        gradient[i] = state.residual[i] - work.by_row[COMPLIANCE, i] * y[i]
    for j in range(len(step)):
        for i in range(state.spans[j, 0], state.spans[j, 1]):
            gradient[i] += state.jacobian[j, i] * step[j]
    count, error = 0, 0.0
    for i in range(len(y)):
        if active[i] and terms.rows[i].dense and (y[i] > 0 or gradient[i] > 0 or not terms.rows[i].one_sided):
            work.working[count], count, error = i, count + 1, max(error, abs(gradient[i]))
    return count, error


@kernel
def _pull_back(state: State, multipliers: Floats, weights: Floats, out: Floats) -> None:
    """Sets `out` to w J' y."""
    for j in range(len(out)):
        total = 0.0
        for i in range(state.spans[j, 0], state.spans[j, 1]):
            total += state.jacobian[j, i] * multipliers[i]
        out[j] = weights[j] * total


@kernel
def _project(tree: Tree, terms: Terms, state: State, work: Workspace, length: float) -> None:
    """Sets the step to P(centre - length * shift), and notes which directions stay free."""
    p = work.by_parameter
    for j in range(p.shape[1]):
        wanted = p[_CENTRE, j] - length * p[_SHIFT, j]
        p[STEP, j] = min(max(wanted, p[LOW, j]), p[HIGH, j])
        # Right on a bound either choice is valid, and the last one is usually right again.
        free = p[LOW, j] < wanted < p[HIGH, j] or (p[STEP, j] == wanted and p[_FREE, j] > 0)
        p[_FREE, j] = p[WEIGHT, j] if free else 0.0
    for e in range(len(terms.ellipses)):
        ellipse, a, b = terms.ellipses[e], state.normals[e, 0, 0], state.normals[e, 0, 1]
        i, j = tree.values[ellipse.values[0]].parameter, tree.values[ellipse.values[1]].parameter
        work.by_ellipse[e, 0] = work.by_ellipse[e, 1] = 0.0
        if terms.rows[ellipse.row].dense or state.residual[ellipse.row] + a * p[STEP, i] + b * p[STEP, j] <= 0:
            continue
        # Onto the ellipse's tangent, and then along it into the bounds.
        x, z = p[_CENTRE, i] - length * p[_SHIFT, i], p[_CENTRE, j] - length * p[_SHIFT, j]
        multiplier = (state.residual[ellipse.row] + a * x + b * z) / (a * a * p[WEIGHT, i] + b * b * p[WEIGHT, j])
        x, z = x - multiplier * a * p[WEIGHT, i], z - multiplier * b * p[WEIGHT, j]
        along = (x - min(max(x, p[LOW, i]), p[HIGH, i])) / b if b else 0.0
        along += (min(max(z + along * a, p[LOW, j]), p[HIGH, j]) - z - along * a) / a if a else 0.0
        p[STEP, i], p[STEP, j] = min(max(x - along * b, p[LOW, i]), p[HIGH, i]), z + along * a
        p[STEP, j], p[_FREE, i], p[_FREE, j] = min(max(p[STEP, j], p[LOW, j]), p[HIGH, j]), 0.0, 0.0
        work.by_ellipse[e, 0] = 0.0 if along else 1 / (b * b / p[WEIGHT, i] + a * a / p[WEIGHT, j])
        work.by_ellipse[e, 1] = max(multiplier, 0.0)


@kernel
def _assemble(tree: Tree, terms: Terms, state: State, work: Workspace) -> None:
    """Updates the lower triangle of J W J' for the directions that have come free or been held."""
    p, gram, jacobian, spans = work.by_parameter, work.gram[0], state.jacobian, state.spans
    for j in range(len(jacobian)):
        change, p[_ASSEMBLED, j] = p[_FREE, j] - p[_ASSEMBLED, j], p[_FREE, j]
        if change:
            _add_outer(gram, change, jacobian[j], spans[j, 0], spans[j, 1])
    for e in range(len(terms.ellipses)):
        change, work.by_ellipse[e, 2] = work.by_ellipse[e, 0] - work.by_ellipse[e, 2], work.by_ellipse[e, 0]
        if change:
            values, tangent = terms.ellipses[e].values, work.by_row[_SOLUTION]
            i, j = tree.values[values[0]].parameter, tree.values[values[1]].parameter
            first, last = min(spans[i, 0], spans[j, 0]), max(spans[i, 1], spans[j, 1])
            for k in range(first, last):
                tangent[k] = state.normals[e, 0, 0] * jacobian[j, k] - state.normals[e, 0, 1] * jacobian[i, k]
            _add_outer(gram, change, tangent, first, last)


@kernel
def _add_outer(gram: Floats, weight: float, column: Floats, first: int, last: int) -> None:
    for i in range(first, last):
        factor = weight * column[i]
        for k in range(first, i + 1):
            gram[i, k] += factor * column[k]


@kernel
def _newton_direction(terms: Terms, work: Workspace, count: int) -> float:
    """Sets the multipliers' change on the working rows, and returns the longest step that keeps inequalities' signs."""
    r, working = work.by_row, work.working
    while True:
        _cholesky_solve(work, count)
        for i in range(r.shape[1]):
            r[_CHANGE, i] = 0.0
        kept, longest = 0, 1.0
        for k in range(count):
            i, change = working[k], r[_SOLUTION, k]
            if terms.rows[i].one_sided and change < 0:
                if r[MULTIPLIER, i] == 0:
                    continue
                longest = min(longest, -r[MULTIPLIER, i] / change)
            r[_CHANGE, i], working[kept], kept = change, i, kept + 1
        if kept == count:
            return longest
        count = kept


@kernel
def _cholesky_solve(work: Workspace, count: int) -> None:
    """Solves (J W J' + s) x = gradient on the working rows. The factor's diagonal holds reciprocals."""
    gram, factor, r, working, x = work.gram[0], work.gram[1], work.by_row, work.working, work.by_row[_SOLUTION]
    for a in range(count):
        i = working[a]
        diagonal, right = gram[i, i] + r[COMPLIANCE, i], r[_GRADIENT, i]
        for b in range(a):
            entry = gram[i, working[b]]
            for k in range(b):
                entry -= factor[a, k] * factor[b, k]
            factor[a, b] = entry = entry * factor[b, b]
            diagonal, right = diagonal - entry * entry, right - entry * x[b]
        factor[a, a] = 1 / sqrt(max(diagonal, r[COMPLIANCE, i], 1e-14 * gram[i, i]))
        x[a] = right * factor[a, a]
    for a in range(count - 1, -1, -1):
        x[a] *= factor[a, a]
        for b in range(a):
            x[b] -= factor[a, b] * x[a]


@kernel
def _line_search(tree: Tree, terms: Terms, state: State, work: Workspace, longest: float) -> float:
    """The length at which the dual's slope, which falls piecewise linearly, is about zero. It leaves the step there."""
    p, r = work.by_parameter, work.by_row
    _pull_back(state, r[_CHANGE], p[WEIGHT], p[_SHIFT])
    first = constant = curvature = 0.0
    for i in range(r.shape[1]):
        first += r[_CHANGE, i] * r[_GRADIENT, i]
        constant += r[_CHANGE, i] * (state.residual[i] - r[COMPLIANCE, i] * r[MULTIPLIER, i])
        curvature += r[COMPLIANCE, i] * r[_CHANGE, i] ** 2
    low, rising, high, falling, length = 0.0, first, inf, 0.0, longest
    for _ in range(_SEARCHES):
        _project(tree, terms, state, work, length)
        slope = constant - length * curvature
        for j in range(p.shape[1]):
            slope += p[_SHIFT, j] / p[WEIGHT, j] * p[STEP, j]
        if slope >= -0.05 * first and (slope <= 0.3 * first or high == inf):
            return length
        if slope > 0:  # regula falsi, in which the end that stays counts for less
            low, rising, falling = length, slope, falling / 4
        else:
            high, falling, rising = length, slope, rising / 2
        length = low + (high - low) * rising / (rising - falling)
    _project(tree, terms, state, work, low)
    return low
