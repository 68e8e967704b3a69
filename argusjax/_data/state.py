"""Everything that can change. Every array has the world axis first.

The physics is given one world at a time, so there the arrays have no such axis.
"""

import math

import jax

from argusjax._data.movers import Movers
from argusjax._data.sockets import Docks, Sockets
from argusjax._data.tendons import Tendons
from argusjax._math.indexing import Index, quaternions, vectors
from argusjax._math.quaternion import Quat
from argusjax._math.records import record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# `Motors.mode`
NO_MOTOR, VELOCITY, POSITION = 0, 1, 2

# Stands for "no limit". Infinity would turn gradients into NaN.
UNLIMITED = 1e30

UNUSED = 2**31 - 1  # `Slots.key`

TURN = 2 * math.pi


@record
class Bodies:
    """`(worlds, bodies, ...)`, in the world frame. Position and velocity are the origin's."""

    position: jax.Array
    orientation: jax.Array
    velocity: jax.Array
    angular_velocity: jax.Array
    alive: jax.Array
    force: jax.Array  # for the coming tick, at the centre of mass
    torque: jax.Array

    def pose(self, index: Index) -> tuple[Vec3, Quat]:
        """In one world, the position and orientation of these bodies."""
        return vectors(self.position, index), quaternions(self.orientation, index)

    def twist(self, index: Index) -> Spatial:
        """In one world, the angular velocity of these bodies, and the velocity of their origins."""
        return Spatial(vectors(self.angular_velocity, index), vectors(self.velocity, index))


@record
class Joints:
    """`(worlds, joints, ...)`. Where a joint is alive, its coordinate places the bodies."""

    alive: jax.Array
    turns: jax.Array  # whole turns, kept apart so that a long run loses no precision
    coordinate: jax.Array  # the position, less those turns
    velocity: jax.Array
    motor_force: jax.Array  # this and the reactions are averages over the last tick
    reaction_force: jax.Array
    reaction_torque: jax.Array
    just_broke: jax.Array
    break_count: jax.Array

    @property
    def position(self) -> jax.Array:
        return self.turns.astype(self.coordinate.dtype) * TURN + self.coordinate


@record
class Mounts:
    """`(worlds, joints, ...)`: where each joint sits when its position is zero."""

    anchor: jax.Array  # in the body's frame
    axis: jax.Array  # in the body's frame
    connected_anchor: jax.Array  # in the connected body's frame
    orientation: jax.Array  # of the body, in the connected body's frame


@record
class Balls:
    """`(worlds, ball joints, ...)`: the coordinates of ball joints."""

    orientation: jax.Array  # of the body, in the connected body's frame
    angular_velocity: jax.Array  # relative, in the body's frame


@record
class Motors:
    """`(worlds, joints)`. Without a motor, the gains and `max_force` are zero."""

    mode: jax.Array
    target: jax.Array
    max_force: jax.Array
    stiffness: jax.Array
    damping: jax.Array
    max_speed: jax.Array
    force_scaled: jax.Array
    direct_force: jax.Array  # from `set_force`; independent of the motor


@record
class Servos:
    """`(worlds, servos, ...)`: what each remembers."""

    mode: jax.Array  # of the motor that the rest belongs to
    targets: jax.Array  # those of the last ticks, the latest first
    integral: jax.Array


@record
class Limits:
    """`(worlds, joints)`."""

    enabled: jax.Array
    low: jax.Array
    high: jax.Array


@record
class KinematicJoints:
    """`(worlds, kinematic joints, ...)`. One with a hidden joint is alive just while that is."""

    alive: jax.Array
    position: jax.Array  # the target
    orientation: jax.Array
    max_force: jax.Array
    max_torque: jax.Array
    force: jax.Array  # on the body, averaged over the last tick
    torque: jax.Array  # about the body's origin


@record
class Contacts:
    """What touched during the last tick."""

    force: jax.Array  # (worlds, shapes, 3): on each shape, averaged over the tick
    touched: jax.Array  # (worlds, pairs / 32) uint32: pair p is bit p % 32 of word p // 32
    overflow: jax.Array  # (worlds,): ticks with more contacts than the budget; a reset keeps it


@record
class Slots:
    """`(worlds, contact budget, ...)`: the last substep's contacts, which start the next solve."""

    key: jax.Array  # int32, ascending: names the pair and its point; UNUSED after the last
    impulse: jax.Array  # (..., 3): on the pair's second shape
    rebound: jax.Array  # the speed at which a bounce that has begun must go on


@record
class Parameters:
    """The physical parameters, which a reset keeps."""

    gravity: jax.Array  # (worlds, 3)
    mass: jax.Array  # (worlds, bodies)
    center_of_mass: jax.Array  # in the body's frame
    inertia: jax.Array  # xx, yy, zz, xy, xz, yz about the centre of mass, in the body's axes
    shape_friction: jax.Array  # (worlds, shapes)
    damping: jax.Array  # (worlds, joints), as are the rest
    stiffness: jax.Array
    spring_position: jax.Array
    friction: jax.Array
    armature: jax.Array
    break_force: jax.Array
    break_torque: jax.Array
    delay: jax.Array  # this and the next are None in a scene without servos
    integral_gain: jax.Array


@record
class WarmStart:
    """`(worlds, links, ...)`: what the solver remembers of the last substeps."""

    joint_changes: jax.Array  # (..., 2): the last two changes of joint velocity
    spin_changes: jax.Array  # (..., 6): those of a free root's angular velocity
    inertia: jax.Array  # what each joint felt along its axis
    impulse: jax.Array
    tension: jax.Array
    resistance: jax.Array  # the impulse of each joint's motor, friction and limits
    weld_impulses: jax.Array  # (worlds, welds, 6)


@record
class Log:
    """`(worlds,)`: counters, which a reset keeps."""

    age: jax.Array  # ticks since the simulation was made; with `seed`, it draws behaviours' keys
    seed: jax.Array
    ignored: jax.Array
    refused: jax.Array
    refusal: jax.Array  # (worlds, 2): the code and the subject of the first unreported refusal
    refused_value: jax.Array


@record
class State:
    """All that is writable in a batch of worlds. Read and write it through a `Simulation`."""

    ticks: jax.Array
    diverged: jax.Array
    bodies: Bodies
    joints: Joints
    mounts: Mounts
    balls: Balls
    motors: Motors
    limits: Limits
    kinematic_joints: KinematicJoints
    contacts: Contacts
    controls: jax.Array  # (worlds, actuators)
    memory: dict[str, dict[str, jax.Array]]  # by entity, then by name
    warm_start: WarmStart
    slots: Slots
    parameters: Parameters
    log: Log
    # Each of these is None in a scene that has none, since even empty arrays cost dispatch time.
    servos: Servos
    movers: Movers
    sockets: Sockets
    docks: Docks
    tendons: Tendons
    accelerometers: jax.Array  # (worlds, sites, 3): in each one's frame, over the last tick
