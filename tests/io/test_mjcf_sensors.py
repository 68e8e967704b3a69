"""Sensors of force, range, limits and the past, and adhesion, against MuJoCo and statics."""

import jax
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax._data.forces import Zone
from argusjax._data.tendons import Frame
from argusjax._dynamics.forces.zones import meets
from argusjax._math.vector import Vec3
from tests.io.beside_mujoco import BRICK, DEFAULTS, ROD, assert_reads_alike, stepped
from tests.support import G

DT = 1 / 512  # Multiples of this are exact, so MuJoCo's samples fall when they are due.
CUBE = '<geom type="box" size="0.1 0.1 0.1" mass="2" {}/>'
PAST = {
    "late": f'nsample="3" delay="{2.5 * DT}"',
    "linear": f'nsample="4" delay="{2.3 * DT}" interp="linear"',
    "cubic": f'nsample="5" delay="{2.3 * DT}" interp="cubic"',
    "slow": f'nsample="1" interval="{3.5 * DT} {-1.25 * DT}"',
    "slow and late": f'nsample="3" interval="{2.5 * DT}" delay="{4 * DT}" interp="cubic"',
}
DELAYED = ("late", "linear", "cubic")
LOADED = ("plate", "shoulder", "palm", "tool")


def each(template, *names):
    return "".join(template.replace("@", k).replace("#", str(n)) for n, k in enumerate(names))


MODEL = f"""<mujoco>{DEFAULTS}<option timestep="{DT}" magnetic="0.2 -0.4 0.1"/>
<worldbody>
  <geom type="plane" size="9 9 1" pos="0 0 -1"/>
  <body name="plate" pos="0 0 -0.9"><geom type="box" size="0.4 0.4 0.05" mass="3" pos="0.1 0 0"/>
    <site name="plate" euler="0.1 0.2 0.3"/>
    <body pos="0 0.6 0.5"><joint name="stopped" range="-1 0.2"/>{ROD}</body></body>
  <body name="load" pos="0.2 0.1 -0.75"><freejoint/>{CUBE.format("")}
    <site name="sole" type="box" size="0.11 0.11 0.01" pos="0 0 -0.1"/>
    <site name="lid" type="box" size="0.11 0.11 0.01" pos="0 0 0.1"/>
    <site name="heel" type="capsule" size="0.03 0.12" pos="-0.1 0 -0.1" euler="1.5708 0 0"/></body>
  <body name="arm" pos="2 0 0"><joint name="swing"/>{ROD}<site name="shoulder" pos="0.1 0 0"/>
    <body name="hand" pos="0.3 0 0"><joint name="wrist" axis="0 1 1"/>{BRICK}
      <site name="palm" euler="2.8 0.2 0"/><camera name="eye" pos="0 0.1 0" euler="1 0 0"/>
      <body pos="0.2 0 0">{BRICK}<site name="tool" euler="0 0 1"/></body></body></body>
  <site name="hook" pos="2 0 0.5"/><site name="area" type="cylinder" size="1 0.3" pos="2 0 0"/>
  <body pos="3 0 0"><joint name="roped"/>{ROD}<site name="down" euler="3 0 0"/></body>
  <body pos="4 0 0"><joint name="cone" type="ball" range="0 0.1"/>{ROD}</body>
  <geom type="box" size="0.5 0.9 0.1" pos="6 0 0.2"/>
  <body name="gecko" pos="6 0.5 0"><freejoint/>{CUBE.format("")}</body>
  <body name="magnet" pos="6 -0.5 -0.01"><freejoint/>{CUBE.format('gap="0.02"')}</body>
  {each('<body pos="8 # 0"><joint name="@" type="slide"/>' + BRICK + "</body>", *DELAYED)}
</worldbody>
<tendon>
  <spatial name="cable" stiffness="20"><site site="hook"/><site site="tool"/></spatial>
  <fixed name="rope" range="-1 0.3"><joint joint="roped" coef="2"/></fixed>
</tendon>
<actuator>
  {each('<adhesion body="@" gain="30" ctrlrange="0 1"/>', "gecko", "magnet")}
  {"".join(f'<motor joint="{name}" {PAST[name]}/>' for name in DELAYED)}
</actuator>
<sensor>
  {each('<touch name="@" site="@"/>', "sole", "lid", "heel")}
  {each('<force name="force @" site="@"/><torque name="torque @" site="@"/>', *LOADED)}
  {each('<jointlimit@ name="@ stop" joint="stopped"/>', "pos", "vel", "frc")}
  {each('<jointlimit@ name="@ cone" joint="cone"/>', "pos", "vel", "frc")}
  {each('<tendonlimit@ name="@ rope" tendon="rope"/>', "pos", "vel", "frc")}
  <magnetometer name="compass" site="palm"/><subtreeangmom name="momentum" body="arm"/>
  <subtreecom name="balance" body="plate"/><clock name="clock"/>
  <rangefinder name="range" site="palm" data="dist dir origin point normal depth"/>
  <rangefinder name="ground" site="down"/>
  <rangefinder name="sky" site="hook" cutoff="0.5" data="dist dir origin point normal depth"/>
  <jointvel name="clipped" joint="swing" cutoff="0.3"/>
  <insidesite name="inside" site="area" objtype="body" objname="hand"/>
  <framequat name="view" objtype="camera" objname="eye" reftype="body" refname="hand"/>
  <framelinacc name="linacc" objtype="site" objname="palm"/>
  <frameangacc name="angacc" objtype="body" objname="hand"/>
  {"".join(f'<clock name="{name}" {terms}/>' for name, terms in PAST.items())}
</sensor></mujoco>"""
CONTROLS = np.array([(1, 1, 0, 0, 0), (0.5, 0.5, 0, 0, 0)])


