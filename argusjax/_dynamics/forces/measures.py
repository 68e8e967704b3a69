"""Distances and angles between frames, as MuJoCo defines its tendons and transmissions.

Each function takes its frames and numbers, and returns the length and a wrench at each frame, or
`None`. A unit of force along the length applies those wrenches. So they are also its Jacobian:
their products with the frames' velocities sum to its rate.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.tendons import MeasureKind
from argusjax._dynamics.forces.frames import Placed
from argusjax._dynamics.forces.wrapping import path_around, path_through, wrapped
from argusjax._math.records import masked, select, zeros_like
from argusjax._math.solve import square_root
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

Measured = tuple[jax.Array, list[Spatial | None]]


def _straight(start: Placed, end: Placed) -> Measured:
    length, direction = (end.position - start.position).polar()
    return length, [_force(-direction), _force(direction)]


def _wrapping(
    path: Any, start: Placed, end: Placed, obstacle: Placed, side: Placed, *numbers: Any
) -> Measured:
    """The numbers are the radius, whether it is a cylinder, and whether `side` counts."""
    back = obstacle.orientation.inverse()
    ends = (back.rotate(each.position - obstacle.position) for each in (start, end, side))
    length, *directions = wrapped(path, *ends, *numbers)
    first, last = map(obstacle.orientation.rotate, directions)
    # The obstacle bears whatever balances the pulls at the two ends.
    pulls = (
        _force(direction).force_from(each.position - obstacle.position)
        for each, direction in ((start, first), (end, last))
    )
    return length, [_force(first), _force(last), (next(pulls) + next(pulls)) * -1, None]


def _offset(own: Placed, reference: Placed, axes: Placed, base: Placed, *numbers: Any) -> Measured:
    """Measure a component of one frame's pose in another's.

    The numbers are a direction of translation and one of rotation, and a scale for the length. The
    force acts along those directions of `axes`. `base` takes the couple of the two opposite forces.
    """
    along, about, scale = Vec3(*numbers[:3]), Vec3(*numbers[3:6]), numbers[6]
    back, way = reference.orientation.inverse(), own.position - reference.position
    length = along.dot(back.rotate(way)) + about.dot((back * own.orientation).rotation_vector())
    wrench = Spatial(axes.orientation.rotate(about), axes.orientation.rotate(along))
    return length * scale, [wrench, wrench * -1, None, _torque(wrench.linear.cross(way))]


def _angle(own: Placed, reference: Placed) -> Measured:
    angle, axis = (own.orientation * reference.orientation.inverse()).rotation_vector().polar()
    return angle, [_torque(axis), _torque(-axis)]


def _crank(crank: Placed, slider: Placed, rod: Any) -> Measured:
    """Measure where a rod from the crank meets the slider's z axis."""
    axis, way = slider.orientation.matrix().transposed().z, crank.position - slider.position
    ahead = way.dot(axis)
    short = square_root(ahead * ahead + rod * rod - way.dot(way))
    lean = masked(short > 0, 1 / jnp.where(short > 0, short, 1))
    force = select(short > 0, axis + (way - axis * ahead) * lean, axis)
    return ahead - short, [_force(force), _force(-force).force_from(way)]


def _force(force: Vec3) -> Spatial:
    return Spatial(zeros_like(force), force)


def _torque(torque: Vec3) -> Spatial:
    return Spatial(torque, zeros_like(torque))


MEASURES: dict[MeasureKind, Callable[..., Measured]] = {
    "straight": _straight,
    "around": partial(_wrapping, path_around),
    "through": partial(_wrapping, path_through),
    "offset": _offset,
    "angle": _angle,
    "crank": _crank,
}
