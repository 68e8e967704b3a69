"""Physical parameters that are drawn anew for each episode."""

from dataclasses import dataclass, fields, replace

import numpy as np

from argusjax._scene import checks
from argusjax.envs._task import Episode

Range = tuple[float, float]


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

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            given = getattr(self, name)
            low, high = checks.numbers(f"Randomization {name}", given, (2,)).tolist()
            least = {"mass": 1e-30, "added_center_of_mass": low}.get(name, 0)
            if not least <= low <= high:
                rule = {"mass": "0 < ", "added_center_of_mass": ""}.get(name, "0 <= ")
                raise ValueError(f"Randomization {name} is {given!r}; give {rule}low <= high")
            object.__setattr__(self, name, (low, high))

    def __call__(self, episode: Episode) -> None:
        sim, tree = episode.sim, episode.sim.model.topology
        starts = sim.model.starts.parameters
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
