import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, GhostScene, all_finite, door_scene


def test_the_gradient_by_the_gains_matches_the_closed_form_beside_a_diverged_world():
    sim = aj.Simulation(door_scene(), worlds=120)  # more than one block, and not a multiple of it
    sim.entity("door").apply_torque((0, 0, 1e30), where=np.arange(120) == 119)

    def loss(gains):
        s = sim.with_state(sim.state)
        s.joint("hinge").set_motor(
            1.0, mode="position", max_force=1e30, stiffness=gains[0], damping=gains[1]
        )
        angles = s.rollout(120, record=lambda s: s.joint("hinge").position)
        return jnp.sum(jnp.where(s.diverged, 0, (angles - 1) ** 2)) * DT / 119, s.diverged

    gradient, diverged = jax.jit(jax.grad(loss, has_aux=True))(jnp.array([100.0, 20.0]))
    assert np.flatnonzero(diverged).tolist() == [119]
    # The integral of the squared error is d / 2k + 1 / 2d.
    assert_allclose(gradient, (-20 / (2 * 100**2), 1 / 200 - 1 / (2 * 20**2)), rtol=0.01)


def linkage():
    """A loop, a ball joint, a slider on its limit and a loose body, at rest."""
    scene = GhostScene(substeps=2)
    for k, name in enumerate(("door", "bob", "slider", "loose")):
        scene.add_body(name, aj.Box(size=(0.3, 0.2, 0.1)), mass=1, position=(0.5, 0, -k))
    scene.add_joint("lower", "revolute", body="door", anchor=(0, 0, 0))
    scene.add_joint("upper", "revolute", body="door", anchor=(0, 0, 1))
    scene.add_joint(
        "ball", "ball", body="bob", connected_to="door", anchor=(0.5, 0, 0), stiffness=1
    )
    scene.add_joint("slide", "prismatic", body="slider", connected_to="bob", limits=(0, 1))
    scene.add_joint("spare", "fixed", body="loose", connected_to="slider", active=False)
    return aj.Simulation(scene, worlds=2)


@pytest.mark.slow
def test_gradients_match_central_differences_and_are_finite_at_rest(float64):
    sim = linkage()

    @jax.jit
    @jax.value_and_grad
    def loss(x):
        s = sim.with_state(sim.state)
        # The second world stays at rest, at zero error, with gains of zero.
        moving = jnp.array([1.0, 0.0])
        s.joint("lower").set_motor(
            x[0] * moving, mode="position", max_force=1e30, stiffness=x[1] * moving
        )
        s.entity("bob").set_mass(x[2])
        s.entity("loose").apply_torque(x[3] * moving[:, None] * jnp.array([1, 2, 3]))
        s.step(20)
        return jnp.sum(jnp.sin(s.entities().position)) + jnp.sum(s.entities().orientation)

    start = np.array([0.5, 80, 1.5, 0.2])
    gradient = loss(start)[1]
    differences = [
        (loss(start + step)[0] - loss(start - step)[0]) / 2e-5 for step in 1e-5 * np.eye(4)
    ]
    assert all_finite(gradient) and np.abs(gradient).min() > 1e-4
    assert_allclose(gradient, differences, rtol=1e-4)
