"""Finds feet and hands that are not children of their limbs.

A rig that was animated with IK is often exported so: each foot was its leg's IK target, and hangs from the root.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ..arrays import norm
from . import names
from .body import ARM, LEG
from .limbs import off_line
from .schemes import ENDS
from .shape import NONE, Shape, angle_between

_SHORTEST_UPPER = 0.06  # of the skeleton's span
_LOWER_TO_UPPER = (0.55, 1.7)  # the range of the ratio of a limb's two segments
_MOST_BEND, _MOST_BEND_IF_SURE = np.radians(60), np.radians(150)  # of the knee or elbow at rest
_MOST_STRETCH = 0.1  # the median change of the lower segment's length in the clip, as a share of it
_STRAIGHT = 0.025  # how far a twist bone may lie off its segment, as a share of it
_RIGID = 0.005  # and the change below which the clip shows that the two bones belong together
_MOST_PIECES = 4  # into which twist bones split a segment
_MOST = 0.7  # of the bones
_SAME_PLACE = 0.2  # of the upper segment


def find_loose_ends(shape: Shape) -> dict[int, int]:
    """Maps each loose foot or hand to the bone at whose end it sits: a shin, a forearm or an animal's metatarsal."""
    ends: dict[int, int] = {}
    if len(shape.parents) < len(shape.skeleton):  # a control rig, whose loose bones are its IK controls
        return ends
    for _, end, lower in sorted(_candidates(shape)):
        if end not in ends and lower not in ends.values() and ends.keys().isdisjoint(shape.lineage(lower)):
            ends[end] = lower
    return ends


def _candidates(shape: Shape) -> Iterator[tuple[float, int, int]]:
    """A cost, an end and a lower bone, for each chain that stops short of a bone in line with it."""
    heads, shortest = shape.heads[shape.REST], _SHORTEST_UPPER * shape.span()
    for lower, upper in _last_segments(shape):
        length = shape.distance(upper, lower)
        if length <= shortest or shape.distance(lower, shape.parents[lower]) < _SAME_PLACE * length:
            continue
        ends = np.array(_free_bones(shape, upper), int)
        offsets, (least, most) = heads[ends] - heads[lower], _LOWER_TO_UPPER
        bends = angle_between(heads[lower] - heads[upper], offsets)
        in_reach = (least * length < norm(offsets)) & (norm(offsets) < most * length) & (bends < _MOST_BEND_IF_SURE)
        for end, bend in zip(ends[in_reach].tolist(), bends[in_reach].tolist(), strict=True):
            named = _is_named_end(shape, end)
            if _is_named_end(shape, lower) and not named:
                continue
            follows = _follows(shape, lower, end)
            if (bend < _MOST_BEND or named or follows) and _could_end(shape, lower, end, length):
                yield bend - np.pi * (named + follows) - 0.01 * bool(shape.children[end]), end, lower


def _last_segments(shape: Shape) -> Iterator[tuple[int, int]]:
    """Each bone that ends a chain, leaves aside, with each ancestor that reaches it in a straight line."""
    heads = shape.heads[shape.REST]
    for lower, parent in shape.parents.items():
        is_last = parent != NONE and not any(shape.children[child] for child in shape.children[lower])
        if is_last and shape.chain(parent)[1] == lower:
            for upper in islice(shape.lineage(parent), _MOST_PIECES):
                if (off_line(heads[upper], heads[lower], heads[shape.between(upper, lower)]) > _STRAIGHT).any():
                    break
                yield lower, upper


def _free_bones(shape: Shape, upper: int) -> list[int]:
    """The other roots, and the other children of the bones that carry most of the skeleton, also through a group."""
    line = list(shape.lineage(upper))
    carriers = [bone for bone in line[1:] if shape.count[bone] > _MOST * shape.count[line[-1]]]
    bones = [bone for above in (*carriers, NONE) for bone in shape.children[above] if bone not in line]
    groups = [bone for bone in bones if shape.distance(bone, shape.parents[bone]) <= 1e-6 * shape.reach[bone]]
    bones += [child for group in groups for child in shape.children[group]]
    controls = [bone for bone in bones if not _is_named_end(shape, bone)]
    return bones + [child for bone in controls for child in shape.children[bone] if _is_named_end(shape, child)]


def _follows(shape: Shape, lower: int, end: int) -> bool:
    """Whether the clip moves `end` against its parent, and keeps it at one distance from `lower`."""
    gaps = norm(shape.heads[shape.FRAMES, end] - shape.heads[shape.FRAMES, lower])
    travel = norm(np.ptp(shape.poses.location[shape.FRAMES, end], axis=0))
    return bool(
        np.median(np.abs(gaps - np.median(gaps))) < _RIGID * min(travel, gaps.min()) and travel > 0.2 * gaps.min()
    )


def _could_end(shape: Shape, lower: int, end: int, upper_length: float) -> bool:
    length = shape.distance(lower, end)
    size = max((shape.reach[child] for child in shape.children[end]), default=0.0)
    if size > 1.2 * upper_length:
        return False
    stretch = norm(shape.heads[shape.FRAMES, end] - shape.heads[shape.FRAMES, lower]) / length - 1
    if len(stretch) > 1 and np.median(np.abs(stretch)) > _MOST_STRETCH:
        return False
    # A bone that is there already is either a real foot, and `end` its IK target, or an exporter's end marker.
    near = np.flatnonzero(norm(shape.heads[shape.REST] - shape.heads[shape.REST, end]) < _SAME_PLACE * length).tolist()
    rivals = {shape.parents.get(bone, NONE) for bone in near if _continues_a_limb(shape, bone, end)}
    if rivals - {lower} or any(_is_named_end(shape, bone) for bone in shape.children[lower]):
        return False
    return not rivals or bool(shape.children[end]) or _is_named_end(shape, end)


def _continues_a_limb(shape: Shape, bone: int, end: int) -> bool:
    """Whether a bone lies deep in a branch other than that of `end`."""
    return len(shape.between(shape.meeting(bone, end), bone)) > 1 and end not in shape.lineage(bone)


def _is_named_end(shape: Shape, bone: int) -> bool:
    return names.part(shape.name(bone)) in (*ENDS[LEG], *ENDS[ARM])
