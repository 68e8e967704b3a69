"""Gradients through a muscle on wrapped tendons, a lopsided servo and a fluid."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.io.beside_mujoco import DEFAULTS, ROD

MODEL = f"""<mujoco>{DEFAULTS}
<option timestep="0.01" density="500" viscosity="0.1"><flag contact="disable"/></option>
<worldbody><site name="hook" pos="0 0 0.6"/><site name="eye" pos="0.4 0.1 0.4"/>
  <geom name="globe" size="0.12" pos="0.12 0.03 0.3"/>
  <geom name="ring" size="0.05" pos="0.4 0.1 0.4"/>
  <body><joint name="hinge" actuatorfrcrange="-9 20"/>{ROD}<site name="tip" pos="0.3 0 0"/>
    <body pos="0.3 0 0"><joint type="ball" range="0 1"/><site name="end" pos="0.1 0 0"/>
      <geom type="ellipsoid" size="0.1 0.05 0.02" pos="0.1 0 0" fluidshape="ellipsoid"/>
    </body></body>
</worldbody>
<tendon>
  <spatial name="flexor"><site site="hook"/><geom geom="globe"/><site site="tip"/></spatial>
  <spatial stiffness="2 1">
    <site site="hook"/><geom geom="ring" sidesite="eye"/><site site="end"/></spatial>
</tendon>
<actuator><muscle tendon="flexor" force="30" lengthrange="0.5 0.9"/>
  <position joint="hinge" kp="5" timeconst="0.05" forcerange="0 1e30"/></actuator>
<sensor><tendonpos name="length" tendon="flexor"/></sensor></mujoco>"""


@pytest.mark.slow
def test_gradients_by_the_controls_agree_with_central_differences():
    steps = 0.02 * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])
    sim = aj.Simulation(aj.load_mjcf(MODEL), worlds=len(steps))

    def total_length(controls):
        run = sim.with_state(sim.state)
        run.set_controls(controls)
        run.step(15)
        return run.sensor("length").sum(), run.sensor("length")[:, 0]

    gradient, lengths = jax.grad(total_length, has_aux=True)(np.float32((0.5, 0.6) + steps))
    assert np.abs(gradient[0]).min() > 0.005
    assert_allclose(gradient[0], (lengths[1:3] - lengths[3:]) / 0.04, rtol=0.02)
