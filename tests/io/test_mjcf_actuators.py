"""Each kind of actuator and of force limit against MuJoCo. Each is a rig of one compiled scene."""

import jax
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

HINGE = f'<joint name="@" {{}}/>{ROD}'
SERVO = '<position joint="@" kp="20" kv="1" {}/>'
CORD = '<fixed name="@" {}><joint joint="@" coef="1.5"/></fixed>'
MUSCLE = 'force="9" lengthrange="-1.5 1.5" vmax="8"'
CAP = 'actuatorfrcrange="-1 2.5"'
TIP = '<site name="@" pos="0.2 0 0.05" euler="0.3 0.2 0.5"/>'
# Each rig has a body's contents, its actuators, and perhaps a tendon. "@" stands for its name.
RIGS = {
    "filter": (HINGE.format(""), '<general joint="@" dyntype="filter" dynprm="0.1" gear="6"/>'),
    "lagging": (HINGE.format(""), SERVO.format('timeconst="0.05" gear="1.5"')),
    "integrator": (HINGE.format(""), '<intvelocity joint="@" kp="40" actrange="-0.1 0.3"/>'),
    "cylinder": (HINGE.format(""), '<cylinder joint="@" timeconst="0.03" area="4" bias="1 -3 0"/>'),
    "muscle": (HINGE.format(""), f'<muscle joint="@" gear="1.5" {MUSCLE}/>'),
    "smooth": (
        HINGE.format(""),
        f'<muscle tendon="@" tausmooth="0.4" range="1 1.5" {MUSCLE}/>',
        CORD.format(""),
    ),
    "pushes": (HINGE.format(""), SERVO.format('forcerange="0 1e30"')),
    "lopsided": (HINGE.format(""), SERVO.format('forcerange="-3 0.5" gear="-1"')),
    "unstable": (HINGE.format(""), '<general joint="@" biastype="affine" biasprm="0 2 0.05"/>'),
    "two_servos": (
        HINGE.format(""),
        SERVO.format('forcerange="-2 2"') + '<velocity joint="@" kv="0.5" forcerange="-0.3 1"/>',
    ),
    "pid": (
        HINGE.format(""),
        '<pid joint="@" kp="9" kv="1" input="pos vel ff" gear="2" forcerange="-2 2"/>',
    ),
    "two_motors": (HINGE.format(CAP), '<motor joint="@" gear="4"/>' * 2),
    "even_cap": (HINGE.format('actuatorfrcrange="-3 3"'), SERVO.format("")),
    "servo_and_motor": (HINGE.format(CAP), SERVO.format("") + '<motor joint="@"/>'),
    "cap_on_tendon": (HINGE.format(CAP), '<position tendon="@" kp="9"/>', CORD.format("")),
    "geared_cap": (
        HINGE.format(""),
        '<general tendon="@" gear="2" gainprm="5" forcerange="-3 0.4"/>',
        CORD.format('actuatorfrcrange="-1 1"'),
    ),
    "shared_cap": (
        HINGE.format(""),
        '<general tendon="@" gear="2" gainprm="5" forcerange="-0.5 0.5"/><motor tendon="@"/>',
        CORD.format('actuatorfrcrange="-1 1"'),
    ),
    "lifted": (HINGE.format(f'{CAP} actuatorgravcomp="true"'), '<motor joint="@"/>'),
    "geared_rotor": (HINGE.format(""), '<motor joint="@" gear="3" armature="0.01" damping="0.1"/>'),
    "off": (HINGE.format(""), SERVO.format('group="2"')),
    "thrust": (f"<freejoint/>{BRICK}{TIP}", '<motor site="@" gear="1 0 4 0 0.1 0.2"/>'),
    "capped_thrust": (HINGE.format(CAP) + TIP, '<motor site="@" gear="0 0 30 0 0 0"/>'),
    "free": (f'<freejoint name="@"/>{BRICK}', '<motor joint="@" gear="5 0 2 0.2 0 0.3"/>'),
    "ball": (
        f'<joint name="@" type="ball"/>{BRICK}',
        '<position joint="@" kp="0.5" kv="0.05" gear="0 0.6 0.8"/>'
        '<motor jointinparent="@" gear="0.1 0 0"/>',
    ),
    "cartesian": (
        HINGE.format("") + '<site name="@0" euler="0 0.3 0"/><body pos="0.3 0 0">'
        f'<joint axis="0 1 1"/>{ROD}{TIP}</body>',
        '<position site="@" refsite="@0" kp="30" kv="3" gear="0 1 0.5 0 0 0"/>'
        '<position site="@" refsite="@0" kp="2" gear="0 0 0 0 0.6 0.8"/>',
    ),
    "crank": (
        HINGE.format("") + TIP,
        '<position cranksite="@" slidersite="slider" cranklength="2" kp="8" gear="2"/>',
    ),
}


def part(index):
    return "".join("".join(rig[index : index + 1]).replace("@", k) for k, rig in RIGS.items())


