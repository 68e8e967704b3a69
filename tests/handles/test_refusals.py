import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import argusjax as aj
from tests.support import all_finite, doors, same_bits

NAN_IN_WORLD_2 = np.array([0, 1, math.nan, 3])

REFUSED = {
    "target has the value nan": lambda s: s.joint("hinge").set_motor(NAN_IN_WORLD_2, max_force=1),
    "max_force has the value inf": lambda s: s.joint("hinge").set_motor(1, max_force=math.inf),
    "max_force is -1": lambda s: s.joint("hinge").set_motor(1, max_force=-1),
    "stiffness is -2": lambda s: s.joint("hinge").set_motor(1, max_force=1, stiffness=-2),
    "damping is -3": lambda s: s.joint("hinge").set_motor(1, max_force=1, damping=-3),
    "mode.* is unknown": lambda s: s.joint("hinge").set_motor(1, max_force=1, mode="torque"),
    "scaling.* is unknown": lambda s: s.joint("hinge").set_motor(1, max_force=1, scaling=7),
    "a first motor needs max_force": lambda s: s.joint("hinge").set_motor(1),
    "low is 2, which is above high": lambda s: s.joint("hinge").set_limits((2, 1)),
    "high has the value inf": lambda s: s.joint("hinge").set_limits((0, math.inf)),
    "force has the value inf": lambda s: s.joint("hinge").set_force(1e39),
    "friction is -1": lambda s: s.joint("hinge").set_passive(friction=-1),
    "mass is 0": lambda s: s.entity("door").set_mass(0),
    "velocity has the value nan": lambda s: s.entity("player").set_velocity((0, math.nan, 0)),
    "orientation has length 0": lambda s: s.entity("player").set_orientation((0, 0, 0, 0)),
    "'door'.*move it through its joint": lambda s: s.entity("door").set_position((0, 0, 5)),
    "'ground'.*anchored": lambda s: s.entity("ground").set_velocity((1, 0, 0)),
    "gravity has the value -inf": lambda s: s.set_gravity((0, 0, -math.inf)),
}


def traced(sim, write):
    def run(state):
        inner = sim.with_state(state)
        write(inner)
        return inner.state

    return sim.with_state(jax.jit(run)(sim.state))


@pytest.mark.parametrize("message", REFUSED)
def test_a_refused_call_says_why_and_changes_no_world(message):
    sim = doors()
    before = sim.state
    with pytest.raises(aj.RangeError, match=message):
        REFUSED[message](sim)
    assert sim.state is before and issubclass(aj.RangeError, ValueError)


@pytest.mark.parametrize("message", REFUSED)
def test_under_a_trace_the_refusal_waits_for_check(message):
    sim = traced(doors(), REFUSED[message])
    assert sim.perf()["refused"] > 0
    assert same_bits(sim.state.motors, doors().state.motors, 2) and all_finite(sim.state.bodies)
    with pytest.raises(aj.RangeError, match=message):
        sim.check()
    sim.check()
    assert sim.perf()["refused"] == 0


def test_under_a_trace_only_the_offending_worlds_keep_their_values():
    sim = traced(doors(), REFUSED["target has the value nan"])
    assert sim.joint("hinge").motor.target.tolist() == [0, 1, 0, 3] and sim.perf()["refused"] == 1
    with pytest.raises(aj.RangeError, match="set_motor on joint 'hinge' was refused in world 2:"):
        sim.check()


def test_values_for_masked_worlds_are_not_judged():
    sim = doors()
    sim.joint("hinge").set_motor(NAN_IN_WORLD_2, max_force=1, where=np.isfinite(NAN_IN_WORLD_2))
    sim.step()
    assert all_finite(sim.state) and sim.world(3).joint("hinge").motor.target == 3


def test_a_rollout_raises_once_at_its_end():
    sim = doors()

    def control(s, tick):
        s.joint("hinge").set_motor(1.0, max_force=jnp.where(tick == 2, -5, 5))

    with pytest.raises(aj.RangeError, match="max_force is -5"):
        sim.rollout(6, control=control)
    assert sim.ticks.tolist() == [6] * 4
    sim.check()


@pytest.mark.parametrize(
    "error, message, call",
    [
        (
            ValueError,
            r"target has shape \(3,\); expected \(\).*\(4,\)",
            lambda s: s.joint("hinge").set_motor([1, 2, 3]),
        ),
        (
            ValueError,
            r"expected \(3,\).*\(4, 3\)",
            lambda s: s.entity("player").set_position(np.zeros(4)),
        ),
        (
            ValueError,
            r"\(2,\) for all worlds, or \(4, 2\)",
            lambda s: s.joints().set_force(np.zeros(4)),
        ),
        (ValueError, r"expected \(\)$", lambda s: s.world(0).joint("hinge").set_force(np.zeros(4))),
        (ValueError, r"where has shape \(2,\)", lambda s: s.reset(where=[True, False])),
        (TypeError, "boolean mask", lambda s: s.entity("door").despawn(where=np.arange(4))),
        (TypeError, "target is 'open'", lambda s: s.joint("hinge").set_motor("open")),
        (ValueError, r"expected \(low, high\)", lambda s: s.joint("hinge").set_limits(1.0)),
        (KeyError, "no joint named 'hing'; nearest names: 'hinge'", lambda s: s.joint("hing")),
        (KeyError, "nearest names: 'door'", lambda s: s.entities(["Door"])),
        (KeyError, r"no joint named 'hinge_\*'.*'hinge'", lambda s: s.joints("hinge_*")),
        (ValueError, "listed 2 times", lambda s: s.joints(["hinge", "hinge"])),
        (IndexError, "no world 4; give 0 to 3", lambda s: s.world(4)),
        (ValueError, "ticks is -1", lambda s: s.step(-1)),
        (TypeError, "ticks is 0.5", lambda s: s.step(0.5)),
        (KeyError, "no keyframe named 'home'", lambda s: s.reset(keyframe="home")),
    ],
)
def test_a_misuse_names_what_was_expected(error, message, call):
    with pytest.raises(error, match=message):
        call(doors())


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, lambda f: lambda x: jax.vmap(f)(x[None])])
@pytest.mark.parametrize(
    "change",
    [lambda s, x: s.joint("hinge").set_force(x), lambda s, x: s.step(), lambda s, x: s.reset()],
)
def test_changing_an_outer_simulation_under_a_trace_is_an_error(transform, change):
    sim = doors()
    before = sim.state
    with pytest.raises(RuntimeError, match="with_state"):
        transform(lambda x: (change(sim, x), x)[1])(jnp.array(1.0))
    assert sim.state is before
