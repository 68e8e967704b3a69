"""The tendons' lengths and Jacobians, and their springs and dampers.

A tendon has two sorts of terms. A joint adds a polynomial of its position, whose derivative is the
Jacobian's entry. Measures add *attachments*: a wrench on each link that their frames are on.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import UNLIMITED, State
from argusjax._data.tendons import TendonInfo
from argusjax._data.topology import Topology
from argusjax._dynamics.forces.frames import Fixtures, Posture
from argusjax._dynamics.forces.measures import MEASURES
from argusjax._dynamics.tree.links import Links
from argusjax._math.indexing import NONE, looked_up, rows, summed
from argusjax._math.records import masked, record
from argusjax._math.solve import horner
from argusjax._math.spatial import Spatial


@record
class Stretch:
    """The tendons at one time."""

    length: jax.Array
    rate: jax.Array
    derivatives: jax.Array | None  # This is `(terms, tendons)`, or None without any joint.
    wrenches: Spatial | None  # Each attachment has one, about its link's pivot.


@record
class Linear:
    """A force, and how fast it falls as its length and its rate grow."""

    force: jax.Array
    stiffness: jax.Array
    damping: jax.Array


class TendonPaths:
    """Some of a scene's tendons, through a tick."""

    def __init__(self, tree: Topology, state: State, links: Links, chosen: np.ndarray) -> None:
        self.chosen, self.infos = chosen, [tree.tendons[k] for k in chosen]
        self._dtype, self._link_count = links.mass.dtype, len(tree.links)
        joints, self._polynomials = _joint_terms(self.infos)
        self.joint_links = np.asarray(looked_up(tree.joint_links, joints))
        # A tendon acts while it is whole: while all of its joints and bodies are alive.
        self.whole = jnp.ones(len(chosen), bool)
        if joints.size:
            self._start = rows(state.joints.position, joints)
            self.whole &= rows(state.joints.alive, joints, True).all(axis=0)

        self._groups, ends = [], []
        for kind, measure in MEASURES.items():
            found = [(k, m) for k, t in enumerate(self.infos) for m in t.measures if m.kind == kind]
            if not found:
                continue
            owner, measures = np.array([k for k, _ in found]), [each for _, each in found]
            roles = zip(*(each.frames for each in measures), strict=True)
            fixtures = [Fixtures(tree, state.bodies, links, frames) for frames in roles]
            numbers = np.array([(each.weight, *each.numbers) for each in measures], self._dtype)
            self._groups.append((measure, owner, fixtures, numbers.T))
            gone = sum((~each.alive).astype(jnp.int32) for each in fixtures)
            self.whole &= summed(gone, owner, len(chosen)) == 0
            ends += [pair for each in fixtures for pair in zip(owner, each.link, strict=True)]
        self._attachments = sorted({(int(k), int(link)) for k, link in ends if link != NONE})
        self.owner, self.link = np.array(self._attachments, int).reshape(-1, 2).T

    def column(self, values: Sequence[Any]) -> np.ndarray:
        """Return a number or a tuple of each tendon, with the tendons on the last axis."""
        return np.array(values, self._dtype).T

    def stretch(self, now: Posture) -> Stretch:
        count, derivatives = len(self.chosen), None
        length = rate = jnp.zeros(count, self._dtype)
        if self.joint_links.size:
            position = self._start + rows(now.travel, self.joint_links)
            values, derivatives = horner(self._polynomials.astype(self._dtype), position)
            length = values.sum(axis=0)
            rate = (rows(now.rates, self.joint_links) * derivatives).sum(axis=0)

        places = {pair: place for place, pair in enumerate(self._attachments)}
        wrenches = Spatial.full(jnp.zeros(len(places), self._dtype)) if places else None
        for measure, owner, fixtures, (weight, *numbers) in self._groups:
            placed = [each.placed(now) for each in fixtures]
            value, pulls = measure(*placed, *numbers)
            speed = sum(a.dot(b.twist) for a, b in zip(pulls, placed, strict=True) if a is not None)
            value, speed = summed((value * weight, speed * weight), owner, count)
            length, rate = length + value, rate + speed
            for each, frame, pull in zip(fixtures, placed, pulls, strict=True):
                if wrenches is not None and pull is not None and (each.link != NONE).any():
                    place = [places.get(pair, NONE) for pair in zip(owner, each.link, strict=True)]
                    own = pull.force_from(frame.lever) * weight
                    wrenches += summed(own, np.array(place), len(places))
        return Stretch(length, rate, derivatives, wrenches)

    def leading(self, stretch: Stretch) -> Stretch:
        """Take these tendons from the stretch of a longer list, which begins with them."""
        (terms, count), wrenches = self.joint_links.shape, None
        if self.link.size:
            wrenches = rows(stretch.wrenches, np.arange(len(self.link)))
        derivatives = None
        if terms and stretch.derivatives is not None:
            derivatives = stretch.derivatives[:terms, :count]
        return Stretch(stretch.length[:count], stretch.rate[:count], derivatives, wrenches)

    def by_tendon(self, values: jax.Array) -> jax.Array:
        """Sum the rows of each tendon's attachments."""
        return summed(values, self.owner, len(self.chosen))

    def along(self, stretch: Stretch, twist: Spatial) -> jax.Array:
        """Return the rate that these velocities of the links give through the attachments."""
        assert stretch.wrenches is not None
        return self.by_tendon(stretch.wrenches.dot(rows(twist, self.link)))

    def on_joints(self, stretch: Stretch, force: jax.Array) -> jax.Array:
        """Return what forces along the tendons give along each link's joint, through its terms."""
        assert stretch.derivatives is not None
        parts = (stretch.derivatives * force).ravel()
        return summed(parts, self.joint_links.ravel(), self._link_count)

    def on_links(self, stretch: Stretch, force: jax.Array) -> Spatial:
        """Return what they give on each link, about its pivot, through the attachments."""
        assert stretch.wrenches is not None
        return summed(stretch.wrenches * rows(force, self.owner), self.link, self._link_count)


