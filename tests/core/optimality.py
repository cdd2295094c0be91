"""Random constrained problems, and judges of an answer that owe nothing to the solvers."""

import numpy as np
import scipy
from figures import heads, legal_pose, random_skeleton

from ikcore import PositionGoal, Problem, Relation
from ikcore.figure import rotations
from ikcore.optimize.term import Priority
from ikcore.solver.batch import FrameBatch
from ikcore.solver.model import Model


def constrained_problem(seed):
    """A pin, an equation and an inequality that one legal pose meets, and three weighted goals that conflict."""
    random = np.random.default_rng(seed)
    skeleton = random_skeleton(random, count=9)
    witness = legal_pose(random, skeleton)
    goals = [PositionGoal("b5", heads(skeleton, witness, "b5"), pin=True)]
    for bone in ("b6", "b7", "b8"):
        target = heads(skeleton, witness, bone) + 0.2 * random.normal(size=3)
        goals.append(PositionGoal(bone, target, offset=(0, 0.2, 0), weight=random.uniform(0.3, 3)))
    angles = {
        (bone.name, "XYZ"[axis]): bone.joint.angles(witness.rotation[0, number])[axis]
        for number, bone in enumerate(skeleton.bones)
        for axis in range(3)
        if bone.joint.turn[axis] is not None and bone.joint.turn[axis].limited
    }
    relations = []
    for below in (0, np.inf):
        factors = {list(angles)[pick]: random.normal() for pick in random.choice(len(angles), 3, replace=False)}
        value = sum(factor * angles[angle] for angle, factor in factors.items())
        relations.append(Relation.linear(factors, value - below, value))
    return Problem(skeleton, goals, relations=relations)


class Programme:
    """One frame as a textbook nonlinear programme: the weighted goals are its cost, all higher rows its constraints."""

    def __init__(self, problem):
        self.task = FrameBatch.of(Model(problem))
        model = self.task.model
        self.weights, self.low, self.high = self.task.weights(Priority.WEIGHTED)[0], self.task.low[0], self.task.high[0]
        self.equations, self.walls = (
            (model.priority < Priority.WEIGHTED) & (model.one_sided == side) for side in (False, True)
        )
        self._last = None, None

    def of_pose(self, pose):
        return self.task.model.coordinates.of_pose(pose)[0]

    def rows(self, at):
        """The residual, and its derivative by the plain numbers `at`, free balls' rotation vectors included."""
        if not np.array_equal(at, self._last[0]):
            residual, evaluation = self.task.evaluate(at[None])
            jacobian = evaluation.jacobian()[0]
            for ball in self.task.model.coordinates.balls:
                jacobian[:, ball] = jacobian[:, ball] @ rotations.vector_rates(at[ball])
            self._last = at.copy(), (residual[0], jacobian)
        return self._last[1]

    def cost(self, at):
        return self.weights @ self.rows(at)[0] ** 2 / 2

    def miss(self, at):
        return np.sqrt(2 * self.cost(at))

    def gradient(self, at):
        residual, jacobian = self.rows(at)
        return self.weights * residual @ jacobian

    def infeasibility(self, at):
        residual = self.rows(at)[0]
        return np.r_[np.abs(residual[self.equations]), residual[self.walls], self.low - at, at - self.high].max()

    def unbalanced(self, at, touching=1e-4):
        """The part of the gradient that no multipliers of the right sign cancel: zero at a Kuhn-Tucker point."""
        (residual, jacobian), axes = self.rows(at), np.eye(len(at))
        both_ways, walls = jacobian[self.equations], jacobian[self.walls & (residual > -touching)]
        normals = [both_ways, -both_ways, walls, axes[at > self.high - touching], -axes[at < self.low + touching]]
        fit = scipy.optimize.lsq_linear(np.vstack(normals).T, -self.gradient(at), (0, np.inf), method="bvls")
        return np.linalg.norm(fit.fun)

    def slsqp(self, start):
        constraints = [
            {
                "type": kind,
                "fun": lambda at, r=rows: -self.rows(at)[0][r],
                "jac": lambda at, r=rows: -self.rows(at)[1][r],
            }
            for kind, rows in (("eq", self.equations), ("ineq", self.walls))
        ]
        return scipy.optimize.minimize(
            self.cost,
            start,
            jac=self.gradient,
            method="SLSQP",
            bounds=scipy.optimize.Bounds(self.low, self.high),
            constraints=constraints,
            options={"ftol": 1e-12, "maxiter": 300},
        ).x
