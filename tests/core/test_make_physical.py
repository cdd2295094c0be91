from dataclasses import replace

import numpy as np
import pytest
import scipy

from benchmarks import physics_measures as measures
from benchmarks import physics_scenes as scenes
from ikcore import Masses, Problem, check_motion
from ikcore.anatomy import Shape, Stance, find_body
from ikcore.anatomy.surface import fit_surface
from ikcore.arrays import affine, norm
from ikcore.figure import rotations
from ikcore.motion import Contact, Ground, Spot
from ikcore.motion.terrain import Mesh, Terrain
from ikcore.physics import Physics, PhysicsError, make_physical
from ikcore.physics.physical import motion, path

FLOOR = Ground(floor=np.eye(4)[None])
STAND, CROUCH = scenes.STANDING, {"hips": (0, 0, -0.25), "thigh": -45, "shin": 90, "foot": -45, "spine_001": 30}
TUCK = {"thigh": -100, "shin": 120, "spine_001": 25, "upper_arm": -50}
FLIGHT = slice(scenes.TAKE_OFF, scenes.TOUCH_DOWN + 1)


def jump(spin=False):
    problem, physics = scenes.floaty_jump(spin)
    return replace(problem, goals=[]), physics, find_body(Shape(problem.skeleton, problem.source[:1]))


def pushes(world, physics):
    """The ground's force on each inner frame, in weights."""
    return (np.diff(physics.masses.centre_of_mass(world), 2, axis=0) * physics.frame_rate**2 - physics.gravity) / 9.81


def blocked(poses, spins=None, scale=1.0, heading=0.0):
    """Key poses by frame with eased keys, and the body's backward turn in degrees at each."""
    skeleton, frames = scenes.humanoid(), np.arange(max(poses) + 1)
    each, clip = [scenes.posed(skeleton, **pose) for pose in poses.values()], skeleton.rest_pose(len(frames))
    for part in ("location", "rotation"):
        values = np.concatenate([vars(pose)[part] for pose in each])
        vars(clip)[part][:] = scipy.interpolate.PchipInterpolator(list(poses), values)(frames)
    if spins:
        angles = np.radians(scipy.interpolate.PchipInterpolator(list(poses), spins)(frames))
        clip.rotation[:, 0] = rotations.from_vector(np.outer(-angles, (1, 0, 0)))
    clip.placement[:] = affine(scale * rotations.to_matrix(rotations.from_vector(np.array([0, 0, heading]))))
    physics = Physics(Masses.from_bones(skeleton), scenes.FPS, gravity=(0, 0, -9.81 * scale))
    return Problem(skeleton, [], clip, scenes.HIPS), physics, find_body(Shape(skeleton, skeleton.rest_pose()))


def at(pose, y, z):
    """A pose, moved back by y and up by z."""
    return pose | {"hips": np.add(pose.get("hips", (0, 0, 0)), (0, y, z))}


def backflip(**options):
    reach = STAND | {"upper_arm": -130}
    poses = {0: STAND, 10: CROUCH, 16: reach, 24: at(TUCK, 0.15, 0.65), 33: at(STAND, 0.3, 0)}
    return blocked(poses | {39: at(CROUCH, 0.3, 0), 52: at(STAND, 0.3, 0)}, [0, 0, 0, 175, 360, 360, 360], **options)


def run(stride):
    """One cycle of 16 frames: contact, down, push and flight."""
    steps = [((-28, 18, 5), (22, 75, 0), -0.04), ((-22, 48, -26), (-5, 105, 0), -0.08)]
    steps += [((20, 18, 0), (-50, 95, -20), -0.03), ((28, 45, 0), (-52, 55, 0), 0.06)]
    poses = {}
    for number in range(9):
        *legs, rise = steps[number % 4]
        poses[2 * number] = {"hips": (0, -stride * number / 4, rise), "forearm": -80}
        for side, angles in zip("LR" if number % 8 < 4 else "RL", legs, strict=True):
            poses[2 * number] |= {
                f"{part}_{side}": a for part, a in zip(("thigh", "shin", "foot"), angles, strict=True)
            }
    return blocked(poses)


def soles(problem, body, world):
    """The corners (F, 2, 6, 3) of both soles."""
    fitted = fit_surface(Stance(Shape(problem.skeleton, problem.skeleton.rest_pose()), body)).soles
    return fitted, np.stack([sole.placed(problem.skeleton, world).reshape(-1, 6, 3) for sole in fitted], 1)


def on_floor(problem, physics, body, ground=FLOOR, **options):
    """The corrected motion, and the corners of its soles."""
    fitted, _ = soles(problem, body, problem.skeleton.rest[None])
    height = 1.75 * np.linalg.det(problem.source.placement[0]) ** (1 / 3)
    found = make_physical(problem, physics, body, soles=fitted, ground=ground, height=height, **options)
    return found, soles(problem, body, found.result.world)[1]