def model_text():
    bodies = "".join(
        f'<body name="{name}" euler="0 0.2 0.1" gravcomp="{int(name == "lifted")}">'
        f"{rig[0].replace('@', name)}</body>"
        for name, rig in RIGS.items()
    )
    text = f"""<mujoco>{DEFAULTS}
      <option timestep="0.01" actuatorgroupdisable="2"><flag contact="disable"/></option>
      <worldbody><site name="slider" pos="0.1 0 1" euler="0.1 0.2 0"/>{bodies}</worldbody>
      <tendon>{part(2)}</tendon><actuator>{part(1)}</actuator></mujoco>"""
    spec, kinds = mujoco.MjSpec.from_string(text), mujoco.mjtSensor
    for index, actuator in enumerate(spec.actuators):
        actuator.name = f"{actuator.target}{index}"
    for sort, parts, sensed in (
        ("ACTUATOR", spec.actuators, ("ACTUATORPOS", "ACTUATORVEL", "ACTUATORFRC")),
        ("TENDON", spec.tendons, ("TENDONACTFRC",)),
        ("JOINT", [j for j in spec.joints if j.name not in ("", "free", "ball")], ("JOINTACTFRC",)),
    ):
        for each, kind in ((each, kind) for each in parts for kind in sensed):
            spec.add_sensor(
                name=f"{kind} {each.name}",
                type=getattr(kinds, f"mjSENS_{kind}"),
                objtype=getattr(mujoco.mjtObj, f"mjOBJ_{sort}"),
                objname=each.name,
            )
    spec.add_key(name="tense", act=[0.3] * spec.compile().na)
    return spec.to_xml()


MODEL, TICKS = model_text(), 30
COUNT = mujoco.MjModel.from_xml_string(MODEL).nu
CONTROLS = np.random.default_rng(1).uniform(0.3, 1, COUNT) * np.array([[1], [-1], [0.2]])


@pytest.fixture(scope="module")
def start():
    sim = aj.Simulation(aj.load_mjcf(MODEL, substeps=10), worlds=len(CONTROLS))
    sim.reset(keyframe="tense")
    sim.set_controls(CONTROLS)
    return sim


@pytest.fixture(scope="module")
def end(start):
    sim = start.with_state(start.state)
    sim.step(TICKS)
    return sim, *stepped(MODEL, CONTROLS, TICKS * sim.dt, key=0)


@pytest.mark.parametrize("rig", RIGS)
def test_a_driven_body_moves_as_in_mujoco(end, rig):
    assert_moves_alike(*end, rig)


def test_the_sensors_of_actuators_read_as_in_mujoco(start, end):
    assert_reads_alike(start, stepped(MODEL, CONTROLS, 0, key=0)[1], start.sensors, 1e-4)
    assert_reads_alike(end[0], end[2], start.sensors, 0.02, floor=0.01)


def test_activations_follow_the_controls_as_in_mujoco(end):
    sim, model, worlds = end
    dynamic = np.repeat(model.actuator_actadr >= 0, model.actuator_ctrlnum)
    assert_allclose(sim.activations[:, dynamic], [data.act for data in worlds], atol=1e-3)
    assert not sim.activations[:, ~dynamic].any()


def test_a_stepped_servo_reports_its_force_and_gives_way_to_a_motor(end):
    sim = end[0].with_state(end[0].state)
    expected = [data.joint("servo_and_motor").qfrc_actuator[0] for data in end[2]]
    assert_allclose(sim.joint("servo_and_motor").motor_force, expected, atol=0.1)
    sim.joint("lagging").set_motor(0.7, max_force=100, damping=1e4)
    sim.step(20)
    assert_allclose(sim.joint("lagging").velocity, 0.7, atol=0.02)


def test_only_what_a_motor_cannot_stand_for_is_stepped(start):
    plain = {each.joint for each in start.model.actuators if not each.is_stepped}
    assert plain == {"two_motors", "even_cap", "geared_rotor", "off"}


def test_a_scene_with_these_actuators_is_saved_whole(end, tmp_path):
    sim = end[0].with_state(end[0].state)
    sim.save(tmp_path / "run.npz")
    copy = aj.Simulation.load(tmp_path / "run.npz")
    assert copy.model.topology == sim.model.topology and copy.model.sensors == sim.model.sensors
    assert jax.tree.all(jax.tree.map(np.array_equal, copy.state, sim.state))


def test_a_mounted_thruster_drives_its_host_and_a_mounted_load_cell_reads_its_own_share():
    pod = """<mujoco><worldbody>
      <body name="pod"><geom size="0.1" mass="1"/><site name="jet"/></body>
      </worldbody><actuator><motor site="jet" gear="1 0 0 0 0 0"/></actuator>
      <sensor><force name="cell" site="jet"/></sensor></mujoco>"""
    scene = aj.Scene(gravity=(0, 0, 0))
    scene.add_body("hull", mass=3, inertia=1)
    scene.add_scene(aj.load_mjcf(pod), at="hull")
    sim = aj.Simulation(scene)
    sim.set_controls([8])
    sim.step(60)
    assert_allclose(sim.entity("hull").velocity[0], (2, 0, 0), atol=1e-4)
    assert_allclose(sim.sensor("cell")[0], (2, 0, 0), atol=1e-3)
