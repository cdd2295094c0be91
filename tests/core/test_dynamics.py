import numpy as np
import pytest

from ikcore import Bone, Joint, Pose, Skeleton
from ikcore.arrays import affine, unit
from ikcore.figure import rotations
from ikcore.figure.masses import Masses
from ikcore.physics.dynamics import charts
from ikcore.physics.dynamics.body import Body
from ikcore.physics.dynamics.movement import Loads, Movement, wrenches

MOMENTS = 3


def random_tree(rng, joints):
    bones = []
    for index, joint in enumerate(joints):
        offset = affine(rotations.to_matrix(unit(rng.normal(size=4))), rng.normal(size=3) / 3)
        bones.append(
            Bone(f"b{index}", f"b{rng.integers(max(index - 3, 0), index)}" if index else None, offset, 0.3, joint)
        )
    shape = rng.normal(size=(len(bones), 3, 3)) / 5
    spread = shape @ shape.swapaxes(1, 2)
    inertia = np.trace(spread, axis1=1, axis2=2)[:, None, None] * np.eye(3) - spread
    return Skeleton(bones), Masses(rng.uniform(0.5, 3, len(bones)), rng.normal(size=(len(bones), 3)) / 5, inertia)


def words(values):
    return " ".join(map(repr, np.ravel(values).tolist()))


def mujoco_body(skeleton, masses, bone, kinds):
    rest, joint = skeleton.bones[bone].rest, skeleton.bones[bone].joint
    axis = rotations.to_matrix(np.array(joint.axes))[:, 0]
    joints = {
        "hinge": f'<joint axis="{words(axis)}"/>',
        "slider": '<joint type="slide" axis="0 1 0"/>',
        "ball": '<joint type="ball"/>',
        "floating": "".join(f'<joint type="slide" axis="{words(row)}"/>' for row in np.eye(3)) + '<joint type="ball"/>',
    }
    principal, axes = np.linalg.eigh(masses.inertia[bone])
    axes *= np.linalg.det(axes)
    return (
        f'<body name="b{bone}" pos="{words(rest[:3, 3])}" quat="{words(rotations.from_matrix(rest[:3, :3]))}">'
        f'{joints[kinds[bone]]}<inertial mass="{masses.mass[bone]}" pos="{words(masses.centre[bone])}" '
        f'quat="{words(rotations.from_matrix(axes))}" diaginertia="{words(principal)}"/>'
        + "".join(mujoco_body(skeleton, masses, child, kinds) for child in np.flatnonzero(skeleton.parents == bone))
        + "</body>"
    )


def mujoco_state(kind, channels):
    """A joint's position, velocity and acceleration as MuJoCo has them, from its jet (3, 10) of unit channels."""
    if kind in ("hinge", "slider"):
        return channels[:, [3 if kind == "hinge" else 1]]
    turn = charts.quaternions("QUATERNION", channels[:, 3:7])
    state = [turn[0], *(2 * rotations.multiply(rotations.inverse(turn[0]), turn[1:])[:, 1:])]
    return [np.append(channels[order, :3], state[order]) for order in range(3)] if kind == "floating" else state