def impossible(problem, pose, physics, body, **options):
    found = check_motion(problem.skeleton, pose, body, frame_rate=scenes.FPS, masses=physics.masses, **options)
    return [(finding.first, finding.last) for finding in found if finding.kind == "IMPOSSIBLE"]


def knee(world, skeleton):
    thigh, shin = (world[:, skeleton.index(bone), :3, 1] for bone in ("thigh.L", "shin.L"))
    return np.degrees(np.arccos((thigh * shin).sum(1) / norm(thigh) / norm(shin)))


@pytest.mark.parametrize(("scale", "heading"), [(1, 0), (100, 2.1)])
def test_a_backflip_leaves_from_the_toes_keeps_its_spin_and_absorbs_its_landing(scale, heading):
    problem, physics, body = backflip(scale=scale, heading=heading)
    found, corners = on_floor(problem, physics, body)
    world, corners = found.result.world, corners / scale
    assert [(flight.take_off, flight.landing) for flight in found.flights] == [(16, 33)]
    assert measures.parabola_miss(world[16:34], physics) < 0.002 * scale
    drift, size = measures.momentum_drift(world[16:34], physics)
    assert drift < 0.02 * size
    assert corners[..., 2].min() > -0.002
    assert corners[16, :, :2, 2].min() > 0.06  # the heels are up
    assert knee(world, problem.skeleton)[16] < 25 < 80 < knee(world, problem.skeleton)[38]
    assert np.abs(np.diff(knee(world, problem.skeleton)[16:34])).max() < 25
    assert norm(corners[:17, :, 4:] - corners[0, :, 4:]).max() < 0.005
    assert pushes(world, physics)[:, 2].max() < 4.5 * scale
    assert np.ptp(np.linalg.solve(problem.source.placement[0], world[:, 0])[:, 0, 3]) < 1e-3  # no sway to the side
    assert measures.limit_excess(found.result.pose, problem.skeleton) < 0.01
    assert impossible(problem, problem.source, physics, body)
    assert not impossible(problem, found.result.pose, physics, body)


def test_the_centre_of_pressure_stays_in_the_soles_and_the_push_within_friction():
    problem, physics, body = backflip()
    physics = replace(physics, friction=0.35)
    found, corners = on_floor(problem, physics, body)
    world, force = found.result.world, pushes(found.result.world, physics)
    torque = np.diff(measures.angular_momenta(world, physics), axis=0) * scenes.FPS / (9.81 * physics.masses.total)
    centre, loaded = physics.masses.centre_of_mass(world)[1:-1], force[:, 2] > 0.3
    assert (norm(force[:, :2]) < 0.35 * 1.04 * force[:, 2] + 0.05).all()
    pressure = centre[:, 1] + (torque[:, 0] - centre[:, 2] * force[:, 1]) / force[:, 2]
    along = corners[1:-1, ..., 1].reshape(len(force), -1)
    assert np.maximum(along.min(1) - pressure, pressure - along.max(1))[loaded].max() < 0.02


def test_a_joint_limit_shapes_the_path_instead_of_jolting_it():
    problem, physics, body = backflip()
    stiff = scenes.ball((-125, 8), (-40, 40), (-40, 40))
    bones = [replace(bone, joint=stiff) if "thigh" in bone.name else bone for bone in problem.skeleton.bones]
    found, _ = on_floor(replace(problem, skeleton=type(problem.skeleton)(bones)), physics, body)
    assert measures.parabola_miss(found.result.world[16:34], physics) < 0.004
    assert found.result.misses[1].met.all()


@pytest.mark.parametrize("stride", [1.25, 0])
def test_a_run_cycle_flies_stands_on_the_floor_and_closes(stride):
    problem, physics, body = run(stride)
    found, corners = on_floor(problem, physics, body, loop=True)
    world, lowest = found.result.world, corners[..., 2].min((1, 2))
    assert world[-1, :, :3, 3] - world[0, :, :3, 3] == pytest.approx(np.tile((0, -2 * stride, 0), (16, 1)), abs=2e-4)
    assert len(found.flights) == 2
    for flight in found.flights:
        assert np.abs(pushes(world, physics)[flight.take_off : flight.landing - 1]).max() < 0.05
    assert lowest.min() > -0.002
    assert lowest[[1, 2, 3, 9, 10, 11]].max() < 0.002
    assert not found.warnings


def test_a_jump_on_to_a_box_lands_on_it():
    up = {26: at(TUCK, -0.35, 0.6), 30: at(STAND, -0.7, 0.35), 36: at(CROUCH, -0.7, 0.35), 48: at(STAND, -0.7, 0.35)}
    problem, physics, body = blocked({0: STAND, 10: CROUCH, 18: STAND} | up)
    corners = [(x, y, z) for y, z in ((3, 0), (-0.45, 0), (-0.45, 0.38), (-3, 0.38)) for x in (-2, 2)]
    box = Terrain([Mesh(corners, [(n, n + 1, n + 2) for n in range(6)])], 0.5)
    found, corners = on_floor(problem, physics, body, Ground(floor=box))
    assert corners[30:, ..., 2].min((1, 2)) == pytest.approx(0.38, abs=0.002)
    assert measures.parabola_miss(found.result.world[18:31], physics) < 0.002


