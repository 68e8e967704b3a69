"""Stepping an MJCF model beside MuJoCo, which takes fine steps and has hard limits."""

import mujoco
import numpy as np
from numpy.testing import assert_allclose

HARD = 'solref{0}="1e-4 1" solimp{0}="0.9999 0.9999 0.001"'
DEFAULTS = f"""<compiler angle="radian"/><default>
  <joint axis="0 1 0" {HARD.format("limit")} {HARD.format("friction")}/>
  <tendon {HARD.format("limit")} {HARD.format("friction")}/><equality {HARD.format("")}/>
</default>"""
ROD = '<geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.04"/>'
BRICK = '<geom type="box" size="0.1 0.06 0.04" pos="0.02 0.01 0"/>'
FINE = 5e-5


def stepped(text, controls, seconds, key=None):
    """Return MuJoCo's model, and its data for each row of controls."""
    model = mujoco.MjModel.from_xml_string(text)
    model.opt.timestep, worlds = FINE, []
    for row in controls:
        data = mujoco.MjData(model)
        if key is not None:
            mujoco.mj_resetDataKeyframe(model, data, key)
        data.ctrl = row
        if seconds:
            mujoco.mj_step(model, data, round(seconds / FINE))
        mujoco.mj_forward(model, data)
        worlds.append(data)
    return model, worlds


def assert_moves_alike(sim, model, worlds, body, share=0.01):
    """The body's pose differs by at most this share of how far it has come, which is not zero."""
    start = mujoco.MjData(model)
    mujoco.mj_kinematics(model, start)

    def pose(position, orientation):
        orientation = np.asarray(orientation)
        sign = np.sign(orientation @ start.body(body).xquat)[..., None]
        return np.concatenate([position, orientation * sign], axis=-1)

    expected = np.array([pose(data.body(body).xpos, data.body(body).xquat) for data in worlds])
    moved = np.abs(expected - pose(start.body(body).xpos, start.body(body).xquat)).max()
    assert moved > 0.005
    found = pose(sim.entity(body).position, sim.entity(body).orientation)
    assert_allclose(found, expected, atol=share * moved, rtol=0)


def assert_reads_alike(sim, worlds, names, share, floor=1e-4):
    for name in names:
        expected = np.array([data.sensor(name).data for data in worlds])
        most = share * np.abs(expected).max() + floor
        assert_allclose(sim.sensor(name), expected, atol=most, rtol=0, err_msg=name)
