"""Every write selects its subjects, checks its values and updates the state, in one kernel."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._backend.update import Target, Update, updated
from argusjax._data.state import Log, State
from argusjax._data.topology import Topology
from argusjax._handles import refusals
from argusjax._handles.cell import Reading, Value, View
from argusjax._handles.single_world import as_batch
from argusjax._math.records import Changes, changes, select_worlds, with_changes

T = TypeVar("T")

_ALL_BUT_MEMORY = tuple(name for name in State.__annotations__ if name not in ("memory", "origin"))


class Write:
    """One write under way. Its masks are `(worlds, subjects)`, over all joints or all bodies."""

    def __init__(self, call: str, tree: Topology, order: jax.Array, addressed: jax.Array) -> None:
        self.tree = tree
        self.order = order  # each subject's place in the handle's list, or -1
        self._call = call
        self._addressed = addressed
        self._ignored: jax.Array | None = None
        self._faults: list[tuple[int, jax.Array, Any]] = []

    def skip(self, where: Any) -> None:
        """Leave these subjects out, without checking their values."""
        self._addressed &= ~where

    def ignore(self, where: Any) -> None:
        """Leave these subjects out, and count them."""
        count = jnp.sum(self._addressed & where, axis=1, dtype=jnp.int32)
        self._ignored = count if self._ignored is None else self._ignored + count
        self.skip(where)

    def refuse(self, where: Any, rule: str, argument: str = "", value: Any = 0) -> None:
        self._faults.append(
            (refusals.code(self._call, rule, argument), self._addressed & where, value)
        )

    def require_finite(self, **values: jax.Array | None) -> None:
        for name, value in values.items():
            if value is not None:
                if value.ndim == 3:
                    value = jnp.sum(jnp.where(jnp.isfinite(value), 0, value), axis=2)
                self.refuse(~jnp.isfinite(value), "finite", name, value)

    def require_not_negative(self, **values: jax.Array | None) -> None:
        self.require_finite(**values)
        for name, value in values.items():
            if value is not None:
                value = value.min(axis=2) if value.ndim == 3 else value
                self.refuse(value < 0, "not negative", name, value)

    def unit_orientation(self, orientation: jax.Array) -> jax.Array:
        """Scaled to length one, and refused where it has no length."""
        square = jnp.sum(orientation * orientation, axis=2)
        usable = (square > 1e-12) & jnp.isfinite(square)
        self.refuse(~usable, "rotation", "orientation", jnp.sqrt(jax.lax.stop_gradient(square)))
        return orientation / jnp.sqrt(jnp.where(usable, square, 1))[..., None]

    @property
    def refused(self) -> jax.Array:
        """`(worlds,)`. One bad value refuses the call for its whole world."""
        bad = jnp.zeros_like(self._addressed)
        for _, where, _ in self._faults:
            bad |= where
        return bad.any(axis=1)

    @property
    def mask(self) -> jax.Array:
        """The subjects to change. Read this after all values have been checked."""
        return self._addressed & ~self.refused[:, None]

    def put(self, record: T, **values: Any) -> T:
        """The record with these fields written under the mask. `None` leaves a field alone."""
        mask, written = self.mask, {}
        for name, value in values.items():
            if value is not None:
                old = getattr(record, name)
                written[name] = select_worlds(mask, jnp.asarray(value, old.dtype), old)
        return replace(record, **written)  # type: ignore[type-var]

    def logged(self, log: Log, with_refusals: bool) -> Log:
        if self._ignored is not None:
            log = replace(log, ignored=log.ignored + self._ignored)
        if not (with_refusals and self._faults):
            return log
        codes = jnp.zeros(self._addressed.shape, jnp.int32)
        values = jnp.zeros(self._addressed.shape, log.refused_value.dtype)
        for code, where, value in reversed(self._faults):
            codes, values = jnp.where(where, code, codes), jnp.where(where, value, values)
        subject = jnp.argmax(codes > 0, axis=1, keepdims=True).astype(jnp.int32)
        refusal = jnp.concatenate([jnp.take_along_axis(codes, subject, axis=1), subject], axis=1)
        value = jax.lax.stop_gradient(jnp.take_along_axis(values, subject, axis=1)[:, 0])
        first = self.refused & (log.refused == 0)
        return replace(
            log,
            refused=log.refused + self.refused,
            refusal=select_worlds(first, refusal, log.refusal),
            refused_value=select_worlds(first, value, log.refused_value),
        )


Change = Callable[..., State]  # (write, state, **values and options)


def using(*parts: str) -> Callable[[Change], Change]:
    """Give an update only these fields of the state. Each array passed costs dispatch time."""

    def mark(update: Change) -> Change:
        update.parts = ("ticks", "log", *parts)  # type: ignore[attr-defined]
        return update

    return mark


class _Call(NamedTuple):
    """Everything that a write's compiled code depends on."""

    update: Change
    name: str
    tree: Topology
    options: tuple[tuple[str, Any], ...]
    logs_refusals: bool


