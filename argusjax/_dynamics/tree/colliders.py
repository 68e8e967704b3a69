"""Where the shapes are: on their links, or on bodies that forces do not move."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._collision.broad_phase import Enabled, PlacedShapes, holding_filters
from argusjax._collision.shapes import Solid
from argusjax._data.geometry import Geometry, sized
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.clusters import find_clusters, welding
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links, dynamic_links
from argusjax._dynamics.tree.twins import connected_bodies
from argusjax._math.indexing import NONE, rows
from argusjax._math.quaternion import Quat
from argusjax._math.records import record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Colliders:
    """What stays the same of each shape through a tick."""

    geometry: Geometry
    offset: Vec3  # The shape lies this far from its link's pivot, in its body's frame.
    position: Vec3  # This and the next two are its body's, at the start of the tick.
    orientation: Quat
    motion: Spatial
    friction: jax.Array
    enabled: Enabled


def shape_links(tree: Topology) -> NDArray[np.int32]:
    """Return each shape's link, or NONE where its body is not dynamic."""
    return dynamic_links(tree)[tree.of_shapes("body")].astype(np.int32)


def read_colliders(tree: Topology, geometry: Geometry, state: State, links: Links) -> Colliders:
    bodies, body = state.bodies, tree.of_shapes("body")
    docked = _docked_pairs(tree, state) if tree.connection_slots else None
    enabled = Enabled(rows(bodies.alive, body), holding_filters(tree, state.joints.alive), docked)
    offset = Vec3.of(geometry.position) - rows(links.pivot, shape_links(tree))
    friction = state.parameters.shape_friction
    geometry = sized(tree, geometry, state.parameters.shape_size)
    return Colliders(geometry, offset, *bodies.pose(body), bodies.twist(body), friction, enabled)


def _docked_pairs(tree: Topology, state: State) -> jax.Array:
    """Tell which pairs the discovered connections keep from colliding."""
    ends = np.array([tree.pairs.first, tree.pairs.second])
    first, second = tree.of_shapes("body")[ends]
    clusters = find_clusters(tree, state, welding(tree))
    welded = clusters.of(first).is_one_with(clusters.of(second))
    docked = welded & ~tree.of_shapes("trigger")[ends].any(axis=0)
    joints = np.array(
        [dock.joint for dock in tree.docks if not (dock.females or dock.collide)], int
    )
    if not joints.size:
        return docked

    def add(docked: jax.Array, joint: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        body, other = joint
        forwards, backwards = (
            (body == first) & (other == second),
            (other == first) & (body == second),
        )
        return docked | forwards | backwards, None

    others = rows(jnp.asarray(connected_bodies(tree, state)), joints)
    return jax.lax.scan(add, docked, (tree.of_joints("body")[joints], others))[0]


def place_shapes(
    tree: Topology, colliders: Colliders, frames: Frames, twist: Spatial, time: jax.Array
) -> tuple[PlacedShapes, Vec3]:
    """Return the shapes at a time within the tick, and the way to each from its link's pivot."""
    position, orientation, motion = colliders.position, colliders.orientation, colliders.motion
    if tree.bodies_are("kinematic")[tree.of_shapes("body")].any():
        position = position + motion.linear * time
        orientation = Quat.turn(motion.angular * time) * orientation
    link, geometry = shape_links(tree), colliders.geometry
    on_links = rows((frames.position, frames.orientation, twist), link)
    position, orientation, motion = select(link != NONE, on_links, (position, orientation, motion))
    arm, turned = orientation.rotate(colliders.offset), orientation * Quat.of(geometry.orientation)
    solids = Solid(position + arm, turned.matrix().transposed(), Vec3.of(geometry.size))
    return PlacedShapes(solids, motion.motion_at(arm)), arm
