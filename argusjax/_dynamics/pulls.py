"""The movers that answer the motion: `BodyPosition`, `BodyVelocity` and `BodyGyro`.

Each is a spring and a damper on every world axis, implicit as a joint's are (see `drives`), and one
block of impulse rows. With `x` the change of velocity and `L` the inverse mass or inertia of the
body's lump, its impulse `λ` below the caps obeys `L λ = p - c x`.
"""

from __future__ import annotations

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.drives import FARTHEST, Gains, tamed
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.links import Links
from argusjax._dynamics.lumps import label, lumps, welding
from argusjax._dynamics.rows import PerRow
from argusjax._dynamics.thrust import acting, is_on, mover_links
from argusjax._math.indexing import pick, quaternions, rows, vectors
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select
from argusjax._math.solve import TINY, UNIT, Factored3
from argusjax._math.spatial import Spatial, rotated_inertia
from argusjax._math.vector import Sym3, Vec3

# Keeps a stiff mover solvable where joints hold its body. It does not move the result.
_DAMPING = 1e-6


@record
class Pulls:
    """`(movers, worlds)`: what stays the same through a tick."""

    position: Vec3
    orientation: Quat
    velocity: Vec3
    stiffness: jax.Array
    damping: jax.Array
    cap: Vec3  # zero for a mover that is off
    max_speed: jax.Array
    lightness: Sym3  # L; this and the next two are in the body's frame
    center: Vec3  # of the lump, from the link's pivot
    origin: Vec3  # of the body, likewise


def pulling(tree: Topology) -> NDArray[np.int_]:
    return acting(tree, tree.movers_are("BodyPosition", "BodyVelocity", "BodyGyro"))


def turning(tree: Topology) -> NDArray[np.bool_]:
    """Which of those are gyros."""
    return tree.movers_are("BodyGyro")[pulling(tree)]


def read_pulls(tree: Topology, h: float, state: State, links: Links) -> tuple[Pulls, Vec3]:
    """The movers, and impulses to start from."""
    movers, own, turns = state.movers, pulling(tree), turning(tree)[:, None]
    body, cruises = tree.of_movers("body")[own], tree.movers_are("BodyVelocity")[own, None]
    lump = lumps(tree, state, label(tree, state, welding(tree) | (tree.joint_docks >= 0)), body)
    to_body = quaternions(state.bodies.orientation, body).inverse().matrix()
    inertia = select(turns, rotated_inertia(to_body, lump.inertia), UNIT * lump.mass)
    origin = -pick(links.pivot, mover_links(tree, own))
    goal = jax.tree.map(lambda part: jnp.clip(part, -FARTHEST, FARTHEST), vectors(movers.goal, own))
    p, d, on = rows(movers.p, own), rows(movers.d, own), is_on(tree, state, own)
    stiffness, damping = tamed(masked(~cruises, p), jnp.where(cruises, p, d))
    pulls = Pulls(
        position=goal,
        orientation=quaternions(movers.orientation, own),
        velocity=masked(cruises, goal),
        stiffness=stiffness,
        damping=damping,
        cap=masked(on, vectors(movers.cap, own)),
        max_speed=rows(movers.max_speed, own),
        lightness=Factored3.of(inertia).inverse(),
        center=origin + to_body @ (lump.center - vectors(state.bodies.position, body)),
        origin=origin,
    )
    last = select(turns, vectors(movers.last_torque, own), vectors(movers.last_force, own))
    return pulls, masked(on, last * h)


def pull_levers(tree: Topology, pulls: Pulls, frames: Frames) -> Vec3:
    return pick(frames.orientation, mover_links(tree, pulling(tree))).rotate(pulls.center)


def pull_wrenches(tree: Topology, impulses: Vec3) -> Spatial:
    turns = turning(tree)[:, None]
    return Spatial(masked(turns, impulses), masked(~turns, impulses))