@pytest.fixture(scope="module")
def start():
    sim = aj.Simulation(aj.load_mjcf(MODEL), worlds=2)
    sim.set_controls(CONTROLS)
    return sim


@pytest.fixture(scope="module")
def end(start):
    sim = start.with_state(start.state)
    sim.step(256)
    return sim, stepped(MODEL, CONTROLS, 0.5)[1]


def test_the_sensors_of_motion_and_range_read_as_in_mujoco(end):
    names = "compass momentum balance clock range ground sky clipped inside view"
    assert_reads_alike(*end, names.split(), 0.002)
    assert end[0].sensor("range")[0, 0] > 0 > end[0].sensor("sky")[0, 0]


def test_loads_and_accelerations_are_mujocos_at_the_middle_of_the_tick(end):
    names = [name for name in end[0].sensors if name.startswith(("force", "torque"))]
    worlds = stepped(MODEL, CONTROLS, 0.5 - DT / 2)[1]
    assert_reads_alike(end[0], worlds, [*names, "linacc", "angacc"], 0.01)


def test_limits_bear_mujocos_forces(end):
    names = [name for name in end[0].sensors if name.startswith(("pos", "vel", "frc"))]
    assert_reads_alike(*end, names, 0.01, floor=2e-3)
    assert all(end[0].sensor(name).min() > 0.5 for name in names if name.startswith("frc"))


def test_a_touch_sensor_bears_the_weight_on_its_zone(end):
    found = [end[0].sensor(name)[0, 0] for name in ("sole", "heel", "lid")]
    assert_allclose(found, [2 * G, G, 0], atol=0.1)


def test_adhesion_holds_what_it_can_carry_even_across_a_gap(end):
    sim, worlds = end
    for name in ("gecko", "magnet"):
        assert_allclose(sim.entity(name).position[0], worlds[0].body(name).xpos, atol=1e-3)
        assert_allclose(sim.entity(name).contact_force[0], (0, 0, 2 * G - 30), atol=0.1)
        assert sim.entity(name).position[1, 2] < -0.5 > worlds[1].body(name).xpos[2]


def test_late_and_slow_sensors_and_late_controls_keep_mujocos_time(start):
    sim, model = start.with_state(start.state), mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(model)
    for controls in np.random.default_rng(0).uniform(0, 1, (16, model.nu)):
        sim.set_controls(controls)
        data.ctrl = controls
        mujoco.mj_forward(model, data)
        assert_reads_alike(sim, [data] * 2, PAST, 1e-5, floor=1e-8)
        sim.step()
        mujoco.mj_step(model, data)
        expected = [data.joint(name).qvel[0] for name in DELAYED]
        assert_allclose(sim.joints(DELAYED).velocity[0], expected, atol=1e-7)
    sim.reset(where=np.array([True, False]))
    assert (sim.sensor("late")[:, 0] > 0).tolist() == [False, True]


@pytest.mark.parametrize("kind", ["sphere", "capsule", "ellipsoid", "cylinder", "box"])
def test_a_ray_meets_a_zone_when_mujocos_does(kind):
    size, random = np.array([0.2, 0.3, 0.1]), np.random.default_rng(0)
    starts, headings = random.uniform(-0.4, 0.4, (2, 500, 3)).astype(np.float32)
    found = jax.jit(lambda *ray: meets([Zone(Frame(), kind, tuple(size))], *ray))(
        Vec3.of(starts), Vec3.of(headings)
    )
    zone = np.zeros(3), np.eye(3).ravel(), size
    code = getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}")
    rays = zip(starts.astype(float), headings.astype(float), strict=True)
    assert found.tolist() == [mujoco.mju_rayGeom(*zone, *ray, code) >= 0 for ray in rays]
