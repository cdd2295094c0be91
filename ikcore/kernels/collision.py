"""The rows of collision, and their Jacobian. It mirrors `solver/collision.py` and `ikcore.collision`."""

from math import inf, sqrt

from ..arrays import TINY, Floats
from ..collision.distances import CUTS
from ..collision.obstacle import BOX_PLANES
from ..collision.pairs import BODY, FLOOR
from .jit import kernel
from .kinematics import add_wrench
from .layout import Shapes, State, Tree
from .vectors import ZERO, Vector, add, apply, cross, dot, load, load_matrix, subtract, times

Sphere = tuple[Vector, float]
Capsule = tuple[Sphere, Sphere]
Contact = tuple[float, Vector, Vector, Vector]
"""The distance, the normal, and the centres of the two nearest spheres."""


@kernel
def measure_collision(tree: Tree, shapes: Shapes, state: State, frame: int, scale: float, jacobian: bool) -> None:
    """Sets the rows in world units, and adds their derivatives times `scale`."""
    _place(shapes, state, frame)
    count, last = _sort_depths(shapes, frame), len(shapes.deepest) - 1
    depths, deepest = shapes.depths, shapes.deepest
    overflows = count > last and depths[deepest[last]] > 0
    for k in range(last + 1 - overflows):
        state.residual[shapes.row + k] = depths[deepest[k]] if k < count else -shapes.near
        if k < count:
            depths[deepest[k]] = 0.0
            if jacobian:
                _add_contact(tree, shapes, state, frame, deepest[k], shapes.row + k, scale)
    if overflows:
        square = 0.0
        for depth in depths:
            square += max(depth, 0.0) ** 2
        rest = state.residual[shapes.row + last] = sqrt(square)
        for pair in range(len(depths) * jacobian):
            if depths[pair] > 0:
                _add_contact(tree, shapes, state, frame, pair, shapes.row + last, scale * depths[pair] / rest)


