"""Run by `test_devices.py` in processes of their own, since devices are fixed at the start.

python -m tests.backend.sharded CHECK FOLDER [PORT PROCESS]
"""

import re
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax._backend.devices import on_host

WORLDS = 8
COLLECTIVES = "all-reduce|all-gather|all-to-all|collective-|reduce-scatter"


def shake(ctx):
    ctx.joint.set_force(jax.random.normal(ctx.key, ctx.time.shape) * 20)


def door(devices, behaves=True):
    scene = aj.Scene()
    scene.add_body("door", aj.Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1.05))
    scene.add_joint("hinge", "revolute", body="door", anchor=(0, 0, 1), limits=(0, 2))
    if behaves:
        scene.add_behavior("door", shake)
    sim = aj.Simulation(scene, worlds=WORLDS, devices=devices)
    sim.entity("door").set_mass(np.linspace(20, 200, WORLDS))
    sim.joint("hinge").set_motor(np.linspace(0.2, 2, WORLDS), mode="position", max_force=200)
    return sim


def agree(run):
    """On all the devices and on one."""
    sharded, single = (jax.tree.leaves(run(devices)) for devices in (jax.devices(), None))
    for one, other in zip(sharded, single, strict=True):
        assert_allclose(on_host(one), other, rtol=1e-4, atol=1e-4)
    return sharded


def handles(folder):
    def run(devices):
        sim = door(devices)
        sim.step(20)
        sim.reset(where=sim.joint("hinge").position > 0.25)
        sim.world(6).entity("door").despawn()
        with pytest.raises(aj.RangeError, match="world 5"):
            sim.entity("door").set_mass(np.where(np.arange(WORLDS) == 5, -1, 1))
        sim.joint("hinge").set_motor(1.0, max_force=100)
        sim.step(10)
        assert sim.perf()["unwired"]["joint_ignored"] == 1 and sim.world(7).ticks in (10, 30)
        if devices:
            assert all(
                a.sharding.shard_shape(a.shape)[0] == 2
                for a in jax.tree.leaves(sim.state)
                if a.size
            )
            text = jax.jit(aj.step).lower(sim.model, sim.state).compile().as_text()
            assert not re.search(COLLECTIVES, text)
            sim.save(folder / "run.npz")
            for others in (devices, None):
                loaded = aj.Simulation.load(folder / "run.npz", behaviors=[shake], devices=others)
                assert (on_host(loaded.joints().position) == on_host(sim.joints().position)).all()
        return sim.ticks, sim.joint("hinge").position, sim.entity("door").velocity

    assert set(on_host(agree(run)[0])) == {10, 30}
    with pytest.raises(ValueError, match="6 worlds do not divide evenly among 4 devices.* 8"):
        aj.Simulation(aj.Scene(), worlds=6, devices=jax.devices())


def gradients(_):
    def run(devices):
        sim = door(devices)

        def loss(damping, state):
            s = sim.with_state(state)
            s.joint("hinge").set_motor(0.1, damping=damping)
            return s.rollout(20, record=lambda s: s.joint("hinge").position).sum()

        return jax.jit(jax.value_and_grad(loss))(10.0, sim.state)

    assert on_host(agree(run)[1]) < -0.01


def users_own_map(_):
    sim, mesh = door(None, behaves=False), jax.sharding.Mesh(jax.devices(), ("own",))

    def slope(state):
        def final(target):
            s = sim.with_state(state)
            s.joint("hinge").set_motor(target)
            s.step(3)
            return s.joint("hinge").position.sum()

        return jax.grad(final)(0.01)

    # The target is the same on all devices, so JAX sums its gradient over them.
    mapped = jax.shard_map(slope, mesh=mesh, in_specs=jax.P("own"), out_specs=jax.P())
    assert_allclose(jax.jit(mapped)(sim.state), jax.jit(slope)(sim.state), rtol=1e-4)
    assert jax.jit(slope)(sim.state) > 0.1


def environments(_):
    from argusjax import envs

    def run(devices):
        env = envs.make("door", worlds=WORLDS, max_steps=3, randomize=True, devices=devices)
        state = env.reset(jax.random.key(0))
        for _ in range(7):
            state = env.step(state, jnp.tanh(state.observation[:, 2:]))
        return state.steps, state.observation, state.reward, state.physics.parameters.mass

    assert (on_host(agree(run)[0]) == 1).all()


if __name__ == "__main__":
    check, folder, *cluster = sys.argv[1:]
    jax.config.update("jax_disable_most_optimizations", True)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2 if cluster else 4)
    if cluster:
        address = f"127.0.0.1:{cluster[0]}"
        jax.distributed.initialize(
            address,
            2,
            int(cluster[1]),
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )
    assert len(jax.devices()) == 4
    globals()[check](Path(folder))
