"""Tasks whose scenes are built here: a door, a dock and a gate."""

import jax
import jax.numpy as jnp
import numpy as np

from argusjax import quat
from argusjax._demos.dock import add_mount
from argusjax._scene.builder import Scene
from argusjax._scene.shapes import Box
from argusjax.envs._norms import length
from argusjax.envs._task import Episode, Task


class Door(Task):
    """Bring a heavy door to rest at a drawn angle, with a capped speed motor."""

    action_size, max_steps, ticks = 1, 60, 4

    def scene(self) -> Scene:
        scene = Scene()
        scene.add_body("door", Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1.05))
        scene.add_joint("hinge", "revolute", body="door", anchor=(0, 0, 1), limits=(0, 2))
        return scene

    def reset(self, episode: Episode) -> None:
        episode.sim.joint("hinge").set_position(episode.uniform(0, 2))
        episode.memory["goal"] = episode.uniform(0.1, 1.9)

    def act(self, episode: Episode, action: jax.Array) -> None:
        episode.sim.joint("hinge").set_motor(2 * action[:, 0], max_force=40)

    def observe(self, episode: Episode) -> jax.Array:
        hinge = episode.sim.joint("hinge")
        error = episode.memory["goal"] - hinge.position
        return jnp.column_stack([hinge.position, hinge.velocity, error])

    def reward(self, episode: Episode) -> jax.Array:
        _, speed, error = jnp.abs(self.observe(episode)).T
        episode.info["success"] = (error < 0.03) & (speed < 0.1)
        return -error - 0.01 * episode.action[:, 0] ** 2


class Dock(Task):
    """Fly a weightless tool onto a two-pin mount, slowly enough for it to lock."""

    action_size, max_steps = 6, 120

    def scene(self) -> Scene:
        scene, block = Scene(gravity=(0, 0, 0), dt=0.05), Box(size=(0.2, 0.3, 0.1))
        scene.add_body("host", block, position=(-0.2, 0, 0), motion="anchored", collide=False)
        scene.add_body("tool", block, mass=2, position=(0.6, 0, 0), collide=False)
        add_mount(scene, attraction_range=0.1, attraction_force=2, attraction_torque=0.05)
        return scene

    def reset(self, episode: Episode) -> None:
        tool = episode.sim.entity("tool")
        tool.set_position(episode.uniform((0.4, -0.5, -0.5), (1.2, 0.5, 0.5)))
        tool.set_orientation(quat.from_rotation_vector(episode.uniform(-0.6, 0.6, 3)))

    def act(self, episode: Episode, action: jax.Array) -> None:
        episode.sim.entity("tool").apply_force(4 * action[:, :3])
        episode.sim.entity("tool").apply_torque(0.06 * action[:, 3:])

    def observe(self, episode: Episode) -> jax.Array:
        tool = episode.sim.entity("tool")
        turn = tool.orientation[:, 1:] * 2 * jnp.sign(tool.orientation[:, :1])
        return jnp.column_stack([tool.position, turn, tool.velocity, tool.angular_velocity])

    def reward(self, episode: Episode) -> jax.Array:
        seen, episode.info["success"] = self.observe(episode), self.terminated(episode)
        off = length(seen[:, :3]) + 0.5 * length(seen[:, 3:6])
        return 10 * episode.info["success"] - 0.1 * off

    def terminated(self, episode: Episode) -> jax.Array:
        connected: jax.Array = episode.sim.socket_group("mount").connected
        return connected


class Push(Task):
    """Push a crate to a drawn place with a gate, which a kinematic joint drives."""

    action_size, max_steps, follow = 2, 100, "crate"
    _START, _SPEED = np.array([-0.4, 0, 0.12]), 1.0

    def scene(self) -> Scene:
        scene = Scene(dt=0.05)
        scene.add_ground()
        scene.add_body("crate", Box(size=(0.3, 0.3, 0.2)), mass=10, position=(0, 0, 0.1))
        scene.add_body("gate", Box(size=(0.1, 0.8, 0.2)), mass=1, position=self._START)
        scene.add_kinematic_joint("drive", body="gate", control_orientation=True)
        return scene

    def reset(self, episode: Episode) -> None:
        crate = episode.sim.entity("crate")
        crate.set_position(episode.uniform((0, -0.2, 0.1), (0.2, 0.2, 0.1)))
        episode.memory["goal"] = crate.position[:, :2] + episode.uniform((0.6, -0.2), (1.2, 0.2))

    def act(self, episode: Episode, action: jax.Array) -> None:
        drive, step = episode.sim.kinematic_joint("drive"), self._SPEED * episode.sim.dt
        drive.set_position(drive.position + jnp.pad(action, ((0, 0), (0, 1))) * step)

    def observe(self, episode: Episode) -> jax.Array:
        crate, gate = episode.sim.entity("crate"), episode.sim.entity("gate")
        place = crate.position[:, :2]
        parts = episode.memory["goal"] - place, place - gate.position[:, :2], crate.velocity[:, :2]
        return jnp.column_stack([*parts, crate.orientation[:, 3], crate.angular_velocity[:, 2]])

    def reward(self, episode: Episode) -> jax.Array:
        seen = self.observe(episode)
        episode.info["success"] = length(seen[:, :2]) < 0.05
        return -length(seen[:, :2]) - 0.1 * jnp.maximum(length(seen[:, 2:4]) - 0.3, 0)