def pull_law(
    tree: Topology,
    h: float,
    pulls: Pulls,
    frames: Frames,
    twist: Spatial,
    free: Spatial,
    mobility: Sym3,
) -> PullLaw:
    """`twist` is each link's motion, and `free` its unresisted change."""
    link, turns = mover_links(tree, pulling(tree)), turning(tree)[:, None]
    orientation, levers = pick(frames.orientation, link), pull_levers(tree, pulls, frames)
    error = pulls.position - pick(frames.position, link) - orientation.rotate(pulls.origin)
    lightness = pulls.lightness
    if turns.any():
        turn = (pulls.orientation * orientation.inverse()).rotation_vector()
        error = select(turns, turn, error)
        lightness = rotated_inertia(orientation.matrix(), lightness)

    def along(motion: Spatial) -> Vec3:
        at_center = pick(motion, link).motion_at(levers)
        return select(turns, at_center.angular, at_center.linear)

    velocity, unresisted, one = along(twist), along(free), jnp.ones_like(pulls.damping)
    pushes, (drag, _, _) = zip(
        *(
            Gains(pulls.stiffness, pulls.damping, target, speed).impulse(h, now, 0 * one, one)
            for target, speed, now in zip(
                error.parts(), pulls.velocity.parts(), velocity.parts(), strict=True
            )
        ),
        strict=True,
    )
    softness = 1 / (1 + drag)
    law = PullLaw(
        push=(Vec3(*pushes) - unresisted * drag) * softness,
        grip=drag * softness,
        compliance=lightness * softness,
        mobility=mobility,
        low=pulls.cap * -h,
        high=pulls.cap * h,
    )
    if not tree.movers_are("BodyPosition")[pulling(tree)].any():
        return law
    return _governed(law, velocity + unresisted, pulls.max_speed)


def _governed(law: PullLaw, coasting: Vec3, max_speed: jax.Array) -> PullLaw:
    """Where the law would pass the top speed, hold that, with no more force than the law gives."""
    coming = coasting + law.mobility @ Factored3.of(law.matrix()).solve(law.push)
    coming = jax.tree.map(lambda speed, cap: masked(cap > 0, speed), coming, law.high)
    fast = coming.norm() > max_speed
    change = coming.within(max_speed) - coasting
    most = (law.push - change * law.grip) * (1 / (law.compliance.xx + TINY))
    most = jax.tree.map(jnp.clip, most, law.low, law.high)
    held = replace(
        law,
        push=change,
        grip=jnp.ones_like(law.grip),
        compliance=law.compliance * _DAMPING,
        low=jax.tree.map(lambda way, a, b: jnp.where(way < 0, a, b), coming, most, law.low),
        high=jax.tree.map(lambda way, a, b: jnp.where(way > 0, a, b), coming, most, law.high),
    )
    return select(fast, held, law)


@record
class PullLaw:
    """`compliance λ + grip u = push` for the rows' velocities `u`, with each `λ` within bounds."""

    push: Vec3
    grip: jax.Array
    compliance: Sym3
    mobility: Sym3
    low: Vec3
    high: Vec3

    @property
    def diagonal(self) -> PerRow:
        return self.mobility.xx, self.mobility.yy, self.mobility.zz

    def matrix(self) -> Sym3:
        matrix = self.mobility * self.grip + self.compliance
        return matrix + UNIT * (_DAMPING * self.mobility.trace() * self.grip + TINY)

    def relaxed(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        """One axis after the other finds those at a bound. The rest are then solved together."""
        m, now = self.matrix(), Vec3(*impulses)
        left = self.push - Vec3(*velocities) * self.grip - self.compliance @ now
        better, inside = [], []
        axes = zip(impulses, self.low.parts(), self.high.parts(), strict=True)
        for axis, (old, low, high) in enumerate(axes):
            column = (m.full().x, m.full().y, m.full().z)[axis]
            wanted = old + left.parts()[axis] / column.parts()[axis]
            inside.append((low < wanted) & (wanted < high))
            better.append(jnp.clip(wanted, low, high))
            left = left - column * (better[-1] - old)
        x, y, z = inside
        reduced = Sym3(
            m.xx, m.yy, m.zz, masked(x & y, m.xy), masked(x & z, m.xz), masked(y & z, m.yz)
        )
        steps = Factored3.of(reduced).solve(Vec3(*map(masked, inside, left.parts())))
        solved = Vec3(*better) + steps
        return jax.tree.map(_bounded, solved, self.low, self.high).parts()


def _bounded(value: jax.Array, low: jax.Array, high: jax.Array) -> jax.Array:
    """A clip whose gradient at a bound is the value's, which may follow that bound."""
    return jnp.where(value < low, low, jnp.where(value > high, high, value))
