import numpy as np
import pytest

from benchmarks import physics_scenes as scenes
from ikcore import Result
from ikcore.optimize.rows import Kind, cost, gradient
from ikcore.physics import Expression, ExpressionError, optimize_motion
from ikcore.physics.dynamics.setting import Setting
from ikcore.physics.spacetime.collocation import Iterate, Window
from ikcore.physics.spacetime.expressions import compiled
from ikcore.physics.spacetime.expressions.library import FUNCTIONS
from ikcore.physics.spacetime.window import Spacetime

PROBLEM, PHYSICS = scenes.floaty_jump()
SETTING = Setting(PROBLEM, PHYSICS)
SPACETIME = Spacetime(SETTING, Result(PROBLEM, PROBLEM.source), Window(4, 12, 8), range(16), extra_frames=[7.5])
AT = SPACETIME.start + np.random.default_rng(0).normal(size=len(SPACETIME.start)) / 10

SAMPLES = [
    'integral(sum(square(torque(b)) for b in joints)) + 2 * at(6, square(force("spine")))',
    'integral(sin(angle("shin.L", d=2).x) * cos(location("spine", 1).y) + tan(angle("hand.L").z), 5, 7.5)',
    'at(7.5, exp(position("hand.L", [0, 0.1, 0], d=1).z / 9) + log(norm(tail("foot.R"))) + cot(centre("spine").z))',
    'at(5, vdot("spine", orientation("spine", 1), orientation("spine", 2)) + sqrt(kinetic_energy()) / mass("spine"))',
    'vcross("thigh.L", orientation("thigh.L"), orientation("thigh.L", d=1)) == cross(momentum(), centre_of_mass(2))',
    'during(6, 9, radians(10) <= transpose(orientation("hand.L")) @ angular_momentum() <= 1)',
    'position("hand.R") - at(start, position("hand.R")) == [0, 0, (frame - start) / fps]',
    'integral(potential_energy()) ** 2 + at(end, dot(gravity, [[1, 0, 0], [0, pi, 0], tail("spine")] @ momentum()))',
]


def rows(text, unknowns=AT, with_jacobian=False):
    return compiled(Expression(text), SETTING, 4, 12).rows(
        Iterate(SPACETIME, SPACETIME.movement(unknowns, with_jacobian), 1.0), with_jacobian
    )


@pytest.mark.parametrize("text", SAMPLES)
def test_derivatives_agree_with_finite_differences(text):
    slope = gradient(rows(text, with_jacobian=True), len(AT))
    for change in np.random.default_rng(1).normal(size=(2, len(AT))) * 1e-7:
        measured = (cost(rows(text, AT + change)) - cost(rows(text, AT - change))) / 2
        assert slope @ change == pytest.approx(measured, rel=1e-4, abs=0)


def test_the_samples_use_every_function():
    assert [name for name in FUNCTIONS if f"{name}(" not in "".join(SAMPLES)] == []


@pytest.mark.parametrize(
    "identity",
    [
        (
            "kinetic_energy() == sum(mass(b) * square(centre(b, 1)) + vdot(b, orientation(b, 1), orientation(b, 1))"
            " for b in bones) / 2"
        ),
        (
            "angular_momentum() == sum(vcross(b, orientation(b), orientation(b, 1))"
            " + mass(b) * cross(centre(b) - centre_of_mass(), centre(b, 1)) for b in bones)"
        ),
        'tail("thigh.L") == position("thigh.L") + 0.43 * orientation("thigh.L").y',
        "integral(frame, 5, 7.5) == 6.25 * 2.5 / fps",
        "[[1, 2, 3], [4, 5, 6], [7, 8, 9]] @ [1, 0, -1] == -2",
    ],
)
def test_identities_hold(identity):
    assert cost(rows(identity)) < 1e-20