@partial(jax.jit, static_argnums=(0, 1))
def _apply(
    target: Target,
    call: _Call,
    parts: dict[str, Any],
    order: jax.Array,
    worlds: jax.Array,
    values: dict[str, Any],
) -> tuple[Changes, jax.Array]:
    """The changes to these parts of the state, and whether any world refused them."""
    count = len(parts["ticks"])
    values = jax.tree.map(lambda a: jnp.broadcast_to(a, (count, *a.shape[1:])), values)
    each = parts, jnp.broadcast_to(worlds, count), values
    after, refused, _ = updated(target, Update(_in_one_world, (call,)), order, each)
    return changes(after, parts), refused.any()


def _in_one_world(call: _Call, order: jax.Array, world: Any) -> Any:
    return as_batch(partial(_written, call, order), world)


def _written(call: _Call, order: jax.Array, batch: Any) -> Any:
    """Run the write on a batch of one world.

    The flag that says whether the world is addressed is replaced by whether it refused the write.
    """
    parts, addressed, given = batch
    absent: dict[str, Any] = dict.fromkeys(State.__annotations__)
    write = Write(call.name, call.tree, order, addressed[:, None] & (order >= 0))
    values = jax.tree.map(lambda a: a if a.shape[1] == 1 else a[:, jnp.maximum(order, 0)], given)
    if "stale" in values:  # The handle names a connection that has ended there.
        write.ignore(values.pop("stale"))
    after = call.update(write, State(**(absent | parts)), **values, **dict(call.options))
    after = replace(after, log=write.logged(after.log, call.logs_refusals))
    return {name: getattr(after, name) for name in parts}, write.refused, given


class Subjects:
    """What a handle stands for, such as joints: which they are, and the shapes of their values."""

    def __init__(self, view: View, kind: str, indices: int | Sequence[int]) -> None:
        self.view = view
        self.kind = kind
        self.index = indices if isinstance(indices, int) else np.array(indices, int)
        self.shape = np.shape(self.index)
        self.order = np.full(1 if kind == "world" else len(self.tree.infos(kind)), -1, np.int32)
        self.order[self.index] = np.arange(np.size(self.index)).reshape(self.shape)

    @property
    def state(self) -> State:
        return self.view.cell.state

    @property
    def tree(self) -> Topology:
        return self.view.cell.model.topology

    @property
    def infos(self) -> list[Any]:
        return [self.tree.infos(self.kind)[index] for index in np.ravel(self.index)]

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for two handles to the same single subject in the same worlds."""
        return self.view.cell, self.view.world, self.kind, self.index

    def read(self, array: jax.Array) -> Reading:
        return self.view.present(array[:, self.index])

    def value(self, name: str, value: Value, *item: int) -> Any:
        """A written value as `(1 or worlds, 1 or subjects, *item)`."""
        each = (*self.shape, *item)
        array = self.view.numbers(name, value, list(dict.fromkeys([item, each])), each)
        worlds = len(array) if array.ndim > len(each) else 1
        subjects = math.prod(self.shape) if array.ndim >= len(each) else 1
        return array.reshape(worlds, subjects, *item)

    def flag(self, name: str, value: Value) -> Any:
        """A written truth value for a single subject, as `(1 or worlds, 1)`."""
        return self.view.flags(name, value).reshape(-1, 1)

    def optional(self, *item: int, **values: Value) -> dict[str, Any]:
        return {
            name: None if value is None else self.value(name, value, *item)
            for name, value in values.items()
        }

    def write(
        self,
        method: str,
        update: Change,
        where: Value,
        values: dict[str, Any],
        words: dict[str, object] | None = None,
        **options: Any,
    ) -> None:
        """Run `update`. `options` are static; `words` are quoted if the call is refused."""
        cell = self.view.cell
        traced = cell.check_writable()
        if self.shape == (0,):
            return
        call = _Call(update, f"{self.kind}.{method}", self.tree, tuple(options.items()), traced)
        target, arguments = cell.model.target, (self.order, self.view.mask(where), values)
        whole = vars(cell.state)
        parts = {name: whole[name] for name in getattr(update, "parts", _ALL_BUT_MEMORY)}
        changed, refused = _apply(target, call, parts, *arguments)
        if not traced and np.asarray(refused):
            parts["log"] = refusals.cleared(parts["log"])
            changed = _apply(target, call._replace(logs_refusals=True), parts, *arguments)[0]
            log = with_changes(parts, changed)["log"]
            raise refusals.report(self.tree, log, words) or AssertionError(method)
        cell.state = State(**(whole | with_changes(parts, changed)))
