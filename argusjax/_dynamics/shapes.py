"""Where the shapes are: on their links, or on bodies that forces do not move."""

import jax
import numpy as np
from numpy.typing import NDArray

from argusjax._collision.broad import Placed, enabled_pairs
from argusjax._collision.solids import Solid
from argusjax._data.geometry import Geometry
from argusjax._data.state import State
from argusjax._data.topology import NONE, Topology
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.layout import pick, quaternions, twists, vectors
from argusjax._dynamics.links import Links
from argusjax._math.backend import once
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
    return Surfaces(
        geometry=geometry,
        offset=Vec3.of(geometry.position[:, None]) - pick(links.pivot, shape_links(tree)),
        position=vectors(bodies.position, body),
        orientation=quaternions(bodies.orientation, body),
        motion=twists(bodies, body),
        friction=state.parameters.shape_friction,
        enabled=enabled_pairs(tree, bodies.alive, state.joints.alive),
    )


def place_shapes(
    tree: Topology, surfaces: Surfaces, frames: Frames, twist: Spatial, time: jax.Array
) -> tuple[Placed, Vec3]:
    """The shapes at a time within the tick, and the way to each from its link's pivot."""
    position, orientation, motion = surfaces.position, surfaces.orientation, surfaces.motion
    if tree.bodies_are("kinematic")[tree.of_shapes("body")].any():
        position = position + motion.linear * time
        orientation = Quat.turn(motion.angular * time) * orientation
    link = shape_links(tree)
    position, orientation, motion = once(
        select(
            (link != NONE)[:, None],
            pick((frames.position, frames.orientation, twist), link),
            (position, orientation, motion),
        )
    )
    arm = once(orientation.rotate(surfaces.offset))
    turned = once(orientation * Quat.of(surfaces.geometry.orientation[:, None]))
    solids = Solid(position + arm, turned.matrix().transposed(), Vec3.of(surfaces.geometry.size))
    return once(Placed(solids, motion.motion_at(arm))), arm