@kernel
def _place(shapes: Shapes, state: State, frame: int) -> None:
    """Sets the spheres in the world, and after them each capsule's bounding sphere."""
    count, placed, own = len(shapes.links), shapes.placed, shapes.spheres[frame]
    for s in range(count):
        world = state.world[shapes.links[s]]
        placed[s, 0], placed[s, 1], placed[s, 2] = add(load(world, 3), apply(load_matrix(world, 0), load(own, s)))
        placed[s, 3] = own[s, 3]
    for c in range(count // 2):
        start, end, s = load(placed, 2 * c), load(placed, 2 * c + 1), count + c
        way = subtract(end, start)
        placed[s, 0], placed[s, 1], placed[s, 2] = times(0.5, add(start, end))
        placed[s, 3] = sqrt(dot(way, way)) / 2 + max(placed[2 * c, 3], placed[2 * c + 1, 3])


@kernel
def _sort_depths(shapes: Shapes, frame: int) -> int:
    """Sets the pairs' depths and lists the deepest. Returns how many are listed; pairs that are not near never are."""
    depths, deepest, placed, bounds = shapes.depths, shapes.deepest, shapes.placed, len(shapes.links)
    clearances, count, least = shapes.clearances[frame], 0, -shapes.near
    for number in range(len(depths)):
        pair, depths[number] = shapes.pairs[number], -inf
        within = clearances[number] - min(least, 0.0)  # a pair that is further apart is neither listed nor summed
        if pair.kind == BODY:
            one, other = bounds + pair.first[0] // 2, bounds + pair.other
            gap, reach = subtract(load(placed, one), load(placed, other)), placed[one, 3] + placed[other, 3] + within
            if dot(gap, gap) > reach * reach:
                continue
        depth = depths[number] = clearances[number] - _contact(shapes, frame, number, within)[0]
        if depth > least:
            count = min(count + 1, len(deepest))
            k = count - 1
            while k and depths[deepest[k - 1]] < depth:
                deepest[k], k = deepest[k - 1], k - 1
            deepest[k] = number
            least = depths[deepest[count - 1]] if count == len(deepest) else least
    return count


@kernel
def _add_contact(tree: Tree, shapes: Shapes, state: State, frame: int, number: int, row: int, weight: float) -> None:
    pair, (_, normal, here, there) = shapes.pairs[number], _contact(shapes, frame, number, inf)
    add_wrench(tree, state, shapes.links[pair.first[0]], row, here, times(-weight, normal), ZERO)
    if pair.kind == BODY:
        add_wrench(tree, state, shapes.links[2 * pair.other], row, there, times(weight, normal), ZERO)


@kernel
def _contact(shapes: Shapes, frame: int, number: int, within: float) -> Contact:
    """The contact of a pair. Beyond the distance `within`, it may be only a lower bound."""
    pair, placed = shapes.pairs[number], shapes.placed
    first = _capsule(placed, pair.first[0], pair.first[1])
    if pair.kind == BODY:
        return _capsule_contact(first, _capsule(placed, 2 * pair.other, 2 * pair.other + 1))
    if pair.kind == FLOOR:
        own, (centre, radius) = shapes.spheres[frame, pair.first[0]], first[0]
        normal = own[4], own[5], own[6]
        return dot(normal, centre) + own[7] - radius, normal, centre, ZERO
    return _hull_contact(first, shapes.planes[pair.other], shapes.pullbacks[frame, pair.other], within)


@kernel
def _capsule(placed: Floats, start: int, end: int) -> Capsule:
    return (load(placed, start), placed[start, 3]), (load(placed, end), placed[end, 3])


@kernel
def _way(capsule: Capsule) -> Sphere:
    return subtract(capsule[1][0], capsule[0][0]), capsule[1][1] - capsule[0][1]


@kernel
def _between(capsule: Capsule, share: float) -> Sphere:
    way, growth = _way(capsule)
    return add(capsule[0][0], times(share, way)), capsule[0][1] + share * growth


@kernel
def _nearest_sphere(capsule: Capsule, point: Vector) -> Sphere:
    (way, growth), offset = _way(capsule), subtract(point, capsule[0][0])
    square, along = dot(way, way) + TINY, dot(offset, way)
    if growth**2 >= square:
        return capsule[1] if growth > 0 else capsule[0]
    aside = max(dot(offset, offset) * square - along**2, 0.0)
    return _between(capsule, min(max((along + growth * sqrt(aside / (square - growth**2))) / square, 0.0), 1.0))


@kernel
def _capsule_contact(first: Capsule, second: Capsule) -> Contact:
    (u, du), (v, dv), offset = _way(first), _way(second), subtract(first[0][0], second[0][0])
    uu, uv, vv, across = dot(u, u), dot(u, v), dot(v, v), cross(u, v)
    area = dot(across, across) + TINY
    tilt = (vv * du**2 + 2 * uv * du * dv + uu * dv**2) / area
    length = (abs(dot(offset, across)) / sqrt(area) + 1e-6 * sqrt(dot(offset, offset))) / sqrt(max(1 - tilt, 1e-24))
    share = (uv * (dot(offset, v) + length * dv) - vv * (dot(offset, u) - length * du)) / area
    there = _nearest_sphere(second, _between(first, min(max(share, 0.0), 1.0))[0])
    here = _nearest_sphere(first, there[0])
    gap = subtract(here[0], there[0])
    length = sqrt(dot(gap, gap))
    return length - here[1] - there[1], times(1 / (length + TINY), gap), here[0], there[0]


@kernel
def _hull_contact(capsule: Capsule, planes: Floats, pullback: Floats, within: float) -> Contact:
    rows, shift = load_matrix(pullback, 0), (pullback[0, 3], pullback[1, 3], pullback[2, 3])
    own = _pulled_back(capsule[0], rows, shift), _pulled_back(capsule[1], rows, shift)
    scale = pullback[3, 3]
    for k in range(BOX_PLANES):
        bound = min(_height(planes, k, own[0], scale), _height(planes, k, own[1], scale))
        if bound > within:
            return bound, ZERO, ZERO, ZERO
    left, right = _highest(planes, own, scale, 0.0), _highest(planes, own, scale, 1.0)
    share, weight = 0.0, 1.0
    if left[2] < 0 and right[2] <= 0:
        left, share = right, 1.0
    elif left[2] < 0:
        for cut in range(CUTS + 1):
            share, weight = (left[1] - right[1]) / (right[2] - left[2]), right[2] / (right[2] - left[2])
            line = _highest(planes, own, scale, share)
            if cut == CUTS or line[0] == left[0] or line[0] == right[0]:
                break
            left, right = (line, right) if line[2] < 0 else (left, line)
    normal = add(times(weight, load(planes, left[0])), times(1 - weight, load(planes, right[0])))
    return left[1] + share * left[2], apply(rows, normal), _between(capsule, share)[0], ZERO


@kernel
def _pulled_back(sphere: Sphere, rows: tuple[Vector, Vector, Vector], shift: Vector) -> Sphere:
    centre = sphere[0]
    return add((dot(rows[0], centre), dot(rows[1], centre), dot(rows[2], centre)), shift), sphere[1]


@kernel
def _height(planes: Floats, k: int, sphere: Sphere, scale: float) -> float:
    return dot(load(planes, k), sphere[0]) + planes[k, 3] * scale - sphere[1]


@kernel
def _highest(planes: Floats, capsule: Capsule, scale: float, share: float) -> tuple[int, float, float]:
    """The plane over which a capsule is highest at a share, with the height at its start and the slope along it."""
    sphere, best, most = _between(capsule, share), 0, -inf
    for k in range(len(planes)):
        height = _height(planes, k, sphere, scale)
        if height > most:
            best, most = k, height
    start = _height(planes, best, capsule[0], scale)
    return best, start, _height(planes, best, capsule[1], scale) - start
