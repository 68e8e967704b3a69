"""What every kind of constraint has in common, and the stages that it goes through.

A constraint is a number of *blocks*, each of a few rows. A block has a Jacobian, and a
*model* that says which impulses it may give. `system.solve_constraints` calls the stages.
"""

from abc import ABC, abstractmethod
from dataclasses import field
from functools import reduce
from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp

from argusjax._data.geometry import Geometry
from argusjax._data.state import Bodies, State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.active_set import TreeProblem, TreeSolution
from argusjax._dynamics.tree.jacobians import Jacobian, MassFactor, PerRow, ScaledVelocity
from argusjax._dynamics.tree.links import Links
from argusjax._math.lists import scan_used
from argusjax._math.records import record, scaled, zeros_like
from argusjax._math.spatial import Spatial


@record
class ConstraintInputs:
    """The start of a tick."""

    tree: Topology = field(metadata={"static": True})
    dt: float = field(metadata={"static": True})
    h: float = field(metadata={"static": True})  # This is the length of an unsplit substep.
    geometry: Geometry
    state: State
    aimed: Bodies  # The kinematic targets have their velocities for this tick.
    links: Links


@record
class MidstepState:
    """The middle of a substep, before its impulses."""

    problem: TreeProblem
    twist: Spatial  # This is each link's velocity.
    bias: Spatial  # This is each link's acceleration at constant joint speeds, less gravity.
    travel: jax.Array  # Each joint has moved this far since the start of the tick.
    time: jax.Array  # This is counted from the start of the tick.
    h: jax.Array  # This is the substep's length.
    pulls: Any = None  # This is the `forces.system.Pulls` of a scene with tendons.


@record
class FreeMotion:
    """The substep as it would go with nothing but the joints' passive terms."""

    joint: jax.Array  # This and the next are changes of velocity.
    link: Spatial
    factor: MassFactor
    joint_jacobian: Jacobian | None  # This has a block for each of the `moving_links`.


class ConstraintModel(Protocol):
    """The `velocities` are what the impulses of all blocks add along this block's rows."""

    is_convex: ClassVar[bool]  # `proximal` takes nothing at `before`.

    def response(self, impulses: PerRow) -> PerRow:
        """Return about what these impulses alone add along the rows."""

    def projected(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        """Return the allowed impulses, if those of all other blocks stay as they are."""

    def proximal(
        self, center: PerRow, before: PerRow, change: PerRow, softness: jax.Array
    ) -> PerRow:
        """Return the allowed impulses of this block in series with a spring.

        The spring gives way by `softness` times the response to the impulses' change from `center`.
        The velocities are `before + change`, and the spring is so stiff that rounding that sum
        would matter. Whatever is not convex in the model is taken at `before`.
        """


@record
class Blocks:
    """All blocks of one kind, stacked."""

    jacobian: Jacobian
    model: ConstraintModel
    warm_start: PerRow
    used: jax.Array | int  # Only this many of the blocks are in use.
    # A stiff system's tolerance applies to each block's error times this. None stands for ones.
    strictness: jax.Array | None = None

    def velocities(self, u: ScaledVelocity) -> PerRow:
        def read(u: ScaledVelocity, _: None, jacobian: Jacobian) -> tuple[None, PerRow]:
            return None, jacobian.velocities(u)

        return scan_used(read, u, None, self.jacobian, self.used)[1]


def size_of(rows: PerRow) -> jax.Array:
    return reduce(jnp.add, map(jnp.abs, rows))


def weighed(error: jax.Array, strictness: jax.Array | None) -> jax.Array:
    return error if strictness is None else error * strictness


def any_indexed(system: list[Blocks]) -> jax.Array:
    return jnp.concatenate([blocks.jacobian.indexed for blocks in system]).any()


@record
class Built:
    blocks: Blocks
    acts: jax.Array | bool  # These blocks are by themselves a reason to solve.
    is_stiff: jax.Array | bool = True  # They may pass a load through something light.
    details: Any = None  # This is kept for `Constraint.apply`.
    may_stall: jax.Array | bool = False  # They are stiff if the sweeps make no headway.
    is_heap: jax.Array | bool = False  # They are so many that more sweeps beat Newton's method.


@record
class Solved:
    impulses: PerRow
    velocities: PerRow  # All impulses together add this much along each row.


@record
class Accumulated:
    """The memory of a constraint whose load users read."""

    last: Any  # These are the last substep's impulses.
    total: Any  # These are their sums over the tick.

    def after(self, impulses: Any) -> "Accumulated":
        return Accumulated(impulses, jax.tree.map(jnp.add, self.total, impulses))

    def idle(self) -> "Accumulated":
        return Accumulated(zeros_like(self.last), self.total)


class Constraint(ABC):
    """One kind of constraint, through one tick.

    An instance holds what stays the same through the tick. What changes from one substep to the
    next is its `memory`, a record that the stages take and return.
    """

    # The loads of an internal constraint act within joints, and count towards their reactions.
    is_internal: ClassVar[bool] = False

    def __init__(self, inputs: ConstraintInputs) -> None:
        self.tree, self.dt, self.unsplit_h = inputs.tree, inputs.dt, inputs.h
        self.links = inputs.links

    @staticmethod
    @abstractmethod
    def exists(tree: Topology) -> bool:
        """Tell whether the scene has any constraint of this kind."""

    @abstractmethod
    def start(self, state: State) -> Any:
        """Return the memory with which the tick begins."""

    def detect(self, now: MidstepState, memory: Any) -> tuple[jax.Array | bool, Any]:
        """Tell cheaply whether there may be anything to solve, and pass findings on to `build`."""
        return False, None

    @abstractmethod
    def build(self, now: MidstepState, free: FreeMotion, memory: Any, detected: Any) -> Built:
        """Return the Jacobians, the models and the warm start."""

    def apply(
        self, now: MidstepState, built: Built, solved: Solved, memory: Any
    ) -> tuple[Spatial | None, Any]:
        """Return the impulse on each link, about its pivot, and the new memory."""
        return None, memory

    def idle(self, memory: Any) -> Any:
        """Return the memory after a substep in which there was nothing to solve."""
        return memory

    def rescaled(self, memory: Any, ratio: jax.Array) -> Any:
        """Return the memory for a substep that is `ratio` times as long as the last."""
        if isinstance(memory, Accumulated):
            return Accumulated(scaled(memory.last, ratio), memory.total)
        return scaled(memory, ratio)

    def remember(self, problem: TreeProblem, solution: TreeSolution, memory: Any) -> Any:
        """Return the memory after the exact solve of the tree."""
        return memory

    def excess(self, now: MidstepState, change: Spatial, bias: Spatial, memory: Any) -> Any:
        """Return the substep's length over the longest that would have been safe.

        `change` is that of each link's velocity, and `bias` its `Bias.acceleration`.
        """
        return 0

    @abstractmethod
    def store(self, state: State, memory: Any) -> State:
        """Write what users read, and what the next tick starts from."""