def test_strength_scales_the_correction():
    problem, physics, body = jump()
    source = problem.skeleton.world(problem.source)[FLIGHT]
    worlds = [make_physical(problem, physics, body, strength=each).result.world[FLIGHT] for each in (0, 0.5)]
    shares = [measures.parabola_miss(world, physics) / measures.parabola_miss(source, physics) for world in worlds]
    assert shares == pytest.approx([1, 0.5], abs=0.2)


def test_a_recorded_motion_is_trusted_unless_a_flight_is_impossible():
    problem, physics, body = backflip()
    made = on_floor(problem, physics, body, recorded=True)[0].result
    assert measures.parabola_miss(made.world[16:34], physics) < 0.002
    wrong = physics.masses.with_mass(problem.skeleton, {"spine.006": 8})
    again = on_floor(replace(problem, source=made.pose), replace(physics, masses=wrong), body, recorded=True)[0].result
    assert norm((again.world - made.world)[..., :3, 3]).max() < 0.06


def test_a_recorded_body_that_does_not_fall_between_low_steps_is_not_flying():
    problem, physics, body = blocked({0: STAND, 12: STAND, 17: at(STAND, 0, 0.09), 22: STAND, 34: STAND})
    feet = [Spot(limb.sole) for limb in body.legs]
    contacts = [Contact(foot, *frames) for foot in feet for frames in ((0, 12), (22, 34))]
    keyed, recorded = (
        make_physical(problem, physics, body, ground=FLOOR, contacts=contacts, recorded=each) for each in (False, True)
    )
    assert (len(keyed.flights), len(recorded.flights)) == (1, 0)


def test_the_jacobians_of_the_centroidal_terms_match_finite_differences(monkeypatch):
    problems, solve = [], path.least_move
    monkeypatch.setattr(motion, "least_move", lambda *given: problems.append(given) or solve(*given))
    make_physical(*jump(spin=True))
    (terms, start, _), step = problems[1], np.random.default_rng(0).normal(0, 1e-6, len(problems[1][1]))
    for term in terms:
        for rows, ahead, behind in zip(*(term.rows(start + way * step, True) for way in (0, 1, -1)), strict=True):
            change = (rows.jacobian @ step[rows.columns][..., None])[..., 0]
            assert change == pytest.approx((ahead.values - behind.values) / 2, rel=1e-4, abs=1e-9)


def test_a_floaty_jump_with_no_pins_obeys_the_laws_and_keeps_its_arms():
    problem, physics, body = jump()
    found = make_physical(problem, physics, body)
    world, (flight,) = found.result.world, found.flights
    assert (flight.take_off, flight.landing) == (scenes.TAKE_OFF, scenes.TOUCH_DOWN)
    assert measures.parabola_miss(problem.skeleton.world(problem.source)[FLIGHT], physics) > 0.05
    assert measures.parabola_miss(world[FLIGHT], physics) < 0.002
    assert measures.momentum_drift(world[FLIGHT], physics)[0] < 0.5
    force = pushes(world, physics)
    assert -0.05 < force[:, 2].min() < force[:, 2].max() < 5
    assert (np.linalg.norm(force[:, :2], axis=1) < physics.friction * force[:, 2] + 0.1).all()
    assert found.result.met
    turned = {name.split(".")[0] for name in np.array(problem.skeleton.names)[found.result.turned]}
    assert turned.isdisjoint({"upper_arm", "forearm", "hand"})


def test_a_flight_that_is_far_too_long_is_named_and_left_alone():
    problem, physics, body = jump()
    rows = np.insert(np.arange(problem.frames), 24, [24] * 30)
    contacts = [Contact(Spot(foot, carrier=foot), *frames) for foot in scenes.FEET for frames in ((0, 17), (60, 78))]
    found = make_physical(replace(problem, source=problem.source[rows]), physics, body, contacts=contacts, origin=1)
    assert found.flights[0].natural in range(10, 15)
    assert "from frame 18 to 61 takes 43 frames" in found.warnings[0]
    assert found.result.world[:, 0, 2, 3].max() < problem.skeleton.world(problem.source)[:, 0, 2, 3].max() + 0.05


def test_unusable_input_is_refused():
    problem, physics, body = jump()
    with pytest.raises(PhysicsError, match="floating"):
        make_physical(replace(problem, floating=None), physics, body)
    with pytest.raises(PhysicsError, match="Gravity"):
        make_physical(problem, replace(physics, gravity=(0, 0, 0)), body)
    with pytest.raises(PhysicsError, match="no legs"):
        make_physical(problem, physics, replace(body, limbs=()))
    with pytest.raises(PhysicsError, match="strength"):
        make_physical(problem, physics, body, strength=2)