def test_a_sum_of_squares_is_recognised_and_has_the_same_value():
    squares = rows('integral(2 * torque("shin.L").x ** 2 + dot(momentum(), momentum()) / 3)')
    linear = rows('integral(2 * torque("shin.L").x * torque("shin.L").x + momentum() @ momentum() / 3)')
    assert {block.kind for block in squares} == {Kind.SQUARED}
    assert {block.kind for block in linear} == {Kind.LINEAR}
    assert cost(squares) == pytest.approx(cost(linear))


def test_an_objective_that_is_no_square_is_minimised_within_a_constraint():
    problem, physics, _ = scenes.basketball(scenes.GUESSES["underhand"])
    texts = ['-at(124, tail("hand").y)', 'tail("hand").z <= -0.5']
    expressions = [Expression(text, origin=100) for text in texts]
    tips = optimize_motion(problem, physics, expressions=expressions, effort=None).result.world[:, 2] @ (0, 0.15, 0, 1)
    assert tips[:, 2].max() < -0.5 + 1e-3
    assert tips[24, 1] == pytest.approx((0.76**2 - 0.5**2) ** 0.5, abs=2e-3)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ('__import__("os")', 1, "no function"),
        ("1 + (2).__class__", 5, "Expected a number"),
        ("(lambda: 1)()", 1, "Expected a number"),
        ("[b for b in bones]", 1, "Expected a number"),
        ('sum(1 for b in open("x"))', 16, "Sum over"),
        ('f"{1}"', 1, "Expected a number"),
        ("  1 + * 2", 7, "cannot be read"),
        ("", 1, "cannot be read"),
        ("1 + \ud800", 1, "cannot be read"),
        ('position("shin.X") == 0', 10, '"shin.L"'),
        ('at(5, position("shin.L")) + 1', 1, "a vector and a number"),
        ('norm(position("é", d=3))', 15, "no bone"),
        ("sum(1 for é in bones) + é", 25, "no value"),
        ('position("spine", d=3) == 0', 21, "d is 0, 1"),
        ('position("spine", z=1) == 0', 1, "position(bone, offset, d)"),
        ("at(99, frame)", 4, "from 4 to 12"),
        ("at(frame, 1)", 4, "must not depend"),
        ("kinetic_energy()", 1, "one number"),
        ("momentum() * momentum() == 0", 1, "Use @"),
        ("frame != 1", 10, "Compare with"),
        ("9 ** 9 ** 9 ** 9", 6, "not a finite"),
        ("1 / 0", 1, "not a finite"),
        ("1" + "0" * 400, 1, "not a finite"),
        ("1" + "+1" * 1000, 2001, "longer than"),
        ("-" * 100 + "1", 61, "nested"),
        ("sum(" * 8 + "1" + " for b in bones)" * 8, 33, "Sum over fewer"),
    ],
)
def test_an_error_points_at_its_column(text, column, message):
    with pytest.raises(ExpressionError) as raised:
        compiled(Expression(text), SETTING, 4, 12)
    assert message in str(raised.value)
    assert raised.value.column == column


def test_mangled_texts_give_only_our_own_errors():
    rng, refused = np.random.default_rng(0), 0
    for text in SAMPLES * 30:
        start, other = rng.integers(len(text), size=2)
        try:
            compiled(Expression(text[:start] + text[other : other + 3] + text[start + 2 :]), SETTING, 4, 12)
        except ExpressionError:
            refused += 1
    assert refused > 100


def test_a_value_outside_its_domain_and_an_impossible_constraint_are_named():
    problem, physics, _ = scenes.basketball(scenes.GUESSES["underhand"])
    with pytest.raises(ExpressionError, match="not a number"):
        optimize_motion(problem, physics, expressions=[Expression('integral(log(tail("hand").z))')])
    far = Expression('at(24, tail("hand").y) == 1', name="Far")
    assert '"Far" is missed by 0.24' in optimize_motion(problem, physics, expressions=[far]).warnings[0]
