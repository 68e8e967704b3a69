"""Spatial tendons, fluids and the rarer passive terms against MuJoCo, as rigs of shared scenes."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.io.beside_mujoco import (
    BRICK,
    DEFAULTS,
    ROD,
    assert_moves_alike,
    assert_reads_alike,
    stepped,
)

TIP = '<site name="@" pos="0.3 0.02 0"/>'
ARM = f'<joint name="@" {{}}/>{ROD}{TIP}'
FREE = f'<joint name="@" type="free" {{}}/>{BRICK}{TIP}'
BALL = f'<joint name="@" type="ball" {{}}/>{ROD}'
SPRING = 'stiffness="30" damping="1" springlength="0.4"'


def cable(terms, *path):
    via = "".join(path)
    return f'<spatial name="@" {terms}><site site="hook"/>{via}<site site="@"/></spatial>'


# Each rig has a body's contents, and perhaps a tendon. "@" stands for its name.
RIGS = {
    "sprung": (FREE.format(""), cable(SPRING)),
    "tethered": (FREE.format(""), cable('range="0 0.75" margin="0.02"')),
    "rubbing": (ARM.format(""), cable('frictionloss="4"')),
    "over_a_drum": (ARM.format(""), cable(SPRING, '<geom geom="drum" sidesite="far"/>')),
    "over_a_globe": (FREE.format(""), cable(SPRING, '<geom geom="globe"/>')),
    "through_a_ring": (FREE.format(""), cable(SPRING, '<geom geom="ring" sidesite="eye"/>')),
    "over_itself": (
        ARM.format("") + '<geom name="cam" type="cylinder" size="0.1 0.1" pos="0.15 0 0.2" '
        'euler="1.5 0 0" mass="0"/><site name="beside" pos="0 0 0.1"/>',
        cable(SPRING, '<geom geom="cam" sidesite="beside"/>'),
    ),
    "pulley": (
        ARM.format("") + '<site name="middle" pos="0.1 0 0"/>',
        cable(SPRING, '<site site="middle"/><pulley divisor="2"/><site site="far"/>'),
    ),
    "stiffening": (ARM.format(""), cable('stiffness="5 20 60" damping="0.5 1 2"')),
    "stretched": (ARM.format(""), cable('stiffness="100" springlength="0 0.6" springyield="0.04"')),
    "heavy_cord": (
        ARM.format(""),
        '<fixed name="@" armature="0.1"><joint joint="@" coef="2"/></fixed>',
    ),
    "nonlinear": (ARM.format('stiffness="1 -2 9" damping="0.01 0.02 0.01" springref="-0.2"'),),
    "negative": (ARM.format('stiffness="-1" damping="-0.02"'),),
    "bent": (ARM.format('stiffness="10" springyield="0.1"'),),
    "margin": (ARM.format('range="-1 0.5" margin="0.1"'),),
    "cone": (BALL.format('range="0 0.6" armature="0.01"'),),
    "socket": (BALL.format('stiffness="1 3 0" damping="0 0.02"'),),
    "damped": (FREE.format('damping="0.05" armature="0.02"'),),
    "held": (FREE.format('stiffness="2 5"'),),
    "dry": (FREE.format('frictionloss="0.05"'),),
    "buoyant": (FREE.format(""),),
}


def model_text(rigs, option="", world="", rest=""):
    bodies = "".join(
        f'<body name="{name}" euler="0.3 0 0.1" gravcomp="{1.5 * (name == "buoyant")}">'
        f"{rig[0].replace('@', name)}</body>"
        for name, rig in rigs.items()
    )
    tendons = "".join("".join(rig[1:]).replace("@", name) for name, rig in rigs.items())
    text = f"""<mujoco>{DEFAULTS}<option timestep="0.01" {option}><flag contact="disable"/></option>
      <worldbody>{world}{bodies}</worldbody><tendon>{tendons}</tendon>{rest}KEY</mujoco>"""
    count = mujoco.MjModel.from_xml_string(text.replace("KEY", "")).nv
    velocities = " ".join(map(str, np.random.default_rng(0).uniform(-2, 2, count)))
    return text.replace("KEY", f'<keyframe><key name="thrown" qvel="{velocities}"/></keyframe>')


OBSTACLES = """<site name="hook" pos="0 0 0.6"/><site name="far" pos="0.5 0 0.5"/>
  <geom name="drum" type="cylinder" size="0.08 0.2" pos="0.25 0 0.35" euler="1.4 0 0.1"/>
  <geom name="globe" size="0.12" pos="0.12 0.03 0.3"/>
  <geom name="ring" size="0.05" pos="0.4 0.1 0.4"/><site name="eye" pos="0.4 0.1 0.4"/>"""
SENSORS = "".join(
    f'<tendon{kind} name="{name} {kind}" tendon="{name}"/>'
    for name, rig in RIGS.items()
    for kind in ("pos", "vel")
    if rig[1:]
)
SENSORS += '<ballquat name="turn" joint="socket"/><ballangvel name="spin" joint="socket"/>'
CABLES = model_text(RIGS, world=OBSTACLES, rest=f"<sensor>{SENSORS}</sensor>")

FIN = '<geom type="{}" size="{}" euler="0.4 0.2 0" density="3000" fluidshape="ellipsoid" {}/>'
SWIMMERS = {
    "brick": (FREE.format("").replace("<geom", '<geom density="4000"'),),
    "paddle": (ARM.format(""),),
    "disc": ("<freejoint/>" + FIN.format("cylinder", "0.1 0.02", ""),),
    "fish": (
        "<freejoint/>"
        + FIN.format("ellipsoid", "0.2 0.05 0.1", 'fluidcoef="0.4 0.3 1 2 1.5"')
        + f'<body pos="0.2 0 0"><joint/>{FIN.format("capsule", "0.02 0.1", "")}</body>',
    ),
    # Its sail weighs 0.02 g, and drag would stop that alone a thousand times within a substep.
    "kite": (
        f'<freejoint/>{BRICK}<body name="sail" pos="0 0 0.2"><joint/>'
        '<geom type="box" size="0.05 0.05 0.001" pos="0 0 0.06" density="1"/></body>',
    ),
}
WATER = 'density="1000" viscosity="0.5" wind="0.5 0 0.2" integrator="implicit"'
FLUID = model_text(SWIMMERS, WATER)


def beside_mujoco(text, substeps):
    sim = aj.Simulation(aj.load_mjcf(text, substeps=substeps))
    sim.reset(keyframe="thrown")
    sim.step(30)
    return sim, *stepped(text, [()], 0.3, key=0)


@pytest.fixture(scope="module")
def cables():
    return beside_mujoco(CABLES, 20)


@pytest.fixture(scope="module")
def fluid():
    return beside_mujoco(FLUID, 10)


@pytest.mark.parametrize("rig", RIGS)
def test_a_body_on_tendons_and_passive_terms_moves_as_in_mujoco(cables, rig):
    assert_moves_alike(*cables, rig)


def test_tendons_and_ball_joints_read_as_in_mujoco(cables):
    assert_reads_alike(cables[0], cables[2], cables[0].sensors, 0.02, floor=0.01)


def test_wrapped_lengths_and_rates_are_mujocos_in_random_poses(cables):
    sim, model, (data,) = cables[0].with_state(cables[0].state), *stepped(CABLES, [()], 0, key=0)
    random, names = np.random.default_rng(2), [k for k in sim.sensors if k.startswith(("ov", "th"))]
    for _ in range(40):
        sim.reset(keyframe="thrown")
        for name in ("over_a_drum", "over_itself"):
            data.joint(name).qpos = angle = random.uniform(-3, 3)
            sim.joint(name).set_position(angle)
        for name in ("over_a_globe", "through_a_ring"):
            data.joint(name).qpos[:3] = position = random.uniform(-0.4, 0.4, 3)
            sim.entity(name).set_position(position)
        mujoco.mj_forward(model, data)
        assert_reads_alike(sim, [data], names, 1e-4, floor=2e-4)


def test_a_rope_that_swings_over_the_top_goes_slack(cables):
    sim = cables[0].with_state(cables[0].state)
    sim.reset()
    ball, hook = sim.entity("tethered"), np.array([0, 0, 0.6])
    ball.set_position(ball.position + hook + np.array([0.73, 0, 0]) - sim.site("tethered").position)
    ball.set_velocity((0, 0, 3.5))
    lengths = []
    for _ in range(60):
        sim.step()
        lengths.append(sim.sensor("tethered pos")[0, 0])
    assert max(lengths) < 0.7301 and min(lengths) < 0.65


@pytest.mark.parametrize("rig", SWIMMERS)
def test_a_body_in_a_fluid_moves_as_in_mujoco(fluid, rig):
    assert_moves_alike(*fluid, rig)


def test_drag_on_a_light_link_is_stable_at_a_long_step():
    sim = aj.Simulation(aj.load_mjcf(FLUID, dt=0.02, substeps=1))
    sim.reset(keyframe="thrown")
    sim.step(150)
    model = mujoco.MjModel.from_xml_string(FLUID)
    model.opt.timestep, data = 2e-4, mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, 15_000)
    assert not sim.diverged.any()
    assert_allclose(sim.entity("kite").position[0], data.body("kite").xpos, atol=0.1)


def test_a_moved_copy_has_its_tendons_and_its_wind_moved_too():
    turn, shift = aj.quat.from_euler((0, 0, np.pi / 2)), np.array([3, -1, 0.5])
    scene = aj.Scene()
    for prefix, text in (("dry/", CABLES), ("wet/", FLUID)):
        scene.add_scene(aj.load_mjcf(text), prefix=prefix, position=shift, orientation=turn)
    declared = scene._declared
    hook, tip = declared.tendons["dry/sprung"].measures[0].frames
    assert (hook.body, tip.body) == (None, "dry/sprung")
    assert_allclose(hook.position, shift + (0, 0, 0.6))
    assert {drag.frame.body[:4] for drag in declared.forces.drags} == {"wet/"}
    assert_allclose(declared.forces.drags[0].wind, (0, 0.5, 0.2), atol=1e-6)
    assert declared.forces.compensation == (("dry/buoyant", 1.5),)
