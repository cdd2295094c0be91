"""Faults in time: pops, and a loop's open seam. Lengths in the constants are shares of the figure's height."""

from collections.abc import Iterator

import numpy as np
import scipy

from ..arrays import Floats, apply, norm, runs, transposed, unit
from ..figure import rotations
from ..motion.loops import LOOP_TURN, seam_step
from .finding import Fault, Kind
from .subject import Subject, judged_bones

_LEVER = 0.025  # a bone's rotation is measured on points this far along its axes
_POP = 0.025
_FOOT_ACCELERATION = 14  # heights a second squared: at a low frame rate, a swing changes its steps by more than `_POP`
_POP_CONTRAST = 2.0  # a pop exceeds `_POP` by this many of the usual changes of velocity around it, and by a usual step
_NEIGHBOURS = 7  # steps
_SEAM = 0.003


def _probes(subject: Subject, bones: list[int]) -> Floats:
    """The world positions (F, n, 3, 3) of each bone's head, and of a point on its X and on its Y axis."""
    heads = subject.world[:, bones][:, :, None, :3, 3]
    axes = unit(transposed(subject.world[:, bones, :3, :2]))
    toes = {limb.toe for limb in subject.body.limbs}  # captures seldom record their rotation well
    levers = np.array([_LEVER * subject.height * (subject.skeleton.names[bone] not in toes) for bone in bones])
    return np.concatenate([heads, heads + levers[:, None, None] * axes], 2)


def _pops(subject: Subject) -> Iterator[Fault]:
    """Steps that differ from the median of the steps around them by far more than those differ among themselves.

    A median follows any steady change of velocity and a sudden one, such as a landing, but not a jump in position.
    """
    if len(subject.world) < (_NEIGHBOURS + 2 if subject.loop else 5):  # each step of a shorter cycle is unlike the rest
        return
    bones = judged_bones(subject.skeleton, subject.body)
    steps = np.diff(_probes(subject, bones), axis=0)
    reach, least = _NEIGHBOURS // 2, max(_POP, _FOOT_ACCELERATION / subject.frame_rate**2) * subject.height
    padded = np.pad(steps, [(reach, reach), (0, 0), (0, 0), (0, 0)], "symmetric")
    changes = norm(np.diff(padded, axis=0))
    # Medians are slow, so they are taken only beside a change of velocity that is large enough.
    rows, columns, probes = np.nonzero(
        scipy.ndimage.maximum_filter1d(changes, 3, axis=0)[reach:][: len(steps)] > least / 2
    )
    around = padded[rows[:, None] + np.arange(_NEIGHBOURS), columns[:, None], probes[:, None]]
    jumps = norm(around[:, reach] - np.median(around, axis=1))
    usual = (
        _POP_CONTRAST * np.sort(norm(np.diff(around, axis=1)), axis=1)[:, 2] + np.sort(norm(around), axis=1)[:, reach]
    )
    sizes = np.zeros(steps.shape[:2])
    np.maximum.at(sizes, (rows, columns), jumps * (jumps > least + usual))
    for first, last in runs(sizes.max(1) > 0):
        step, column = divmod(int(sizes[first : last + 1].argmax()), len(bones))
        yield Fault(
            subject.skeleton.names[bones[column]], first, last + 1, first + step + 1, float(sizes[first + step, column])
        )


def _seam(subject: Subject) -> Iterator[Fault]:
    """The gap between a loop's end and its start, apart from the travel and turn of the root.

    The last frame may repeat the first or come just before it, whichever fits better.
    """
    if not subject.loop or len(subject.world) < 4:
        return
    # A root bone that stays behind while the pelvis travels is no part of the figure.
    above = set(subject.skeleton.lineage(subject.root)) - {subject.root}
    bones = [bone for bone in judged_bones(subject.skeleton, subject.body) if bone not in above]
    last = len(subject.world) - 1
    opening, closing = np.split(_probes(subject, bones)[[0, 1, 2, 3, -4, -3, -2, -1]], 2)
    root = bones.index(subject.root)
    turns = rotations.rotation_part(subject.world[[0, -1], subject.root])
    yaw = rotations.matrix_to_vector(turns[0] @ turns[1].T)[2]
    back = rotations.vector_to_matrix(np.array([0, 0, yaw * (abs(yaw) > LOOP_TURN)]))
    closing = apply(back, closing)
    start, end, steps = opening[0], closing[-1], np.concatenate(np.diff([opening, closing], axis=1))
    onward, uncertainty = seam_step(steps)
    roughness = np.maximum(norm(steps[-1] - steps[0]) / 2, uncertainty)
    gaps = []
    for gap, allowance in ((start - end, 0.0), (start - end - onward, roughness)):
        travel = gap[root, 0] * (1, 1, abs(gap[root, 0, 2]) > 0.05 * subject.height)
        gaps.append((norm(gap - travel) - allowance).max(1))
    best = min(gaps, key=np.max)
    if best.max() > _SEAM * subject.height:
        yield Fault(subject.skeleton.names[bones[best.argmax()]], last, last, last, float(best.max()))


POP = Kind("POP", "Pop", "pops by {}", "Fade the goal there in and out, or mend the source's keys.", _pops)
SEAM = Kind(
    "SEAM", "Open seam", "jumps {} at the loop's seam", "Bake with Loop on, and end each goal where it starts.", _seam
)
