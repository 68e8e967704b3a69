"""Unitree's Go1 follows velocity commands, on flat or rough ground."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax import quat, terrain
from argusjax._extras import need
from argusjax._io.mjcf import load_mjcf
from argusjax._scene.builder import Scene
from argusjax._scene.shapes import Heightfield
from argusjax.envs._assets import File, read_spec
from argusjax.envs._norms import length, square
from argusjax.envs._randomization import Randomization
from argusjax.envs._task import Episode, Task

_LEGS = "FR", "FL", "RR", "RL"
_FEET = [f"{leg}_foot" for leg in _LEGS]
_HEIGHT, _FOOT_RADIUS, _SWING = 0.28, 0.023, 0.07  # m
_FASTEST = np.array([1.0, 0.5, 1.0])  # Commands are forwards, leftwards and turning.
_COMMAND_STEPS = 250
_TROT = np.array([0, np.pi, np.pi, 0])  # Diagonal feet swing together.
_TILE: dict[str, Any] = {"size": 6.0, "spacing": 0.1}


@dataclass(frozen=True)
class Go1(Task):
    """Unitree's Go1 trots at a commanded velocity, on position servos.

    The robot is that of the `mjlab` package, or of the MJCF file at `path`. With `rough`, it starts
    on one of a grid of bumps, slopes and stairs, and also sees a scan of the ground.
    """

    path: File = None
    rough: bool = False

    action_size, follow = 12, "trunk"
    randomization = Randomization(
        mass=(0.85, 1.15),
        friction=(0.5, 1.25),
        added_center_of_mass=(-0.01, 0.01),
        motor_gains=(0.85, 1.15),
        latency=(0, 0.01),
        push_speed=(0, 0.5),
    )

    joints = tuple(f"{leg}_{part}_joint" for leg in _LEGS for part in ("hip", "thigh", "calf"))
    """The actions and the observations list the joints in this order."""
    stance = (0.0, 0.9, -1.8) * 4
    """An action of zero aims at these angles, and one of ±1 at `swing` radians more or less."""
    swing = 0.5
    cadence = 2.5
    """The clock that the policy sees goes round this many times a second."""

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        """Return the length of an episode, which on rough ground ends before the terrain does."""
        return _COMMAND_STEPS * (1 if self.rough else 2)

    def spec(self) -> Any:
        """Return the robot on a floor, with its servos and all its collisions, as an `MjSpec`."""
        spec = read_spec("Go1", self.path, "mjlab", "asset_zoo/robots/unitree_go1/xmls/go1.xml")
        mujoco = need("mujoco", "mjcf", "the task Go1")
        for name in self.joints:
            if (joint := spec.joint(name)) is None:
                raise ValueError(f"Go1: {self.path} has no joint {name!r}; give a Go1's file")
            most, joint.armature = (35.55, 0.009) if "calf" in name else (23.7, 0.004)
            servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(kp=35, kv=0.8)
            servo.forcerange = -most, most
        for leg, foot in zip(_LEGS, _FEET, strict=True):
            calf = spec.body(f"{leg}_calf")
            ball = next(g for g in calf.geoms if g.type == mujoco.mjtGeom.mjGEOM_SPHERE)
            ball.name, ball.condim = foot, 3
            calf.add_site(name=foot, pos=ball.pos)
        spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        start = self.stance
        spec.add_key(name="stand", qpos=[0, 0, _HEIGHT + 0.01, 1, 0, 0, 0, *start], ctrl=start)
        return spec

    def scene(self) -> Scene:
        """Build the scene. Only the feet collide, since an episode ends before a fall does."""
        spec = self.spec()
        spec.delete(spec.geom("floor"))
        for geom in spec.geoms:
            geom.contype, geom.conaffinity = int(geom.name in _FEET), 0
        scene = Scene(dt=0.02, substeps=3, contact_budget=24 if self.rough else 8)
        scene.add_scene(load_mjcf(spec, dt=0.02))
        if self.rough:
            scene.add_body("ground", self._ground, motion="anchored")
        else:
            scene.add_ground(friction=1)
        return scene

    def reset(self, episode: Episode) -> None:
        """Draw a place, a heading, a pose near the stance, and a command."""
        sim, trunk = episode.sim, episode.sim.entity("trunk")
        place = episode.uniform((-12, -9), (12, 9)) * self.rough
        around = place[:, None] + np.array([(x, y) for x in (-0.25, 0, 0.25) for y in (-0.2, 0.2)])
        height = self._ground_at(around).max(axis=1) + _HEIGHT + 0.03
        trunk.set_position(jnp.column_stack([place, height]))
        trunk.set_orientation(quat.from_euler(episode.uniform((0, 0, -np.pi), (0, 0, np.pi))))
        sim.joints(self.joints).set_position(np.array(self.stance) + episode.uniform(-0.1, 0.1, 12))
        commands = episode.uniform(-_FASTEST, _FASTEST, 2, 3)
        episode.memory |= {"commands": commands, "action": episode.action, "errors": 0 * place}

    def act(self, episode: Episode, action: jax.Array) -> None:
        """Aim the servos."""
        episode.sim.set_controls(np.array(self.stance) + self.swing * action)

    def observe(self, episode: Episode) -> jax.Array:
        """Return the trunk's motion, the joints', the last action, the command and the clock."""
        trunk, joints = episode.sim.entity("trunk"), episode.sim.joints(self.joints)
        phase = self._phase(episode)
        parts = [
            *(trunk.local_velocity, trunk.gyro, trunk.projected_gravity),
            *(joints.position - np.array(self.stance), joints.velocity, episode.action),
            *(self._command(episode, episode.steps), jnp.sin(phase), jnp.cos(phase)),
        ]
        if self.rough:
            parts.append(trunk.height_scan(size=(0.8, 0.4), spacing=0.2, reach=1).reshape(-1, 15))
        return jnp.column_stack(parts)

    def reward(self, episode: Episode) -> jax.Array:
        """Reward following the command in a level, smooth trot."""
        sim, memory = episode.sim, episode.memory
        trunk, joints, feet = sim.entity("trunk"), sim.joints(self.joints), sim.sites(_FEET)
        velocity, spin = trunk.local_velocity, trunk.gyro
        miss = self._command(episode, episode.steps - 1) - velocity.at[:, 2].set(spin[:, 2])
        errors = jnp.column_stack([length(miss[:, :2]), jnp.abs(miss[:, 2])])
        memory["errors"] = total = memory["errors"] + errors
        episode.info["error"], episode.info["turn_error"] = total.T / episode.steps
        episode.info["fell"] = self.terminated(episode)

        clearance = feet.position[..., 2] - self._ground_at(feet.position[..., :2]) - _FOOT_RADIUS
        wanted = _SWING * jnp.maximum(jnp.sin(self._phase(episode)[:, None] + _TROT), 0)
        change, memory["action"] = episode.action - memory["action"], episode.action
        gains = (
            jnp.exp(-4 * errors[:, 0] ** 2)
            + 0.5 * jnp.exp(-16 * errors[:, 0] ** 2)
            + 0.6 * jnp.exp(-4 * errors[:, 1] ** 2)
            + 0.5 * jnp.exp(-square(clearance - wanted) / 0.004)
        )
        costs = (
            0.5 * velocity[:, 2] ** 2
            + 0.02 * square(spin[:, :2])
            + 2 * square(trunk.projected_gravity[:, :2])
            + 20 * (self._height(episode) - _HEIGHT) ** 2
            + 0.02 * square(change)
            + 1e-4 * square(joints.motor_force)
            + 0.3 * square(joints.position[:, ::3])
        )
        return 0.5 * jnp.maximum(gains - costs + 0.3, 0)

    def terminated(self, episode: Episode) -> jax.Array:
        """End an episode once the trunk is low or leans far over."""
        leans = episode.sim.entity("trunk").projected_gravity[:, 2] > -0.6
        return jnp.asarray(leans | (self._height(episode) < 0.15))

    def _command(self, episode: Episode, steps: jax.Array) -> jax.Array:
        first, second = episode.memory["commands"].swapaxes(0, 1)
        return jnp.where((steps // _COMMAND_STEPS % 2 == 0)[:, None], first, second)

    def _phase(self, episode: Episode) -> jax.Array:
        return 2 * np.pi * self.cadence * episode.sim.dt * episode.steps

    def _height(self, episode: Episode) -> jax.Array:
        position = episode.sim.entity("trunk").position
        return jnp.asarray(position[:, 2] - self._ground_at(position[:, :2]))

    def _ground_at(self, points: jax.Array) -> jax.Array:
        return terrain.height_at(self._ground, points) if self.rough else 0 * points[..., 0]

    @cached_property
    def _ground(self) -> Heightfield:
        """The tiles grow harder along x, and level ones surround them."""
        level, rows = terrain.flat(**_TILE), []
        for seed, share in enumerate((0.25, 0.5, 0.75, 1)):
            bumps = terrain.rough(0.05 * share, 0.6, seed=seed, **_TILE)
            slope, stairs = (
                terrain.slope(0.25 * share, **_TILE),
                terrain.stairs(0.06 * share, 0.4, **_TILE),
            )
            rows.append([level, bumps, slope, stairs, level])
        return replace(terrain.grid([[level] * 5, *rows, [level] * 5]), friction=1)
