"""Substeps that a world splits because its motion is too violent for them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj


@pytest.mark.slow
def test_gradients_through_split_substeps_are_those_of_central_differences(float64):
    scene = aj.Scene()
    scene.add_body("arm", mass=1, inertia=(0.01, 0.02, 0.025), position=(0.1, 0, 0))
    scene.add_body("tip", mass=0.5, inertia=(0.004, 0.002, 0.003), position=(0.3, 0, 0))
    scene.add_joint("shoulder", "revolute", body="arm", anchor=(0, 0, 0))
    scene.add_joint(
        "elbow", "revolute", body="tip", connected_to="arm", anchor=(0.2, 0, 0), axis=(0, 1, 1)
    )
    sim = aj.Simulation(scene, worlds=3)

    def end(speeds):
        s = sim.with_state(sim.state)
        s.joint("shoulder").set_velocity(speeds)
        s.step(2)
        return s.joint("elbow").position, s.state.warm_start.splits

    speeds = jnp.array([3.0, 210.0, 470.0])
    gradient, splits = jax.jit(jax.grad(lambda v: (end(v)[0].sum(), end(v)[1]), has_aux=True))(
        speeds
    )
    assert splits[0] == 1 < splits[1] < splits[2]
    differences = np.subtract(end(speeds + 1e-5)[0], end(speeds - 1e-5)[0]) / 2e-5
    assert_allclose(gradient, differences, rtol=1e-4)