@pytest.mark.parametrize("seed", range(6))
def test_torques_momentum_and_energy_agree_with_mujoco(seed):
    mujoco = pytest.importorskip("mujoco")
    rng = np.random.default_rng(seed)
    kinds = ["floating" if seed % 2 else "ball", *rng.choice(["hinge", "slider", "ball"], 11)]
    plain = {"slider": Joint.slider("Y"), "ball": Joint(), "floating": Joint.floating()}
    skeleton, masses = random_tree(rng, [plain.get(kind) or Joint.hinge(rng.normal(size=3)) for kind in kinds])
    places = {"hinge": [3], "slider": [1], "ball": range(3, 7), "floating": range(7)}
    free = [(bone, place) for bone, kind in enumerate(kinds) for place in places[kind]]
    modes = ["SWING_TWIST" if kind in ("hinge", "slider") else "QUATERNION" for kind in kinds]
    body = Body(skeleton, masses, modes, free, rng.normal(size=3) * 6, slanted=True)
    channels = np.zeros((3, MOMENTS, len(kinds), 10))
    channels[0, ..., 7:] = 1
    channels[:, :, *body.free.T] = rng.normal(size=(3, MOMENTS, len(free))) * [[[1]], [[3]], [[9]]]
    movement = Movement(body, channels)

    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><option gravity="{words(body.gravity)}"/>'
        f"<worldbody>{mujoco_body(skeleton, masses, 0, kinds)}</worldbody></mujoco>"
    )
    data = mujoco.MjData(model)
    order = [int(model.body(index).name[1:]) for index in range(1, model.nbody)]
    drives = np.concatenate([np.flatnonzero(body.drives[:, 0] == bone) for bone in order])
    for moment in range(MOMENTS):
        states = [mujoco_state(kinds[bone], channels[:, moment, bone]) for bone in order]
        data.qpos, data.qvel, data.qacc = (np.concatenate(part) for part in zip(*states, strict=True))
        mujoco.mj_inverse(model, data)
        for compute in (mujoco.mj_subtreeVel, mujoco.mj_energyPos, mujoco.mj_energyVel):
            compute(model, data)
        for ours, theirs in (
            (movement.torques().value[:, drives], data.qfrc_inverse),
            (movement.centre_of_mass().value, data.subtree_com[1]),
            (movement.momentum().value, data.subtree_linvel[1] * masses.total),
            (movement.angular_momentum().value, data.subtree_angmom[1]),
            (movement.potential_energy().value, data.energy[0]),
            (movement.kinetic_energy().value, data.energy[1]),
        ):
            assert np.abs(ours[moment] - theirs).max() < 1e-11 * np.abs(theirs).max()


def awkward_body(rng):
    """Every chart, slanted axes, slides, and scale and placement that are uneven, mirrored and changing."""
    joints = [Joint(slide=Joint.floating().slide, axes=tuple(unit(rng.normal(size=4)))) for _ in charts.CHARTS]
    skeleton, masses = random_tree(rng, joints)
    free = [(bone, place) for bone, chart in enumerate(charts.CHARTS) for place in range(3 + charts.width(chart))]
    channels = rng.normal(size=(3, MOMENTS, len(joints), 10))
    channels[..., 7:] /= 10
    channels[0, ..., 7:] += 1
    channels[0, 0, 2, 3:7] = 0
    placement = rng.normal(size=(3, MOMENTS, 4, 4)) / 10 * [[1], [1], [1], [0]]
    placement[0] += np.diag([-1, 1, 1, 1])
    return Body(skeleton, masses, charts.CHARTS, free, slanted=True), channels, placement


def quantities(movement):
    moving = [quantity for order in range(3) for quantity in (movement.frame(7, order), movement.centre_of_mass(order))]
    energies = [movement.kinetic_energy(), movement.potential_energy()]
    return [movement.torques(), movement.angular_momentum(), *energies, *moving]


@pytest.mark.parametrize("seed", range(3))
def test_every_slope_agrees_with_finite_differences(seed):
    rng = np.random.default_rng(seed)
    body, channels, placement = awkward_body(rng)
    units = wrenches(rng.normal(size=(MOMENTS, 3)), rng.normal(size=(MOMENTS, 3, 3)))
    amounts = rng.normal(size=(MOMENTS, 6)) * 30

    def at(change, slopes=False):
        moved = channels.copy()
        moved[:, :, *body.free.T] += change[:, None, :-6]
        loads = Loads(np.full(6, 6), units, amounts + change[0, -6:])
        return quantities(Movement(body, moved, placement, slopes, loads))

    linear = at(np.zeros((3, len(body.free) + 6)), slopes=True)
    for change in rng.normal(size=(4, 3, len(body.free) + 6)) * 1e-6:
        for quantity, ahead, behind in zip(linear, at(change), at(-change), strict=True):
            measured = (ahead.value - behind.value) / 2
            assert np.abs((quantity.jacobian * change).sum((-2, -1)) - measured).max() < 1e-6 * np.abs(measured).max()


def test_the_jets_are_the_skeletons_matrices_and_their_derivatives_in_time():
    body, channels, placement = awkward_body(np.random.default_rng(0))

    def world(time):
        now, placed = (jet[0] + time * jet[1] + time**2 / 2 * jet[2] for jet in (channels, placement))
        return body.skeleton.world(Pose(now[..., :3], body.rotation(now), now[..., 7:], placed))

    step = 1e-4
    behind, now, ahead = map(world, (-step, 0, step))
    measured = [now, (ahead - behind) / (2 * step), (ahead - 2 * now + behind) / step**2]
    assert Movement(body, channels, placement).world == pytest.approx(np.array(measured), rel=1e-4, abs=1e-4)
