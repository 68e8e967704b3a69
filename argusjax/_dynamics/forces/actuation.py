"""Actuators on the tree: what they see of its motion, and what reaches each joint."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.actuators import Actuator
from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._dynamics.forces.actuators import Drive, Lines
from argusjax._dynamics.forces.frames import Posture
from argusjax._dynamics.forces.tendons import Linear, Stretch, TendonPaths
from argusjax._dynamics.tree.links import Links, dynamic_links
from argusjax._math.indexing import NONE, looked_up, rows, scattered
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Actuated:
    length: jax.Array  # This, the rate and the force are each actuator's, along its line.
    rate: jax.Array
    force: jax.Array
    joints: Drive | None
    through_tendons: jax.Array | float  # This reaches each joint besides its own drive.
    tendons: Drive | None


def compensation(tree: Topology, state: State, links: Links) -> Vec3 | None:
    """Return the force that carries a share of each link's weight, at its centre of mass."""
    if not tree.file.forces.compensation:
        return None
    shares = np.zeros(len(tree.bodies), links.mass.dtype)
    for body, share in tree.file.forces.compensation:
        shares[tree.body_index(body)] = share
    lifted = np.where(tree.bodies_are("dynamic"), shares, 0)
    mass = looked_up(lifted, tree.of_links("body"), 0).astype(shares.dtype) * links.mass
    return Vec3.of(state.parameters.gravity) * -mass


class Actuation:
    """Some actuators, through a tick. `joints` must hold theirs, and `paths` their tendons."""

    def __init__(
        self,
        tree: Topology,
        state: State,
        links: Links,
        actuators: Sequence[Actuator],
        joints: Sequence[str],
        paths: TendonPaths | None,
    ) -> None:
        self._tree, self._paths, self._lift = tree, paths, compensation(tree, state, links)
        self.lines = Lines(actuators, joints, paths.infos if paths else ())
        self.joints = np.array([tree.joint_index(name) for name in joints], int)
        self.links = tree.joint_links[self.joints]
        self._start = rows(state.joints.position, self.joints)
        caps = {cap.joint: cap for cap in tree.file.forces.caps}
        whole = -UNLIMITED, UNLIMITED
        ranges = [caps[name].force_range if name in caps else whole for name in joints]
        self._ranges = np.array(ranges, links.mass.dtype).reshape(-1, 2).T
        self._compensates = np.array([name in caps and caps[name].compensates for name in joints])

    def actuated(
        self, now: Posture, stretch: Stretch | None, inputs: jax.Array, change: Any = None
    ) -> Actuated:
        """`change(forces, lengths, rates)` may replace the actuators' forces before any range."""
        paths, count = self._paths, len(self.joints)
        motion = [(self._start + rows(now.travel, self.links), rows(now.rates, self.links))]
        motion += [] if stretch is None else [(stretch.length, stretch.rate)]
        length, rate = (
            rows(jnp.concatenate(a), self.lines.line) for a in zip(*motion, strict=True)
        )
        own = self.lines.forces(inputs, length, rate)
        own = own if change is None else change(own, length, rate)
        result = partial(Actuated, length, rate, self.lines.clipped(own.force))
        if not self.lines.count:
            return result(None, 0.0, None)

        drives = self.lines.drives(own)
        tendons = None
        if paths is not None:
            tendons = masked(paths.whole, rows(drives, np.arange(count, self.lines.count)))
        if not count:
            return result(None, 0.0, tendons)

        joints, others, moments = rows(drives, np.arange(count)), jnp.zeros_like(self._start), None
        if tendons is not None and stretch is not None:
            moments = self._moments(now, stretch)
            others += (moments * tendons.force[:, None]).sum(axis=0)
        if self._lift is not None and self._compensates.any():
            lifted = dynamic_links(self._tree)
            lifted = lifted[lifted != NONE]
            lift, center = rows((self._lift, now.frames.center), lifted)
            parts = self._along_joints(now, lifted, Spatial(center.cross(lift), lift))
            others += masked(self._compensates, parts.sum(axis=0))
        if (np.abs(self._ranges) >= UNLIMITED).all():
            return result(joints, others, tendons)

        capped = joints.within(*(self._ranges - others))
        if tendons is not None and moments is not None:
            # A joint cancels the force that it expects of a tendon, so the tendon must give that.
            held = ((capped.force != joints.force) & (moments != 0)).any(axis=1)
            fixed = Linear(tendons.force, *[jnp.zeros_like(tendons.force)] * 2)
            fixed_drive = replace(tendons, linear=fixed, low=fixed.force, high=fixed.force)
            tendons = select(held, fixed_drive, tendons)
        return result(capped, others, tendons)

    def on_links(self, values: Any) -> Any:
        """Spread a record of these joints over all links."""
        return scattered(values, self.links, len(self._tree.links))

    def _moments(self, now: Posture, stretch: Stretch) -> jax.Array:
        """Return each tendon's moment arm about each joint, `(tendons, joints)`."""
        paths = self._paths
        assert paths is not None
        moments = jnp.zeros((len(paths.chosen), len(self.links)), stretch.length.dtype)
        if stretch.derivatives is not None:
            is_term = paths.joint_links[..., None] == self.links
            moments += masked(is_term, stretch.derivatives[..., None]).sum(axis=0)
        if stretch.wrenches is not None:
            moments += paths.by_tendon(self._along_joints(now, paths.link, stretch.wrenches))
        return moments

    def _along_joints(self, now: Posture, link: np.ndarray, wrenches: Spatial) -> jax.Array:
        """Return what each wrench, about the pivot of its link, gives along each joint."""
        hangs, above = np.zeros((len(link), len(self.links)), bool), link
        while (above != NONE).any():
            hangs |= above[:, None] == self.links
            above = looked_up(self._tree.of_links("parent"), above)
        frames = now.frames
        own, position = jax.tree.map(lambda a: a[:, None], (wrenches, rows(frames.position, link)))
        axis, anchor = rows((frames.axis, frames.position), self.links)
        return masked(hangs, axis.component(own.force_from(position - anchor)))
