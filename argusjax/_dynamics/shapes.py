"""Where the shapes are: on their links, or on bodies that forces do not move."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._collision.broad import Placed, enabled_pairs
from argusjax._collision.solids import Solid
from argusjax._data.geometry import Geometry
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.links import Links
from argusjax._dynamics.lumps import label, welding
from argusjax._dynamics.partners import connected_bodies
from argusjax._math.indexing import NONE, pick, quaternions, rows, twists, vectors
from argusjax._math.quaternion import Quat
from argusjax._math.records import record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Surfaces:
    """What stays the same through a tick: `(shapes, worlds)`, with each shape's body."""

    geometry: Geometry
    offset: Vec3  # of the shape from its link's pivot or its body's origin, in the body's frame
    position: Vec3  # this and the next two are the body's, at the start of the tick
    orientation: Quat
    motion: Spatial
    friction: jax.Array
    enabled: jax.Array  # (pairs, worlds)


def shape_links(tree: Topology) -> NDArray[np.int32]:
    """Each shape's link, or NONE where its body is not dynamic."""
    links = np.where(tree.bodies_are("dynamic"), tree.body_links, NONE)
    return links[tree.of_shapes("body")].astype(np.int32)


def read_surfaces(tree: Topology, geometry: Geometry, state: State, links: Links) -> Surfaces:
    bodies, body = state.bodies, tree.of_shapes("body")
    enabled = enabled_pairs(tree, bodies.alive, state.joints.alive)
    return Surfaces(
        geometry=geometry,
        offset=Vec3.of(geometry.position[:, None]) - pick(links.pivot, shape_links(tree)),
        position=vectors(bodies.position, body),
        orientation=quaternions(bodies.orientation, body),
        motion=twists(bodies, body),
        friction=state.parameters.shape_friction,
        enabled=enabled & ~_docked_pairs(tree, state) if tree.connection_slots else enabled,
    )


def _docked_pairs(tree: Topology, state: State) -> jax.Array:
    """The pairs that discovered connections keep from colliding, as ties do for other joints."""
    ends = np.array([tree.pairs.first, tree.pairs.second])
    first, second = tree.of_shapes("body")[ends]
    labels = label(tree, state, welding(tree))
    welded = labels.of(first).is_one_with(labels.of(second))
    docked = welded & ~tree.of_shapes("trigger")[ends].any(axis=0)[:, None]
    joints = np.array(
        [dock.joint for dock in tree.docks if not (dock.females or dock.collide)], int
    )
    if not joints.size:
        return docked

    def add(docked: jax.Array, joint: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        body, other = joint
        forwards = (first[:, None] == body) & (second[:, None] == other)
        return docked | forwards | (first[:, None] == other) & (second[:, None] == body), None

    others = rows(jnp.asarray(connected_bodies(tree, state)), joints)
    return jax.lax.scan(add, docked, (tree.of_joints("body")[joints], others))[0]


def place_shapes(
    tree: Topology, surfaces: Surfaces, frames: Frames, twist: Spatial, time: jax.Array
) -> tuple[Placed, Vec3]:
    """The shapes at a time within the tick, and the way to each from its link's pivot."""
    position, orientation, motion = surfaces.position, surfaces.orientation, surfaces.motion
    if tree.bodies_are("kinematic")[tree.of_shapes("body")].any():
        position = position + motion.linear * time
        orientation = Quat.turn(motion.angular * time) * orientation
    link = shape_links(tree)
    position, orientation, motion = select(
        (link != NONE)[:, None],
        pick((frames.position, frames.orientation, twist), link),
        (position, orientation, motion),
    )
    arm = orientation.rotate(surfaces.offset)
    turned = orientation * Quat.of(surfaces.geometry.orientation[:, None])
    solids = Solid(position + arm, turned.matrix().transposed(), Vec3.of(surfaces.geometry.size))
    return Placed(solids, motion.motion_at(arm)), arm
