"""mink and Momentum on the capture task. Each function prepares a solve of the whole clip and returns it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse

import ikcore
from ikcore.figure import rotations
from ikcore.figure.joints import ranges

from .captures import Capture

TOLERANCE = 1e-4
"""In metres, for every solver that takes one."""
SEQUENCE_SMOOTHNESS = 1e-3
"""The weight of Momentum's smoothness term. Any more makes it miss its goals."""

Solve = Callable[[], Callable[[], ikcore.Pose]]
"""The timed work. It returns a function that turns the peer's answer into a pose, which is not charged to the peer."""


@dataclass(frozen=True)
class _Hinge:
    bone: int
    axis: int
    low: float
    high: float
    first: float


def _hinges(capture: Capture) -> list[_Hinge]:
    """The Euler angles that the goals depend on, from the root outwards. Peers are spared all other bones."""
    skeleton, hinges = capture.skeleton, []
    movers = skeleton.needed_for(skeleton.parents[skeleton.index(bone)] for bone in capture.effectors[1:])
    for bone in sorted(movers)[1:]:
        joint = skeleton.bones[bone].joint
        (low, high), first = ranges(joint.turn), joint.angles(capture.truth.rotation[0, bone])
        hinges += [_Hinge(bone, a, low[a], high[a], first[a]) for (a,) in joint.stages if low[a] or high[a]]
    return hinges


def _posed(capture: Capture, hinges: list[_Hinge], places: np.ndarray, turns: np.ndarray, angles: np.ndarray):
    pose = capture.truth[0].spread(len(angles))
    pose.location[:, 0], pose.rotation[:, 0] = places - capture.skeleton.bones[0].offset, turns
    by_bone = np.zeros(pose.location.shape)
    by_bone[:, [hinge.bone for hinge in hinges], [hinge.axis for hinge in hinges]] = angles
    for bone in {hinge.bone for hinge in hinges}:
        pose.rotation[:, bone] = capture.skeleton.bones[bone].joint.rotation(by_bone[:, bone])
    return pose


def with_mink(capture: Capture) -> Solve:
    """Differential IK on MuJoCo with hard limits, repeated until the goals are met, 30 times at most."""
    import mink
    import mujoco

    skeleton, hinges, spec = capture.skeleton, _hinges(capture), mujoco.MjSpec()
    spec.compiler.degree = False
    bodies = {-1: spec.worldbody}
    for bone in sorted(skeleton.needed_for(map(skeleton.index, capture.effectors))):
        bodies[bone] = bodies[skeleton.parents[bone]].add_body(
            name=skeleton.names[bone], pos=skeleton.bones[bone].offset
        )
        bodies[bone].add_geom(size=[0.01, 0, 0], contype=0, conaffinity=0)
    bodies[0].add_freejoint()
    for hinge in hinges:
        bodies[hinge.bone].add_joint(axis=np.eye(3)[hinge.axis], range=[hinge.low - 1e-7, hinge.high + 1e-7])
    model, targets = spec.compile(), capture.points(capture.truth)
    first = [*capture.heads(capture.truth[0])[0, 0], *capture.truth.rotation[0, 0], *(hinge.first for hinge in hinges)]

    def solve():
        state, limits = mink.Configuration(model, np.array(first)), [mink.ConfigurationLimit(model)]
        tasks = [mink.FrameTask(bone, "body", 1.0, 0.0, lm_damping=1.0) for bone in capture.effectors]
        ids, answers = [model.body(bone).id for bone in capture.effectors], []
        for points in targets:
            for _ in range(30):
                if np.linalg.norm(state.data.xpos[ids] - points, axis=1).max() < TOLERANCE:
                    break
                for task, turn, point in zip(tasks, state.data.xquat[ids], points, strict=True):
                    task.set_target(mink.SE3(np.concatenate([turn, point])))  # its own turn: only the place counts
                state.integrate_inplace(mink.solve_ik(state, tasks, 1.0, "daqp", 1e-5, limits=limits), 1.0)
            answers.append(state.q)
        return lambda: _posed(capture, hinges, *np.split(np.array(answers), [3, 7], 1))

    return solve