def spring_and_damper(paths: TendonPaths, stretch: Stretch, slack: jax.Array | None) -> Linear:
    """Return the passive force. `slack` is `(tendons, 2)` in a scene with springs that yield."""
    infos, length, speed = paths.infos, stretch.length, jnp.abs(stretch.rate)
    shortest, longest = paths.column([each.slack for each in infos]) if slack is None else slack.T
    excess = length - jnp.clip(length, shortest, longest)
    spring, stiffness = horner(_powers(paths, [each.stiffness for each in infos]), excess)
    damper, damping = horner(_powers(paths, [each.damping for each in infos]), speed)
    taut = (shortest == longest) | (excess != 0)
    # A force that grows with the motion cannot be made implicit, and has no need to be.
    return Linear(
        -spring * excess - damper * stretch.rate,
        masked(taut, jnp.maximum(spring + stiffness * excess, 0)),
        jnp.maximum(damper + damping * speed, 0),
    )


def yielded(paths: TendonPaths, stretch: Stretch, slack: jax.Array) -> jax.Array:
    """Move each spring's resting range, so that it is stretched no farther than it can bear."""
    most = paths.column([each.spring_yield or UNLIMITED for each in paths.infos])
    excess = stretch.length - jnp.clip(stretch.length, *slack.T)
    shift = masked(paths.whole, excess - jnp.clip(excess, -most, most))
    # A rope, which is slack down to a length of zero, only grows longer.
    is_rope = np.array([each.slack[0] == 0 < each.slack[1] for each in paths.infos])
    return slack + jnp.stack([masked(~is_rope | (shift < 0), shift), shift], axis=1)


def _powers(paths: TendonPaths, polynomials: list[tuple[float, ...]]) -> np.ndarray:
    width = max(map(len, polynomials))
    return paths.column([each + (0.0,) * (width - len(each)) for each in polynomials])


def _joint_terms(tendons: list[TendonInfo]) -> tuple[np.ndarray, np.ndarray]:
    """Return the joints, `(terms, tendons)`, and the coefficients, `(powers, terms, tendons)`."""
    width = max(len(tendon.joints) for tendon in tendons)
    powers = max((len(each) for tendon in tendons for each in tendon.polynomials), default=0)
    joints = np.full((width, len(tendons)), NONE)
    table = np.zeros((max(powers, 2), *joints.shape))
    for index, tendon in enumerate(tendons):
        joints[: len(tendon.joints), index] = tendon.joints
        for term, polynomial in enumerate(tendon.polynomials):
            table[: len(polynomial), term, index] = polynomial
    return joints, table
