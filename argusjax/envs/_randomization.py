"""Physical parameters that are drawn anew for each episode."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import jax.numpy as jnp
import numpy as np

from argusjax._handles.sizes import FORMS, kind_of
from argusjax._handles.vision import mechanism_of
from argusjax._scene import checks
from argusjax.envs._task import Episode, Task

Range = tuple[float, float]


# The episode's memory holds these draws.
_GAINS, _DELAY, _ACTIONS = (f"randomization/{name}" for name in ("gains", "delay", "actions"))
_MOST_DELAYED = 100  # An action waits for this many steps at most.


@dataclass(frozen=True, kw_only=True)
class Randomization:
    """The ranges `(low, high)` from which each episode draws its physical parameters.

    `mass`, `friction`, `damping`, `armature` and `gravity` are factors on the scene's own values.
    Each body and joint gets its own draw. One factor serves the friction of all shapes in a world.
    """

    mass: Range = (0.8, 1.2)
    friction: Range = (0.6, 1.4)
    damping: Range = (0.8, 1.2)
    armature: Range = (0.8, 1.2)
    gravity: Range = (1.0, 1.0)
    added_joint_friction: Range = (0.0, 0.0)
    """This is added to each joint's friction, in N or N·m."""
    added_center_of_mass: Range = (0.0, 0.0)
    """This is added to each axis of each centre of mass, in metres."""
    size: Range = (1.0, 1.0)
    """This is a factor on the size of each of the `shapes`."""
    shapes: str | Sequence[str] | None = None
    """These are names or patterns. `None` is all named primitives of bodies that have no joint."""
    motor_gains: Range = (1.0, 1.0)
    """This is a factor on each joint's motor: its stiffness, its damping and its direct force."""
    latency: Range = (0.0, 0.0)
    """Actions arrive this many seconds late. A part of a step mixes two actions."""
    push_speed: Range = (0.0, 0.0)
    """A level push in any direction changes the speed of a whole mechanism by this, in m/s."""
    push_interval: float = 4.0
    """Pushes come at random, this many seconds apart on average."""
    pushed: str | None = None
    """This body is pushed. `None` is the one that the task follows, or else the first free one."""

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self) if field.type == Range):
            given = getattr(self, name)
            low, high = checks.numbers(f"Randomization {name}", given, (2,)).tolist()
            rule = {"mass": "0 < ", "size": "0 < ", "added_center_of_mass": ""}.get(name, "0 <= ")
            if not {"0 < ": 1e-30, "": low}.get(rule, 0) <= low <= high:
                raise ValueError(f"Randomization {name} is {given!r}; give {rule}low <= high")
            object.__setattr__(self, name, (low, high))
        checks.positive("Randomization push_interval", self.push_interval)
        if not isinstance(self.shapes, str | None):
            object.__setattr__(self, "shapes", tuple(self.shapes))

    def __call__(self, episode: Episode) -> None:
        sim, tree = episode.sim, episode.sim.model.topology
        starts, episode._randomization = sim.model.starts.parameters, self
        if self.size != (1, 1):
            self._resize(episode)
        # Bodies that a model file leaves massless stay massless.
        weighty = tree.bodies_are("dynamic") & (np.asarray(starts.mass)[0] > 0)
        bodies = sim.entities([name for name, k in tree.body_indices.items() if weighty[k]])
        count = len(bodies.names)
        bodies.set_mass(bodies.mass * episode.uniform(*self.mass, count))
        shift = episode.uniform(*self.added_center_of_mass, count, 3)
        bodies.set_center_of_mass(bodies.center_of_mass + shift)

        joints = sim.joints(
            [n for n, k in tree.joint_indices.items() if tree.joints[k].kind != "fixed"]
        )
        own, count = joints.passive, len(joints.names)
        joints.set_passive(
            damping=own.damping * episode.uniform(*self.damping, count),
            armature=own.armature * episode.uniform(*self.armature, count),
            friction=own.friction + episode.uniform(*self.added_joint_friction, count),
        )
        sim.set_gravity(sim.gravity * episode.uniform(*self.gravity, 1))
        parameters = sim.state.parameters
        friction = parameters.shape_friction * episode.uniform(*self.friction, 1)
        sim.state = replace(sim.state, parameters=replace(parameters, shape_friction=friction))

    def _resize(self, episode: Episode) -> None:
        sim, tree = episode.sim, episode.sim.model.topology
        loose = tree.bodies_are("dynamic") & ~tree.jointable
        named = {name: tree.shapes[index] for name, index in tree.shape_indices.items()}
        names = [n for n, shape in named.items() if loose[shape.body] and kind_of(shape) in FORMS]
        if self.shapes is not None:
            names = list(sim.shapes(self.shapes).names)
        elif not names:
            raise ValueError(
                "Randomization size: no loose body has a named shape; name one, or give shapes="
            )
        for kind in dict.fromkeys(kind_of(named[name]) for name in names):
            shapes = sim.shapes([name for name in names if kind_of(named[name]) == kind])
            factors = episode.uniform(*self.size, len(shapes.names))
            shapes.set_size(shapes.size * (factors if kind == "sphere" else factors[..., None]))

    def _begin(self, episode: Episode, dt: float) -> None:
        """Draw what lasts through an episode, and is no parameter of the simulation."""
        if self.motor_gains != (1, 1):
            joints = len(episode.sim.model.topology.joints)
            episode.memory[_GAINS] = episode.uniform(*self.motor_gains, joints)
        if (steps := math.ceil(self.latency[1] / dt)) > _MOST_DELAYED:
            raise ValueError(
                f"Randomization latency is {self.latency}; give at most {_MOST_DELAYED * dt:g} s"
            )
        if steps:
            episode.memory[_DELAY] = episode.uniform(*self.latency) / dt
            episode.memory[_ACTIONS] = jnp.stack([episode.action] * steps, axis=1)

    def _step(self, task: Task, episode: Episode, dt: float, advance: Callable[[], None]) -> None:
        """Act and advance, with the episode's latency, pushes and motor gains."""
        sim, memory, action = episode.sim, episode.memory, episode.action
        if _DELAY in memory:
            recent = jnp.concatenate([action[:, None], memory[_ACTIONS]], axis=1)
            memory[_ACTIONS], ages = recent[:, :-1], np.arange(recent.shape[1])
            weights = jnp.maximum(1 - jnp.abs(ages - memory[_DELAY][:, None]), 0)
            action = (recent * weights[..., None]).sum(axis=1)
        task.act(episode, action)
        if self.push_speed[1] > 0:
            self._push(task, episode, dt)
        if _GAINS not in memory:
            return advance()
        own = {
            name: getattr(sim.state.motors, name)
            for name in ("stiffness", "damping", "direct_force")
        }
        scaled = {name: values * memory[_GAINS] for name, values in own.items()}
        sim.state = replace(sim.state, motors=replace(sim.state.motors, **scaled))
        advance()
        # The task keeps its own gains, and a behaviour keeps what it has written.
        now = vars(sim.state.motors)
        kept = {k: jnp.where(now[k] == scaled[k], own[k], now[k]) for k in own}
        sim.state = replace(sim.state, motors=replace(sim.state.motors, **kept))
        return None

    def _push(self, task: Task, episode: Episode, dt: float) -> None:
        sim, tree = episode.sim, episode.sim.model.topology
        jointed = set(tree.of_joints("body")[: len(tree.joint_indices)])
        dynamic = tree.bodies_are("dynamic")
        free = (n for n, k in tree.body_indices.items() if dynamic[k] and k not in jointed)
        if (name := self.pushed or task.follow or next(free, None)) is None:
            raise ValueError("Randomization push_speed: no body is free; name one with pushed=")
        mass = sim.entities(mechanism_of(tree, tree.body_index(name))).mass.sum(axis=1)
        bounds = (0, -np.pi, self.push_speed[0]), (1, np.pi, self.push_speed[1])
        chance, bearing, speed = episode.uniform(*bounds).T
        force = (chance < dt / self.push_interval) * mass * speed / sim.dt
        way = jnp.column_stack([jnp.cos(bearing), jnp.sin(bearing), 0 * bearing])
        sim.entity(name).apply_force(force[:, None] * way)
