"""Running a planned program forward, and then its cotangents back."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core, source_info_util

from argusjax._backend.reverse.flow import Body, Slot, Step, laid_out
from argusjax._backend.reverse.operations import (
    Values,
    add_to,
    cotangents_at,
    evaluate,
    read,
    undo_operation,
)
from argusjax._backend.reverse.plan import fed_by, length_of, plan, results_of
from argusjax._math.derivatives import within_range
from argusjax._math.lists import row_at, scan_used, unwritten, with_row


def pulled_back(
    closed: Any, operands: Sequence[Any], varied: Sequence[bool], given: dict[int, Any]
) -> list[Any]:
    """Return the cotangents of a jaxpr's `varied` operands, from those `given` for its outputs."""
    inputs = [
        Slot(a.shape, a.dtype, may_vary=b) for a, b in zip(closed.in_avals, varied, strict=True)
    ]
    body, cotangents = laid_out(closed, [], inputs), Values()
    plan(body, list(compress(inputs, varied)), [body.outputs[place] for place in given])
    for place, cotangent in given.items():
        add_to(cotangents, body.outputs[place], cotangent)
    # Otherwise JAX would walk the Python stack for each of the equations.
    with source_info_util.user_context(source_info_util.current().traceback):
        _undo(body.steps, dict(zip(inputs, operands, strict=True)), cotangents)
    return cotangents_at(cotangents, compress(inputs, varied))


def _named(slots: Sequence[Slot], arrays: Sequence[Any]) -> Values:
    return dict(zip(slots, arrays, strict=True))


def _strong(arrays: Sequence[Any]) -> list[Any]:
    """Remove weak types, for each of which JAX would trace a loop's body again."""
    return [lax.convert_element_type(a, a.dtype) if jax.typeof(a).weak_type else a for a in arrays]


def _record(body: Body, values: Values) -> tuple[list[Any], list[Any]]:
    """Run a body, and return its outputs and its tape."""
    for step in body.recorded:
        _run(step, values, with_tapes=step.is_kept)
    return _strong(read(values, body.outputs)), read(values, body.tape)


def _run(step: Step, values: Values, with_tapes: bool) -> None:
    is_opened = with_tapes and any(step.tapes) or step.has_lists and step.kind != "call"
    if not is_opened or step.kind == "while":
        return evaluate(step, values)
    run = _run_scan if step.kind == "scan" else _run_choice
    values.update(_named(results_of(step), jax.tree.leaves(run(step, values))))
    return None


def _run_choice(step: Step, values: Values) -> Any:
    def branch(body: Body) -> Any:
        outputs, tape = _record(body, values | _named(body.inputs, read(values, step.starts)))
        return outputs, [tape if each is body else unwritten(each.tape) for each in step.bodies]

    return _chosen(step, values, branch)


def _chosen(step: Step, values: Values, branch: Any) -> Any:
    if step.kind == "call":
        return branch(step.bodies[0])
    return lax.switch(*read(values, step.inputs[:1]), [partial(branch, a) for a in step.bodies])


def _run_scan(step: Step, values: Values) -> Any:
    (body,), count = step.bodies, len(step.starts)
    outer = [slot for slot in step.inputs if slot.constant is None]

    def visit(shared: list[Any], carry: list[Any], rows: list[Any]) -> Any:
        outputs, tape = _record(body, _named(outer + body.inputs, shared + carry + rows))
        return outputs[:count], (outputs[count:], tape)

    operands = read(values, outer), _strong(read(values, step.starts)), read(values, step.tables)
    if step.used is not None:
        return scan_used(visit, *operands, *read(values, [step.used]), zeroed=step.zeroed)
    reverse = step.equation.params["reverse"]
    return lax.scan(partial(visit, operands[0]), *operands[1:], length_of(step), reverse)


def _undo(steps: list[Step], values: Values, cotangents: Values) -> None:
    """Run again what the way back reads, and then take it."""
    for place, step in enumerate(steps):
        if step.is_active and step.kind == "while":
            _undo_while(step, steps[place + 1 :], values, cotangents)
            steps = steps[:place]
            break
        if step.is_replayed:
            _run(step, values, with_tapes=True)
    for step in reversed(steps):
        if step.is_active and any(slot in cotangents for slot in step.outputs):
            _RULES[step.kind](step, values, cotangents)


def _undo_body(body: Body, values: Values, cotangents: Values, given: Sequence[Any]) -> None:
    """`given` has a cotangent or `None` for each output."""
    for slot, cotangent in zip(body.outputs, given, strict=True):
        if cotangent is not None:
            add_to(cotangents, slot, cotangent)
    _undo(body.steps, values, cotangents)


def _undo_choice(step: Step, values: Values, cotangents: Values) -> None:
    fed = list(dict.fromkeys(slot for body in step.bodies for slot in body.feeds))

    def branch(body: Body) -> list[Any]:
        inner = values | _named(body.tape, read(values, step.tapes[step.bodies.index(body)]))
        for held, slot in zip(body.inputs, step.starts, strict=True):
            inner[held] = values.get(slot, slot.constant)
        sums = {slot: cotangents[slot] for slot in fed if slot in cotangents}
        _undo_body(body, inner, sums, list(map(cotangents.get, step.outputs)))
        return cotangents_at(sums, fed)

    cotangents.update(_named(fed, _chosen(step, values, branch)))


def _active_carry(loop: Step) -> list[bool]:
    return [slot.is_active for slot in loop.bodies[0].inputs[: len(loop.starts)]]


