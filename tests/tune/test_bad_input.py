"""Each mistake is refused before any physics is compiled."""

import subprocess
import sys

import numpy as np
import optax
import pytest

import argusjax as aj
from argusjax import tune
from tests.support import door_scene, same_bits
from tests.tune.scenes import door

STEP = {"target": 1.0, "max_force": 200}
PATH = {"target": None, "trajectory": np.linspace(0, 1, 10)}


def test_optax_is_needed_only_by_tune_whose_error_gives_the_install_command():
    code = "import sys; sys.modules['optax'] = None\n"
    code += "import argusjax; print('ok'); import argusjax.tune"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "ok\n" and "pip install optax scipy tqdm" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"scene": "door.xml"}, TypeError, "give a Scene or a Simulation"),
        ({"joints": "hinj"}, KeyError, "nearest names: 'hinge'"),
        ({"joints": []}, ValueError, "joints is empty"),
        ({"joints": ["hinge", "hinge"]}, ValueError, "listed 2 times"),
        ({"scene": door_scene(), "joints": "screw"}, ValueError, "fixed joint, which has no axis"),
        ({"scene": door(active=False)}, ValueError, "not alive in world 0"),
        ({"scene": door_scene(), "integral": True}, ValueError, r"add_servo\('hinge'\)"),
        ({"scene": door(limits=(0, 0.5))}, ValueError, r"reach 1, outside its limits \(0, 0.5\)"),
        ({"target": None}, ValueError, "either target="),
        ({"target": 0.0}, ValueError, "already where they should go"),
        ({"target": np.nan}, ValueError, "target is nan; give finite"),
        ({"target": [1, 2]}, ValueError, r"expected a number or shape \(1,\)"),
        ({"max_force": 0}, ValueError, "max_force is 0; give more than zero"),
        ({"settle_time": -1}, ValueError, "settle_time is -1"),
        ({"settle_time": 1e9}, ValueError, "more than 1,000,000 ticks"),
        ({"settle_time": 2, "duration": 1}, ValueError, "give a longer duration"),
        ({"overshoot": 5}, ValueError, "a share of the step"),
        ({"effort": -1}, ValueError, "effort is -1"),
        ({"scaling": "torque"}, ValueError, "use one of 'acceleration', 'force'"),
        ({"bounds": {"stifness": (1, 2)}}, KeyError, "nearest names: 'stiffness'"),
        ({"bounds": {"damping": (0, 2)}}, ValueError, "more than zero"),
        ({"bounds": {"damping": (3, 2)}}, ValueError, "low <= high"),
        ({"starts": 0}, ValueError, "starts is 0"),
        ({"optimizer": "adam"}, TypeError, "such as optax.adam"),
        ({"optimizer": optax.lbfgs()}, TypeError, "without a line search"),
        (PATH | {"settle_time": 1}, ValueError, "settle_time belongs to a step"),
        (PATH | {"trajectory": np.ones((9, 2))}, ValueError, r"shape \(9, 2\); expected \(ticks"),
        (PATH | {"trajectory": [0, np.nan]}, ValueError, r"trajectory\[1\] is nan"),
    ],
)
def test_motor_gains_refuses(options, error, words):
    with pytest.raises(error, match=words):
        tune.motor_gains(**{"scene": door(), "joints": "hinge"} | STEP | options)


def run(**fields):
    return tune.Run(**{"times": [0, 1, 2], "commands": [1, 1, 1], "positions": [0, 1, 1]} | fields)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"runs": []}, ValueError, "runs is empty"),
        ({"runs": ([0, 1], [1, 1], [0, 1])}, TypeError, r"runs\[0\] is a list; give a Run"),
        ({"runs": [run(), run(times=[0, 2, 1])]}, ValueError, r"runs\[1\].times\[2\] is 1; .*sort"),
        ({"runs": run(times=[0, np.nan, 1])}, ValueError, "give finite seconds"),
        ({"runs": run(times=[0, 1e9, 2e9])}, ValueError, "in seconds"),
        ({"runs": run(commands=[1, 1])}, ValueError, r"shape \(2,\); expected \(3,\)"),
        ({"runs": run(positions=[np.nan] * 3)}, ValueError, "'hinge' are all NaN"),
        ({"runs": run(positions=[0, np.inf, 1])}, ValueError, "or NaN for a gap"),
        ({"scene": aj.Simulation(door(), worlds=3)}, ValueError, "one for each run"),
        ({"parameters": ["hinge.friction"]}, ValueError, "give a dict of bounds"),
        ({"parameters": {"hinge.fricton": (0, 1)}}, KeyError, "nearest names: 'hinge.friction'"),
        ({"parameters": {"hinge.friction": (2, 1)}}, ValueError, "0 <= low < high"),
        ({"parameters": {"door.mass": (0, 1)}}, ValueError, "masses of more than zero"),
        ({"parameters": {"hinge.delay": (0, 1)}}, ValueError, "max_delay of 0.1"),
        ({"scene": door_scene(), "parameters": {"hinge.delay": (0, 1)}}, ValueError, "add_servo"),
        ({"guess": {"hinge.damping": 7}}, ValueError, r"within its bounds, \(1, 5\)"),
        ({"max_force": None}, ValueError, "needs a cap"),
        ({"stiffness": -1}, aj.RangeError, "stiffness is -1"),
        ({"mode": "force"}, ValueError, "'hinge.damping' belongs to a motor"),
        ({"mode": "torque"}, ValueError, "use one of"),
    ],
)
def test_fit_refuses(options, error, words):
    given = {"runs": run(), "parameters": {"hinge.damping": (1, 5)}, "max_force": 200}
    with pytest.raises(error, match=words):
        tune.fit(**{"scene": door(), "joints": "hinge"} | given | options)


def test_a_behaviour_that_overwrites_the_motor_is_named_and_nothing_changes():
    scene = door()
    scene.add_behavior("door", lambda ctx: ctx.joint.set_motor(1.5, mode="position", max_force=200))
    sim = aj.Simulation(scene)
    before, words = sim.state, "a behaviour of 'door' overwrites the motor of joint 'hinge'"
    with pytest.raises(ValueError, match=words):
        tune.motor_gains(sim, "hinge", **STEP)
    with pytest.raises(ValueError, match=words):
        tune.fit(sim, "hinge", run(), parameters={"hinge.damping": (1, 5)}, max_force=200)
    assert same_bits(before, sim.state)
