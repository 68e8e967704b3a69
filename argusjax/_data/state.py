"""The state: everything that can change. Every array has the world axis first.

The physics steps one world at a time, so it sees these arrays without the world axis.
"""

import math
from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._data.movers import Movers
from argusjax._data.origin import Origin
from argusjax._data.sockets import Docks, Sockets
from argusjax._data.tendons import Tendons
from argusjax._math.indexing import Index, quaternions, vectors
from argusjax._math.quaternion import Quat
from argusjax._math.records import record, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# `Motors.mode` takes these values.
NO_MOTOR, VELOCITY, POSITION = 0, 1, 2

# A large finite number stands for "no limit", since infinity would turn gradients into NaN.
UNLIMITED = 1e30

UNUSED = 2**31 - 1  # An empty slot has this `Slots.key`.

TURN = 2 * math.pi


@record
class Bodies:
    """The bodies' state, `(worlds, bodies, ...)`, in the world frame and at each body's origin."""

    position: jax.Array
    orientation: jax.Array
    velocity: jax.Array
    angular_velocity: jax.Array
    alive: jax.Array
    force: jax.Array  # The applied force acts at the centre of mass during the next tick.
    torque: jax.Array

    def pose(self, index: Index) -> tuple[Vec3, Quat]:
        """Return the position and orientation of these bodies of one world."""
        return vectors(self.position, index), quaternions(self.orientation, index)

    def twist(self, index: Index) -> Spatial:
        """Return the angular velocity and the origin's velocity of these bodies of one world."""
        return Spatial(vectors(self.angular_velocity, index), vectors(self.velocity, index))


@record
class Joints:
    """The joints' state, `(worlds, joints, ...)`. A live joint's coordinate places its bodies."""

    alive: jax.Array
    turns: jax.Array  # Whole turns are counted separately, so that a long run loses no precision.
    coordinate: jax.Array  # The coordinate is the position minus the whole turns.
    velocity: jax.Array
    motor_force: jax.Array  # The motor force and the reactions are averages over the last tick.
    reaction_force: jax.Array
    reaction_torque: jax.Array
    just_broke: jax.Array
    break_count: jax.Array

    @property
    def position(self) -> jax.Array:
        return self.turns.astype(self.coordinate.dtype) * TURN + self.coordinate


@record
class Mounts:
    """The joints' frames at position zero, `(worlds, joints, ...)`.

    `anchor` and `axis` are in the body's frame. `connected_anchor` and the body's `orientation` are
    in the connected body's frame.
    """

    anchor: jax.Array
    axis: jax.Array
    connected_anchor: jax.Array
    orientation: jax.Array


@record
class Balls:
    """The coordinates of the ball joints, `(worlds, ball joints, ...)`."""

    orientation: jax.Array  # The body's orientation is given in the connected body's frame.
    angular_velocity: jax.Array  # The relative angular velocity is given in the body's frame.


@record
class Motors:
    """The motors, `(worlds, joints)`. A joint without a motor has zero gains and `max_force`."""

    mode: jax.Array
    target: jax.Array
    max_force: jax.Array
    stiffness: jax.Array
    damping: jax.Array
    max_speed: jax.Array
    force_scaled: jax.Array
    hold: jax.Array  # The motor follows its equation under any load, and is no spring.
    hold_is_chosen: jax.Array  # The user gave `hold=`, so the gains do not decide it.
    direct_force: jax.Array  # `set_force` writes this force, which is independent of the motor.


@record
class Servos:
    """The servos' command history and integral terms, `(worlds, servos, ...)`."""

    mode: jax.Array  # The other fields are valid only while the motor stays in this mode.
    targets: jax.Array  # The targets of the last ticks are stored latest first.
    integral: jax.Array


@record
class Limits:
    """The joint limits, `(worlds, joints)`."""

    enabled: jax.Array
    low: jax.Array
    high: jax.Array


@record
class KinematicJoints:
    """The kinematic joints' state, `(worlds, kinematic joints, ...)`.

    A kinematic joint that has a hidden joint is alive exactly when the hidden joint is.
    """

    alive: jax.Array
    position: jax.Array  # `position` and `orientation` are the commanded pose.
    orientation: jax.Array
    max_force: jax.Array
    max_torque: jax.Array
    force: jax.Array  # The force and torque on the body are averages over the last tick.
    torque: jax.Array  # The torque is taken about the body's origin.


@record
class Contacts:
    """What touched during the last tick.

    `force` is `(worlds, shapes, 3)`, the force on each shape averaged over the tick. `touched` is
    `(worlds, pairs / 32)` uint32, in which pair p is bit p % 32 of word p // 32.
    """

    force: jax.Array
    touched: jax.Array
    overflow: jax.Array  # Each world counts the ticks that exceeded its budget, across resets.