def _undo_round(loop: Step, values: Values, sums: Values, carry: list[Any], rows: list[Any]) -> Any:
    """Undo one round, from the cotangents of the carry and the rows that it gave."""
    (body,), flags, carried = loop.bodies, _active_carry(loop), iter(carry)
    _undo_body(body, values, sums, [next(carried) if flag else None for flag in flags] + rows)
    carry = _strong(cotangents_at(sums, compress(body.inputs, flags)))
    # The loops that hold searches are those over time, in which a derivative may explode.
    return list(map(within_range, carry)) if loop.is_kept or loop.kind == "while" else carry


def _undo_scan(step: Step, values: Values, cotangents: Values) -> None:
    (body,), count, flags = step.bodies, len(step.starts), _active_carry(step)
    table_of = dict(zip(body.inputs[count:], step.tables, strict=True))
    outer = [slot for slot in body.reads if slot not in table_of]
    wanted = [slot for slot in body.reads if slot in table_of]
    varied = [slot for slot in table_of if slot.is_active]
    tables = (
        read(values, [*map(table_of.__getitem__, wanted), *step.tapes[0]]),
        list(map(cotangents.get, step.outputs[count:])),
    )
    fed = body.feeds
    if step.used is not None:
        fed = list(dict.fromkeys([*fed, *map(table_of.__getitem__, varied)]))

    def visit(shared: list[Any], now: Any, rows: Any) -> Any:
        inner, sums = _named(outer + wanted + body.tape, shared + rows[0]), _named(fed, now[1])
        carry = _undo_round(step, inner, sums, now[0], rows[1])
        return (carry, _strong(cotangents_at(sums, fed))), cotangents_at(sums, varied)

    def visit_used(shared: Any, now: Any, done: jax.Array) -> Any:
        shared, tables, used = shared
        place = (used - 1 - done).astype(jnp.int32)
        (carry, sums), rows = visit(shared, now, row_at(tables, place))
        sums = _named(fed, sums)
        for slot, row in zip(map(table_of.__getitem__, varied), rows, strict=True):
            sums[slot] = with_row(sums[slot], place, row_at(sums[slot], place) + row)
        return (carry, list(sums.values())), []

    ends = cotangents_at(cotangents, compress(step.outputs, flags))
    start, shared = (_strong(ends), _strong(cotangents_at(cotangents, fed))), read(values, outer)
    if step.used is None:
        reverse = not step.equation.params["reverse"]
        end, rows = lax.scan(partial(visit, shared), start, tables, length_of(step), reverse)
    else:
        (used,), rounds = read(values, [step.used]), jnp.arange(length_of(step), dtype=jnp.int32)
        end, rows = scan_used(visit_used, (shared, tables, used), start, rounds, used)
    cotangents.update(_named(fed, end[1]))
    slots = *compress(step.starts, flags), *map(table_of.__getitem__, varied)
    for slot, more in zip(slots, end[0] + rows, strict=False):
        add_to(cotangents, slot, more)


def _undo_while(step: Step, later: list[Step], values: Values, cotangents: Values) -> None:
    """Undo a `while` loop, and all `later` steps of its body.

    Each round is reached by running the loop from its start. That takes no memory, and time that
    grows with the square of the rounds, so it suits a loop that mostly goes round once. The later
    steps are undone after the first such run, so that the loop's code appears only once.
    """
    (body,), flags, params = step.bodies, _active_carry(step), step.equation.params
    test = partial(
        core.jaxpr_as_fun(params["cond_jaxpr"]),
        *read(values, step.inputs[: params["cond_nconsts"]]),
    )
    ends = list(compress(step.outputs, flags))
    fed = [slot for slot in fed_by(later) | dict.fromkeys(body.feeds) if slot not in step.outputs]

    def forward(now: Any) -> Any:
        return now[0] + 1, *_record(body, values | _named(body.inputs, now[1]))

    def undo_later(last: list[Any], sums: list[Any]) -> Any:
        inner = cotangents | _named(fed, sums)
        _undo(later, values | _named(step.outputs, last), inner)
        return _strong(cotangents_at(inner, ends)), _strong(cotangents_at(inner, fed))

    def undo_round(tape: list[Any], carry: list[Any], sums: list[Any]) -> Any:
        inner = _named(fed, sums)
        carry = _undo_round(step, values | _named(body.tape, tape), inner, carry, [])
        return carry, _strong(cotangents_at(inner, fed))

    def backward(now: Any) -> Any:
        rounds, carry, sums = now
        start = jnp.int32(0), _strong(read(values, step.starts)), unwritten(body.tape)
        count, last, tape = lax.while_loop(
            lambda now: jnp.where(rounds < 0, test(*now[1])[0], now[0] < rounds), forward, start
        )
        both = lax.cond(rounds < 0, partial(undo_later, last, sums), lambda: (carry, sums))
        both = lax.cond(count > 0, partial(undo_round, tape, *both), lambda: both)
        return jnp.maximum(count - 1, 0), *both

    # The first run goes on until the test fails, which a negative number of rounds asks for.
    start = jnp.int32(-1), unwritten(ends), _strong(cotangents_at(cotangents, fed))
    _, carry, sums = lax.while_loop(lambda now: now[0] != 0, backward, start)
    cotangents.update(_named(fed, sums))
    for slot, more in zip(compress(step.starts, flags), carry, strict=True):
        add_to(cotangents, slot, more)


_RULES = {
    "operation": undo_operation,
    "scan": _undo_scan,
    "cond": _undo_choice,
    "call": _undo_choice,
}
