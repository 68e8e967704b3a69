"""The outward and inward passes of recursive algorithms over the tree of links.

They are scans, so compile time does not grow with the number of links. Links are in depth-first
order, so only the values of the forks above the current link are still needed, and those live in a
few slots. A link's last child takes over its slot, so a chain needs only one.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.twins import Twins
from argusjax._math.indexing import NONE
from argusjax._math.lists import row_at, with_row
from argusjax._math.records import masked

Value = TypeVar("Value")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])
Visit = Callable[[Value, Any], tuple[Value, Result]]


def per_tree(function: Function) -> Function:
    """Trace a function, whose first argument is the topology, once for all its calls."""
    return cast(Function, jax.jit(function, static_argnums=0, inline=True))


def outward_pass(tree: Topology, visit: Visit[Value, Result], zero: Value, inputs: Any) -> Result:
    """Visit parents first. `visit(the parent's value, inputs)` gives a link's value and result.

    A link without a parent receives an arbitrary value, which `visit` must ignore.
    """
    (own, above), inputs = _slots(tree), _per_link(inputs)
    if not own.any():
        return lax.scan(visit, zero, inputs)[1]

    def step(slots: Value, link: Any) -> tuple[Value, Result]:
        own, above, inputs = link
        value, result = visit(row_at(slots, above), inputs)
        return with_row(slots, own, value), result

    return lax.scan(step, _empty(zero, own), (own, above, inputs))[1]


def inward_pass(tree: Topology, visit: Visit[Value, Result], zero: Value, inputs: Any) -> Result:
    """Visit children first. `visit(the sum of their values, inputs)` gives value and result.

    A link without a parent must give a value of zero.
    """
    (own, above), inputs = _slots(tree), _per_link(inputs)
    if not own.any():
        return lax.scan(visit, zero, inputs, reverse=True)[1]
    has_children = np.isin(np.arange(len(own)), tree.of_links("parent"))

    def step(slots: Value, link: Any) -> tuple[Value, Result]:
        own, above, has_children, inputs = link
        value, result = visit(masked(has_children, row_at(slots, own)), inputs)
        siblings = masked(own != above, row_at(slots, above))
        return with_row(slots, above, jax.tree.map(jnp.add, value, siblings)), result

    return lax.scan(step, _empty(zero, own), (own, above, has_children, inputs), reverse=True)[1]


def _per_link(inputs: Any) -> Any:
    """Leave out the twins, which have a row for each weld and not for each link."""

    def is_twins(value: Any) -> bool:
        return isinstance(value, Twins)

    return jax.tree.map(lambda value: None if is_twins(value) else value, inputs, is_leaf=is_twins)


def _slots(tree: Topology) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return each link's slot, and its parent's."""
    last_child = {link.parent: index for index, link in enumerate(tree.links)}
    own, above = np.zeros((2, len(tree.links)), np.int32)
    for index, link in enumerate(tree.links):
        if link.parent != NONE:
            above[index] = own[link.parent]
            own[index] = above[index] + (last_child[link.parent] != index)
    return own, above


def _empty(zero: Value, slots: NDArray[np.int32]) -> Value:
    return jax.tree.map(lambda a: jnp.broadcast_to(a, (slots.max() + 1, *a.shape)), zero)
