"""Why a dock does not connect, in words. This reads one world, in NumPy."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from argusjax._data.sockets import DockInfo
from argusjax._data.topology import Topology
from argusjax._docking.gaps import QUIET_TICKS
from argusjax._docking.groups import pair_order
from argusjax._docking.layout import Layout
from argusjax._docking.status import STATES
from argusjax._math.indexing import NONE

_UNITS = ("m", "rad", "m/s", "rad/s")
_FAULTS = ("are {} apart", "are turned by {}", "pass at {}", "spin at {} against each other")
_OWN = ("position_tolerance", "rotation_tolerance", None, None)
_LOCKS = ("lock_distance", "lock_angle", "max_relative_speed", "max_relative_spin")


class Reasons:
    """The reasons of one dock. `state` and `status`, a `DockStatus`, have no world axis."""

    def __init__(self, tree: Topology, index: int, state: Any, status: Any) -> None:
        self._tree, self._index, self._state, self._status = tree, index, state, status
        self._dock: DockInfo = tree.docks[index]
        self._females = self._dock.females or (int(status.female[index]),)
        self._attracts = state.sockets.attraction_range[self._dock.male] > 0

    def __str__(self) -> str:
        if self._is("connected"):
            closing = self._state.docks.settling_ticks[self._index] > QUIET_TICKS
            return "it is connected" + ", and its gap is closing" * bool(closing)
        if self._state.diverged:
            return "the world has diverged; reset it"
        if self._females == (NONE,):
            return "there is no free female socket on another body that is alive"
        reasons = [*self._of_pairs(), *self._of_availability(), *self._of_attraction()]
        if len(self._females) > 1 and (misfit := self._layout().misfit()):
            reasons.insert(0, f"the layout cannot fit: {misfit}")
        return "; ".join(dict.fromkeys(reasons)) or "every check passes"

    def _is(self, word: str) -> bool:
        return bool(STATES[self._status.state[self._index]] == word)

    def _of_pairs(self) -> Iterator[str]:
        dock, order = self._dock, pair_order(self._dock)
        faults = {pair: list(self._faults(pair, order.index(pair))) for pair in sorted(order)}
        passing = sum(not own for own in faults.values())
        too_few = passing < dock.required
        if too_few and any(dock.optional):
            yield f"{passing} of {len(order)} pairs pass, and {dock.required} are required"
        for pair, own in faults.items():
            if too_few or not dock.optional[pair]:
                yield from own

    def _faults(self, pair: int, row: int) -> Iterator[str]:
        tree, sockets, place = self._tree, self._state.sockets, (row, self._index)
        ends = self._dock.males[pair], self._females[pair]
        both = " and ".join(repr(tree.sockets[end].name) for end in ends)
        gone = [tree.sockets[end].body for end in ends]
        if gone := [body for body in gone if not self._state.bodies.alive[body]]:
            yield from (f"body {tree.bodies[body].name!r} is despawned" for body in gone)
            return
        disabled = [end for end in ends if not sockets.enabled[end]]
        yield from (f"socket {tree.sockets[end].name!r} is disabled" for end in disabled)
        tags = sockets.tags[list(ends)]
        if tags.any() and not tags[0] & tags[1]:
            yield f"{both} are incompatible: they share no tag"
        for check, (fits, errors) in enumerate(
            zip(self._status.within_limits, self._status.errors, strict=True)
        ):
            if not fits[place]:
                (limit, option), unit = self._limit(check, ends), _UNITS[check]
                fault = _FAULTS[check].format(f"{errors[place]:.3g} {unit}")
                excess = f"{errors[place] - limit:.3g} {unit}"
                yield f"{both} {fault}, {excess} over the {option} of {limit:.3g}"

    def _limit(self, check: int, ends: tuple[int, int]) -> tuple[float, str]:
        """The strictest limit, and the option that sets it."""
        own = [(_OWN[check], end) for end in ends]
        lock = [(_LOCKS[check], self._dock.male)] * bool(self._attracts)
        sockets = vars(self._state.sockets)
        limits = [(float(sockets[name][end]), name) for name, end in own + lock if name]
        return min(limits, key=lambda limit: limit[0])

    def _of_availability(self) -> Iterator[str]:
        tree, docks = self._tree, self._state.docks
        disarmed = docks.spent[self._index]
        if not self._dock.females:
            female, place = self._females[0], self._index - tree.discovering[0]
            disarmed = docks.spent_pairs[tree.free_females.index(female), place]
            joints = tree.of_docks("joint")[tree.discovering]
            busy = tree.discovering[self._state.joints.alive[joints]]
            for other in busy[docks.female[busy] == female]:
                yield f"{tree.sockets[female].name!r} is connected to {tree.docks[other].name!r}"
            if len(busy) == tree.connection_slots:
                yield f"all {len(busy)} connection slots are in use"
            for other in tree.discovering:
                rival = STATES[self._status.state[other]] == "attracting" and other != self._index
                if rival and self._status.female[other] == female and self._is("blocked"):
                    yield f"{tree.docks[other].name!r} is nearer to {tree.sockets[female].name!r}"
        if disarmed:
            yield "it has docked before, and re-arms once it leaves the capture zone, or on rearm()"

    def _of_attraction(self) -> Iterator[str]:
        sockets, male = self._state.sockets, self._dock.male
        distance, reach = (
            self._status.errors.distance[0, self._index],
            sockets.attraction_range[male],
        )
        if self._attracts and reach < distance < np.inf:
            yield f"it is {distance - reach:.3g} m beyond the attraction_range of {reach:.3g}"
        if not (self._is("attracting") and self._state.docks.attracting[self._index]):
            return
        torque, force = np.linalg.norm(
            self._state.docks.attraction[self._index].reshape(2, 3), axis=1
        )
        for name, size, unit in (("force", force, "N"), ("torque", torque, "N·m")):
            cap = getattr(sockets, f"attraction_{name}")[male]
            within = self._status.within_limits[name == "torque"][:, self._index]
            if size >= 0.999 * cap and not within.all():
                yield f"the attraction is at its cap, an attraction_{name} of {cap:.3g} {unit}"
        yield from self._obstacles()

    def _obstacles(self) -> Iterator[str]:
        tree = self._tree
        if not tree.pairs:
            return
        bits = np.unpackbits(self._state.contacts.touched.view(np.uint8), bitorder="little")
        shapes = np.array([tree.pairs.first, tree.pairs.second])[:, bits[: len(tree.pairs)] == 1]
        solid = shapes[:, ~tree.of_shapes("trigger")[shapes].any(axis=0)]
        own = tree.socket_bodies[[self._dock.male, self._females[0]]]
        for ends in tree.of_shapes("body")[solid].T.tolist():
            for body, other in (ends, ends[::-1]):
                if body in own and tree.bodies[body].motion == "dynamic":
                    yield f"{tree.bodies[body].name!r} is touching {tree.bodies[other].name!r}"

    def _layout(self) -> Layout:
        sockets, ends = self._state.sockets, np.array([self._dock.males, self._females])
        distances, angles = (
            np.array([self._limit(check, pair)[0] for pair in ends.T.tolist()])
            for check in range(2)
        )
        places = sockets.position[ends].astype(float), sockets.orientation[ends].astype(float)
        return Layout(*places, distances, angles, self._dock.optional, self._dock.required)