def with_momentum(capture: Capture, sequence: bool = False) -> Solve:
    """Gauss-Newton with a line search and soft limits, 2 to 6 iterations a frame.

    With `sequence`, that result is the start for 2 to 6 iterations of its whole-clip solver, with a smoothness term.
    """
    from pymomentum import geometry, solver2

    hinges, targets = _hinges(capture), capture.points(capture.truth).astype("f4")
    joints, joint_of, channels = _momentum_joints(capture, hinges)
    skeleton = geometry.Skeleton(
        [geometry.Joint(f"j{n}", up, np.float32([0, 0, 0, 1]), np.float32(at)) for n, (up, at) in enumerate(joints)]
    )
    shape = 7 * len(joints), len(channels)
    matrix = scipy.sparse.csr_matrix((np.ones(shape[1], "f4"), (channels, range(shape[1]))), shape)
    transform = geometry.ParameterTransform([f"p{channel}" for channel in channels], skeleton, matrix)
    limits = [geometry.ParameterLimit.create_minmax(6 + n, hinge.low, hinge.high) for n, hinge in enumerate(hinges)]
    character = geometry.Character(capture.name, skeleton, transform).with_parameter_limits(limits)
    options = solver2.GaussNewtonSolverOptions()
    options.regularization, options.threshold, options.do_line_search = 1e-3, 1e3, True
    options.min_iterations, options.max_iterations = 2, 6
    root = capture.heads(capture.truth[0])[0, 0], rotations.to_euler(capture.truth.rotation[0, 0], "XYZ")
    effectors = [joint_of[capture.skeleton.index(bone)] for bone in capture.effectors]

    def smoothed(start):
        function, kept = solver2.SequenceSolverFunction(character, len(targets)), []
        for frame, points in enumerate(targets):
            kept += [solver2.PositionErrorFunction(character), solver2.LimitErrorFunction(character, weight=0.01)]
            for joint, point in zip(effectors, points, strict=True):
                kept[-2].add_constraint(joint, target=point)
            for error in kept[-2:]:
                function.add_error_function(frame, error)
        kept.append(solver2.ModelParametersSequenceErrorFunction(character, weight=SEQUENCE_SMOOTHNESS))
        function.add_sequence_error_function_all_frames(kept[-1])
        settings = solver2.SequenceCholeskySolverOptions()
        settings.regularization, settings.threshold, settings.do_line_search = 1e-3, 1e3, True
        settings.min_iterations, settings.max_iterations, settings.multithreaded = 2, 6, False
        return solver2.solve_sequence(function, start, settings, solver_type=solver2.SequenceSolverType.Cholesky)

    def solve():
        goals, answers = (
            solver2.PositionErrorFunction(character),
            [np.float32([*root[0], *root[1], *(h.first for h in hinges)])],
        )
        errors = [goals, solver2.LimitErrorFunction(character, weight=0.01)]
        solver = solver2.GaussNewtonSolver(function := solver2.SkeletonSolverFunction(character, errors), options)
        for points in targets:
            goals.clear_constraints()
            for joint, point in zip(effectors, points, strict=True):
                goals.add_constraint(joint, target=point)
            answers.append(solver.solve(answers[-1]))
        del solver, function
        found = smoothed(np.array(answers[1:])) if sequence else answers[1:]
        places, turns, angles = np.split(np.array(found, float), [3, 6], 1)
        return lambda: _posed(capture, hinges, places, rotations.from_euler(turns, "XYZ"), angles)

    return solve


def _momentum_joints(capture: Capture, hinges: list[_Hinge]) -> tuple[list, dict[int, int], list[int]]:
    """Each joint's parent and offset, each bone's last joint, and each parameter's channel.

    A joint of Momentum turns by Rz Ry Rx, so a bone with another order takes a further joint wherever it departs.
    """
    skeleton = capture.skeleton
    joints, joint_of, channels = [(-1, np.zeros(3))], {0: 0}, list(range(6))
    for bone in sorted(skeleton.needed_for(map(skeleton.index, capture.effectors)))[1:]:
        joints.append((joint_of[skeleton.parents[bone]], skeleton.bones[bone].offset))
        last_axis = 3
        for hinge in (hinge for hinge in hinges if hinge.bone == bone):
            if hinge.axis > last_axis:
                joints.append((len(joints) - 1, np.zeros(3)))
            channels.append(7 * (len(joints) - 1) + 3 + hinge.axis)
            last_axis = hinge.axis
        joint_of[bone] = len(joints) - 1
    return joints, joint_of, channels
