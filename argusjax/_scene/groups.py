"""The rules that a pair or a group of sockets must obey to be declared."""

import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from argusjax._docking.layout import Layout
from argusjax._errors import UnknownName
from argusjax._scene import checks
from argusjax._scene.declarations import Declarations, GroupDeclaration

MAX_PAIRS = 64

Pair = tuple[str, str]


def lone_pair(what: str, scene: Declarations, male: str, female: str) -> GroupDeclaration:
    _check_endpoints(what, scene, ((male, female),))
    return GroupDeclaration(pairs=((male, female),), primary=0, optional=(False,), required=1)


def group(
    what: str, scene: Declarations, pairs: Any, primary: int, required: int | None, optional: Any
) -> GroupDeclaration:
    pairs = _listed(what, pairs)
    _check_endpoints(what, scene, pairs)
    last = len(pairs) - 1
    primary = checks.whole_number(f"{what}: primary_pair", primary, 0, last)
    if optional is None:
        # With `required` alone, any pair but the primary may be among those that fail.
        optional = [] if required is None else [k for k in range(len(pairs)) if k != primary]
    if not isinstance(optional, Iterable):
        raise TypeError(f"{what}: optional is {optional!r}; give a list of indices into pairs")
    chosen = {checks.whole_number(f"{what}: an optional pair", k, 0, last) for k in optional}
    if primary in chosen:
        raise ValueError(
            f"{what}: optional has {primary}, but the primary pair is always required; "
            "leave it out, or choose another primary_pair"
        )
    least = len(pairs) - len(chosen)
    if required is not None:
        least = checks.whole_number(f"{what}: required", required, least, len(pairs))
    flags = tuple(k in chosen for k in range(len(pairs)))
    declared = GroupDeclaration(pairs=pairs, primary=primary, optional=flags, required=least)
    layout = _layout(scene, declared)
    if reason := layout.misfit():
        fix = "move a socket, or widen its tolerance"
        warnings.warn(f"{what} cannot fit, and will never dock: {reason}; {fix}", stacklevel=3)
    elif layout.leaves_twist_open():
        warnings.warn(
            f"{what} leaves twist open: its sockets lie on one line and ignore orientation, so it "
            "docks at any angle about that line; add a pair off the line, or give a "
            "rotation_tolerance below pi",
            stacklevel=3,
        )
    return declared


def _listed(what: str, pairs: Any) -> tuple[Pair, ...]:
    listed = list(pairs) if isinstance(pairs, Iterable) else [pairs]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in listed):
        raise TypeError(f"{what}: pairs is {pairs!r}; give a list of (male, female) names")
    if len(listed) < 2:
        raise ValueError(
            f"{what} has {len(listed)} of the two or more pairs that a group needs; "
            "for one, use add_socket_pair"
        )
    if len(listed) > MAX_PAIRS:
        raise ValueError(
            f"{what} has {len(listed)} pairs, past the limit of {MAX_PAIRS}; use fewer"
        )
    return tuple((male, female) for male, female in listed)


def _check_endpoints(what: str, scene: Declarations, pairs: tuple[Pair, ...]) -> None:
    sockets, names = scene.sockets, [name for pair in pairs for name in pair]
    for name in names:
        if not isinstance(name, str) or name not in sockets:
            raise UnknownSocket("socket", name, sockets, context=what)
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{what}: the endpoint {name!r} repeats; give each socket one pair")
    for place, name in enumerate(names):
        if sockets[name].male == place % 2:
            raise ValueError(
                f"{what}: {name!r} has the wrong polarity, "
                f"{'male' if sockets[name].male else 'female'}; write each pair as (male, female)"
            )
    males, females = ({sockets[name].body for name in names[side::2]} for side in range(2))
    for polarity, bodies in (("males", males), ("females", females)):
        if len(bodies) > 1:
            raise ValueError(
                f"{what}: its {polarity} are on {sorted(bodies)}; they must all be on one body"
            )
    if males == females:
        raise ValueError(
            f"{what}: its males and females are all on {min(males)!r}; "
            "the females must be on one other body"
        )
    for other, declared in scene.groups.items():
        if shared := [name for pair in declared.pairs for name in pair if name in names]:
            kind = "group" if len(declared.pairs) > 1 else "pair"
            raise ValueError(
                f"{what}: {shared[0]!r} already belongs to socket {kind} {other!r}; "
                "add another socket at the same place"
            )
    if all(scene.bodies[body].motion != "dynamic" for body in males | females):
        raise ValueError(
            f"{what} joins {min(males)!r} and {min(females)!r}, and neither is dynamic; make one so"
        )


class UnknownSocket(UnknownName, ValueError):
    """An unknown socket in a pair or group. Like any broken group rule, it is a `ValueError`."""


def _layout(scene: Declarations, group: GroupDeclaration) -> Layout:
    owner = scene.sockets[group.pairs[group.primary][0]].settings
    sides = [[scene.sockets[pair[side]] for pair in group.pairs] for side in range(2)]

    def tolerances(own: str, lock: str) -> Any:
        least = np.min([[socket.settings[own] for socket in side] for side in sides], axis=0)
        return np.minimum(least, owner[lock]) if owner["attraction_range"] > 0 else least

    return Layout(
        positions=np.array([[socket.position for socket in side] for side in sides]),
        orientations=np.array([[socket.orientation for socket in side] for side in sides]),
        distances=tolerances("position_tolerance", "lock_distance"),
        angles=tolerances("rotation_tolerance", "lock_angle"),
        optional=group.optional,
        required=group.required,
    )
