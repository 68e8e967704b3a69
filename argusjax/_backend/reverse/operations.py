"""Running a single operation, and its derivative, which JAX gives once for each kind and shape."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import jax
from jax import lax

from argusjax._backend.reverse.flow import Slot, Step, laid_out
from argusjax._math.derivatives import filled, guarded_primitive

Values: TypeAlias = dict[Slot, Any]

READS_ROWS = ("dynamic_slice", "gather")


def read(values: Values, slots: Iterable[Slot]) -> list[Any]:
    return [values[slot] if slot.constant is None else slot.constant for slot in slots]


def evaluate(step: Step, values: Values) -> None:
    equation = step.equation
    results = _bound(equation.primitive, equation.params, read(values, step.inputs))
    values.update(zip(step.outputs, results, strict=True))


def _bound(primitive: Any, params: Any, operands: list[Any]) -> list[Any]:
    results = primitive.bind(*operands, **primitive.get_bind_params(params))
    return list(results) if primitive.multiple_results else [results]


def add_to(cotangents: Values, slot: Slot, more: Any) -> None:
    if slot.is_active:
        cotangents[slot] = lax.add(cotangents[slot], more) if slot in cotangents else more


def cotangents_at(cotangents: Values, slots: Iterable[Slot]) -> list[Any]:
    """Return the cotangents so far, with zeros where there is none."""
    return [cotangents[a] if a in cotangents else lax.full(a.shape, 0, a.dtype) for a in slots]


class Pullback(NamedTuple):
    """The steps from an operation's operands, results and cotangents to its operands'."""

    primals: list[Slot | None]  # These stand for the operands and results, if they are read.
    cotangents: list[Slot]
    steps: list[Step]
    outputs: list[Slot]

    def reads(self, step: Step) -> list[Slot]:
        return list(compress(step.inputs + step.outputs, self.primals))


def pullback(step: Step) -> Pullback:
    avals = tuple((each.shape, each.dtype) for each in step.inputs)
    flags = (tuple(each.is_active for each in slots) for slots in (step.inputs, step.outputs))
    equation = step.equation
    return _pullback(guarded_primitive(equation), tuple(equation.params.items()), avals, *flags)


@lru_cache(maxsize=4096)
def _pullback(primitive: Any, params: Any, avals: Any, varied: Any, given: Any) -> Pullback:
    def forward(operands: list[Any], *changing: Any) -> list[Any]:
        results = _bound(primitive, dict(params), filled(changing, varied, operands))
        return list(compress(results, given))

    def backward(operands: list[Any], cotangents: list[Any]) -> Any:
        return jax.vjp(lambda *a: forward(operands, *a), *compress(operands, varied))[1](cotangents)

    shapes = [jax.ShapeDtypeStruct(*each) for each in avals]
    results = jax.eval_shape(forward, shapes, *compress(shapes, varied))
    operands, cotangents = list(map(Slot.like, shapes)), list(map(Slot.like, results))
    body = laid_out(jax.make_jaxpr(backward)(shapes, results), operands + cotangents)

    # The operation itself is not repeated, since its results are at hand.
    own: list[Any] = [None] * len(given)
    needed, steps = set(body.outputs), []
    for step in reversed(body.steps):
        is_same = step.equation.primitive is primitive and step.equation.params == dict(params)
        if is_same and step.inputs == operands and not any(own):
            own = step.outputs
        elif not needed.isdisjoint(step.outputs):
            steps.append(step)
            needed.update(step.inputs)
    primals = [slot if slot in needed else None for slot in (*operands, *own)]
    return Pullback(primals, cotangents, steps[::-1], body.outputs)


def undo_operation(step: Step, values: Values, cotangents: Values) -> None:
    """Pass the cotangents of an operation's results on to its operands."""
    given = cotangents_at(cotangents, (slot for slot in step.outputs if slot.is_active))
    if step.equation.primitive.name in READS_ROWS:
        table, *places = step.inputs
        (total,) = cotangents_at(cotangents, [table])
        cotangents[table] = _with_rows_added(step.equation, total, read(values, places), *given)
        return
    back = pullback(step)
    own = dict(zip(filter(None, back.primals), read(values, back.reads(step)), strict=True))
    own.update(zip(back.cotangents, given, strict=True))
    for each in back.steps:
        evaluate(each, own)
    varied = (slot for slot in step.inputs if slot.is_active)
    for slot, more in zip(varied, read(own, back.outputs), strict=True):
        add_to(cotangents, slot, more)


def _with_rows_added(equation: Any, total: Any, places: list[Any], rows: Any) -> Any:
    if equation.primitive.name == "dynamic_slice":
        (old,) = _bound(equation.primitive, equation.params, [total, *places])
        return lax.dynamic_update_slice_p.bind(total, lax.add(old, rows), *places)
    # The two kinds of dimension numbers have the same fields, under other names.
    numbers = lax.ScatterDimensionNumbers(*equation.params["dimension_numbers"])
    return lax.scatter_add(total, places[0], rows, numbers, mode=equation.params["mode"])
