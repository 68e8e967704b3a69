"""Tasks on the model files that Gymnasium installs, with Gymnasium's rewards."""

from pathlib import Path

import jax
import jax.numpy as jnp

from argusjax import quat
from argusjax._extras import need
from argusjax._handles.joint import Joints
from argusjax._io.mjcf import load_mjcf
from argusjax._scene.builder import Scene
from argusjax._simulation import Simulation
from argusjax.envs._task import Episode, Task


def _axes(sim: Simulation) -> Joints:
    return sim.joints([name for name in sim.joints().names if sim.joint(name).kind != "fixed"])


class _Robot(Task):
    _file: str
    _dt: float
    _substeps: int

    def scene(self) -> Scene:
        gymnasium = need("gymnasium", "gym", f"the model file of {type(self).__name__}")
        path = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets" / self._file
        return load_mjcf(path, dt=self._dt, substeps=self._substeps)

    def act(self, episode: Episode, action: jax.Array) -> None:
        episode.sim.set_controls(action * episode.sim.control_ranges[:, 1])


class Cartpole(_Robot):
    """Catch a leaning pole on a cart, and keep it within 0.2 rad of upright."""

    action_size, max_steps = 1, 250
    _file, _dt, _substeps = "inverted_pendulum.xml", 0.04, 4

    def reset(self, episode: Episode) -> None:
        _axes(episode.sim).set_position(episode.uniform((-0.3, -0.1), (0.3, 0.1)))
        _axes(episode.sim).set_velocity(episode.uniform(-0.1, 0.1, 2))

    def observe(self, episode: Episode) -> jax.Array:
        return jnp.column_stack([_axes(episode.sim).position, _axes(episode.sim).velocity])

    def reward(self, episode: Episode) -> jax.Array:
        episode.info["success"] = upright = ~self.terminated(episode)
        return upright * 1.0

    def terminated(self, episode: Episode) -> jax.Array:
        return jnp.abs(episode.sim.joint("hinge").position) > 0.2


class Reacher(_Robot):
    """Bring the tip of a two-link arm to a drawn point."""

    action_size, max_steps = 2, 50
    _file, _dt, _substeps = "reacher.xml", 0.02, 2

    def reset(self, episode: Episode) -> None:
        radius, bearing = 0.2 * jnp.sqrt(episode.uniform(0, 1)), episode.uniform(-jnp.pi, jnp.pi)
        goal = radius * jnp.cos(bearing), radius * jnp.sin(bearing)
        _axes(episode.sim).set_position(jnp.column_stack([episode.uniform(-0.1, 0.1, 2), *goal]))
        _axes(episode.sim).set_velocity(
            jnp.pad(episode.uniform(-0.005, 0.005, 2), ((0, 0), (0, 2)))
        )

    def observe(self, episode: Episode) -> jax.Array:
        sim = episode.sim
        position, velocity = _axes(sim).position, _axes(sim).velocity
        miss = (sim.entity("fingertip").position - sim.entity("target").position)[:, :2]
        angles = jnp.cos(position[:, :2]), jnp.sin(position[:, :2])
        return jnp.column_stack([*angles, position[:, 2:], velocity[:, :2], miss])

    def reward(self, episode: Episode) -> jax.Array:
        distance = episode.sim.entity("fingertip").distance_to("target")
        episode.info["success"] = distance < 0.02
        return -jnp.sum(episode.action**2, axis=1) - distance


class _Walker(_Robot):
    """Run along x without falling."""

    follow = "torso"
    _heights: tuple[float, float]
    _noise: float
    _weights: tuple[float, float, float]  # The weights are for speed, health and squared action.

    def reset(self, episode: Episode) -> None:
        torso, joints, noise = episode.sim.entity("torso"), _axes(episode.sim), self._noise
        count, (low, high) = len(joints.names), joints.limits or (0, 0)
        pose, rates = episode.uniform(-noise, noise, 7 + count), self._rates(episode, 6 + count)
        torso.set_position(torso.position + pose[:, :3])
        torso.set_orientation(torso.orientation + pose[:, 3:7])
        torso.set_velocity(rates[:, :3])
        torso.set_angular_velocity(quat.rotate(torso.orientation, rates[:, 3:6]))
        joints.set_position(jnp.clip(0, low, high) + pose[:, 7:])
        joints.set_velocity(rates[:, 6:])
        episode.memory["x"] = self._progress(episode.sim)

    def _rates(self, episode: Episode, count: int) -> jax.Array:
        return episode.normal(self._noise, count)

    def _progress(self, sim: Simulation) -> jax.Array:
        return jnp.asarray(sim.entity("torso").position[:, 0])

    def observe(self, episode: Episode) -> jax.Array:
        torso, joints = episode.sim.entity("torso"), _axes(episode.sim)
        pose = torso.position[:, 2], torso.orientation, joints.position
        return jnp.column_stack([*pose, torso.velocity, torso.gyro, joints.velocity])

    def reward(self, episode: Episode) -> jax.Array:
        before, episode.memory["x"] = episode.memory["x"], self._progress(episode.sim)
        episode.info["speed"] = speed = (episode.memory["x"] - before) / episode.sim.dt
        forward, healthy, costly = self._weights
        effort = jnp.sum(episode.action**2, axis=1)
        return healthy * ~self.terminated(episode) - costly * effort + forward * speed

    def terminated(self, episode: Episode) -> jax.Array:
        height: jax.Array = episode.sim.entity("torso").position[:, 2]
        return (height < self._heights[0]) | (height > self._heights[1])


class Ant(_Walker):
    action_size = 8
    _file, _dt, _substeps = "ant.xml", 0.05, 3
    _heights, _noise, _weights = (0.2, 1.0), 0.1, (1.0, 1.0, 0.5)


class Humanoid(_Walker):
    action_size = 17
    _file, _dt, _substeps = "humanoid.xml", 0.015, 2
    _heights, _noise, _weights = (1.0, 2.0), 0.01, (1.25, 5.0, 0.1 * 0.4**2)

    def _rates(self, episode: Episode, count: int) -> jax.Array:
        return episode.uniform(-self._noise, self._noise, count)

    def _progress(self, sim: Simulation) -> jax.Array:
        """Gymnasium measures the humanoid at its centre of mass."""
        bodies = sim.entities()
        mass = bodies.mass * sim.model.topology.bodies_are("dynamic")
        centers = bodies.position + quat.rotate(bodies.orientation, bodies.center_of_mass)
        return jnp.sum(mass * centers[..., 0], axis=1) / jnp.sum(mass, axis=1)