@record
class Slots:
    """The last substep's contacts, `(worlds, contact budget, ...)`, which warm-start the solver."""

    key: jax.Array  # Ascending int32 keys identify each pair and point. Empty slots hold UNUSED.
    impulse: jax.Array  # The impulse `(..., 3)` acts on the pair's second shape.
    rebound: jax.Array  # A bounce that has begun must separate at this speed in the next substep.
    sinking: jax.Array  # The point sinks by this share of the full depth without an impulse.
    softness: jax.Array  # That share grows by this for each unit of its impulse.
    creeps: jax.Array  # The point's static friction gives way as its normal does.
    torque: jax.Array  # This angular impulse is None without torsional and rolling friction.

    def emptied(self) -> "Slots":
        return replace(zeros_like(self), key=jnp.full_like(self.key, UNUSED))


@record
class Parameters:
    """The physical parameters, which a reset keeps.

    `gravity` is `(worlds, 3)`, the mass properties are `(worlds, bodies, ...)`, `shape_friction` is
    `(worlds, shapes)`, and the rest are `(worlds, joints)`. The centre of mass and the inertia
    about it (xx, yy, zz, xy, xz, yz) are in the body's frame.
    """

    gravity: jax.Array
    mass: jax.Array
    center_of_mass: jax.Array
    inertia: jax.Array
    shape_friction: jax.Array
    shape_size: jax.Array  # This is `(worlds, shapes, 3)`, with the meaning of `Geometry.size`.
    damping: jax.Array
    stiffness: jax.Array
    spring_position: jax.Array
    friction: jax.Array
    armature: jax.Array
    break_force: jax.Array
    break_torque: jax.Array
    delay: jax.Array  # `delay` and `integral_gain` are None in a scene without servos.
    integral_gain: jax.Array


@record
class WarmStart:
    """What the solver keeps from the last substeps, `(worlds, links, ...)`.

    `joint_changes` `(..., 2)` holds the last two changes of each joint's velocity, and
    `spin_changes` `(..., 6)` those of a free root's angular velocity. `inertia` and `impulse` are
    the effective inertia and the bias impulse along each joint's axis. `tension` feeds the
    geometric stiffness.
    """

    joint_changes: jax.Array
    spin_changes: jax.Array
    inertia: jax.Array
    impulse: jax.Array
    tension: jax.Array
    resistance: jax.Array  # The resistance sums the impulses of the motor, friction and limits.
    weld_impulses: jax.Array  # The shape is `(worlds, welds, 6)`.
    splits: jax.Array  # `(worlds,)`: each substep is split into this many, and at least one.


@record
class Actuators:
    """The state of a model file's actuators. A field that no actuator needs is None."""

    activation: jax.Array  # The shape is `(worlds, actuators)`.
    past_controls: jax.Array  # The shape is `(worlds, ticks, actuators)`, with the latest first.
    adhesion: jax.Array  # This wrench acts in the next substep, `(worlds, bodies, 6)`.


@record
class Samples:
    """The past readings of one sensor, `(worlds, samples, ...)`, with the latest first."""

    values: jax.Array
    ages: jax.Array  # The ages are in ticks.
    wait: jax.Array  # The next sample is due in this many ticks, `(worlds,)`.


@record
class Sensors:
    """What a model file's sensors keep. A field that no sensor needs is None.

    All but the samples are averages over the last tick.
    """

    touch: jax.Array  # The shape is `(worlds, zones)`.
    contact_torque: jax.Array  # This is on each body, about the world's origin.
    joint_limits: jax.Array  # This and the next are the force of each one's limits.
    tendon_limits: jax.Array
    accelerations: jax.Array  # Each body has an angular one, and then that of its origin.
    samples: tuple[Samples, ...]


@record
class Log:
    """The counters of each world, `(worlds,)`, which a reset keeps."""

    age: jax.Array  # The age counts all ticks ever taken. Behaviours' keys come from it and `seed`.
    seed: jax.Array
    ignored: jax.Array
    refused: jax.Array
    refusal: jax.Array  # Each row holds the code and the subject of the first unreported refusal.
    refused_value: jax.Array


@record
class State:
    """All that is writable in a batch of worlds. Read and write it through a `Simulation`."""

    ticks: jax.Array
    diverged: jax.Array
    divergence: jax.Array  # This codes for the body and the likely cause, and is else zero.
    bodies: Bodies
    joints: Joints
    mounts: Mounts
    balls: Balls
    motors: Motors
    limits: Limits
    kinematic_joints: KinematicJoints
    contacts: Contacts
    controls: jax.Array  # The shape is `(worlds, actuators)`.
    # The keys are the entity's name, then the variable's name.
    memory: dict[str, dict[str, jax.Array]]
    warm_start: WarmStart
    slots: Slots
    parameters: Parameters
    log: Log
    origin: Origin
    # The fields below are None in a scene that lacks them, since empty arrays cost dispatch time.
    servos: Servos
    movers: Movers
    sockets: Sockets
    docks: Docks
    tendons: Tendons
    actuators: Actuators
    sensors: Sensors
    accelerometers: jax.Array  # The last tick's readings are `(worlds, sites, 3)`, in site frames.
