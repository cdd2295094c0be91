import numpy as np
import paper_figures as scenes
from figures import past_limits

from ikcore.arrays import norm


def place(result, bone):
    return result.world[:, result.problem.skeleton.index(bone)]


def test_a_grouped_spine_looks_down_the_tube_with_the_smoother_bend():
    grouped, free = scenes.looking_down_a_tube(True), scenes.looking_down_a_tube(False)
    for result in (grouped, free):
        assert len(result.misses) == 6
        assert result.met
        assert past_limits(result.problem, result.pose) < 1e-4
    even, uneven = (norm(np.diff(scenes.spine_angles(result), axis=0)).sum() for result in (grouped, free))
    assert even < 1e-3
    assert uneven > 1


def test_a_rigid_torso_reaches_too_with_less_twist_and_side_bend():
    loose, rigid = scenes.reaching(), scenes.reaching(rigidity=0.8)
    assert not scenes.reaching(chain_length=3).met
    assert loose.met
    assert rigid.met
    loose_turn, rigid_turn = (np.abs(scenes.spine_angles(result)).sum(0) for result in (loose, rigid))
    assert rigid_turn[1:].sum() < 0.8 * loose_turn[1:].sum()
    assert rigid_turn[0] > loose_turn[0]


def test_a_pinned_hand_holds_while_its_elbow_is_dragged():
    result = scenes.dragging_an_elbow()
    hand, elbow = place(result, "hand.R"), place(result, "forearm.R")[:, :3, 3]
    assert np.abs(hand - hand[0]).max() < 1e-3
    assert result.misses[0].met.all()
    assert norm(elbow[-1] - elbow[0]) > 0.15
    assert norm(np.diff(elbow, axis=0)).max() < 0.04


def test_a_figure_leans_to_stay_over_one_foot():
    (falling, masses), (balanced, _) = scenes.on_one_foot(False), scenes.on_one_foot(True)
    assert balanced.met
    assert masses.centre_of_mass(falling.world)[0, 0] < 0
    x, y, _ = masses.centre_of_mass(balanced.world)[0]
    assert abs(x - 0.1) < 1e-4
    assert -1e-4 < y < 0.18
    assert place(balanced, "head")[0, 0, 3] > place(falling, "head")[0, 0, 3] + 0.1
