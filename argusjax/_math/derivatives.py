"""Derivatives that are finite and cheap, where JAX's own are not.

JAX's derivative of a quotient squares the divisor, which overflows float32 long before the
quotient does, and that of a square root is infinite at zero. Either turns a cotangent of zero
into NaN. So before a program is differentiated, those operations are swapped for guarded ones.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.custom_derivatives import SymbolicZero, zero_from_primal
from jax.extend import core
from jax.interpreters import ad, batching, mlir

R = TypeVar("R")

KEPT = "kept"


def filled(values: Iterable[Any], places: Iterable[bool], others: Iterable[Any]) -> list[Any]:
    """Invert `compress`: put `values` where `places` is true, and keep `others` elsewhere."""
    values = iter(values)
    return [next(values) if here else other for here, other in zip(places, others, strict=True)]


def is_given(tangent: Any) -> bool:
    zero = tangent is None or isinstance(tangent, ad.Zero | SymbolicZero)
    return not zero and tangent.dtype != jax.dtypes.float0


def within_range(derivative: jax.Array) -> jax.Array:
    """Keep a derivative that explodes from overflowing. A NaN stays one."""
    most = float(jnp.finfo(derivative.dtype).max) ** 0.4
    return jnp.clip(derivative, -most, most)


def kept(value: R) -> R:
    """Mark the result of a search, which the backward pass should not repeat."""
    return jax.tree.map(partial(checkpoint_name, name=KEPT), value)


@dataclass(frozen=True, eq=False)
class Reversal:
    """What the back end's reverse mode differentiates in place of a call with a custom JVP.

    `function(held, varied)` takes the call's arguments twice, and is differentiated by the second.
    For a list it is a scan, which stops after as many rows as the last argument says. Its other
    rows are zeroed, since a cotangent of zero times garbage may be NaN, unless none `is_read`.
    """

    function: Callable[[Any, Any], Any]
    structure: Any
    arguments: list[Any]
    is_list: bool = False
    is_read: bool = True

    @staticmethod
    def of(equation: Any) -> "Reversal | None":
        """Find the mark that `with_rules` left. It no longer fits a call that `vmap` changed."""
        marks = [each.params.get("name") for each in equation.params["call_jaxpr"].eqns[:1]]
        if not marks or not isinstance(mark := marks[0], Reversal):
            return None
        pairs = zip(equation.invars[::-1], mark.arguments[::-1], strict=False)
        return mark if all(atom.aval.shape == own.shape for atom, own in pairs) else None

    def traced(self) -> Any:
        return jax.make_jaxpr(self.function)(*[self.structure.unflatten(self.arguments)] * 2)


def with_rules(
    function: Callable[..., R], jvp: Any, reversal: Any, arguments: Any, **flags: bool
) -> R:
    """Return `function(*arguments)`, with a JVP rule and the function of a `Reversal`."""

    def marked(*arguments: Any) -> R:
        leaves, structure = jax.tree.flatten(arguments)
        avals = (jax.typeof(leaf) for leaf in leaves)
        shapes = [jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type) for a in avals]
        checkpoint_name(np.int32(0), Reversal(reversal, structure, shapes, **flags))
        return function(*arguments)

    call = jax.custom_jvp(marked)
    call.defjvp(jvp, symbolic_zeros=True)
    return call(*arguments)


def differentiated_as(
    substitute: Callable[..., R], function: Callable[..., R], *arguments: Any, guards: bool = True
) -> R:
    """Return `function(*arguments)`, but differentiate `substitute`, which has the same result.

    Neither function may close over traced values. The substitute appears in no jaxpr until it is
    differentiated, so `guards` swaps in the guarded operations here.
    """
    jvp = partial(pushed, substitute, guards)
    return with_rules(function, jvp, lambda _, varied: substitute(*varied), arguments)


def fixed_point(update: Callable[..., R], solve: Callable[..., R], found: R, *arguments: Any) -> R:
    """Return `found`, with the derivative of the point that `update(point, *arguments)` keeps.

    `solve(change, point, *arguments)` applies the inverse of one less the update's slope. Both
    rules find the point by this same function, so derivatives of any order are right.
    """

    def jvp(primals: Any, tangents: Any) -> tuple[R, R]:
        point, arguments = fixed_point(update, solve, *primals), primals[1:]
        still = jax.tree.map(partial(zero_from_primal, symbolic_zeros=True), point)
        change = pushed(update, True, (point, *arguments), (still, *tangents[1:]))[1]
        change = jax.tree.map(lambda a, b: a if is_given(a) else jnp.zeros_like(b), change, point)
        return point, solve(change, point, *arguments)

    def reversal(held: Any, varied: Any) -> R:
        point = fixed_point(update, solve, *held)
        return solve(update(point, *varied[1:]), point, *held[1:])

    return with_rules(lambda found, *_: found, jvp, reversal, (found, *arguments))


def guarded_function(function: Callable[[jax.Array], jax.Array]) -> Callable[[jax.Array], Any]:
    """Return a function of one array, with the guarded operations in place of JAX's own."""
    return lambda x: core.jaxpr_as_fun(guarded(jax.make_jaxpr(function)(x)))(x)[0]


def pushed(function: Callable[..., R], guards: bool, primals: Any, tangents: Any) -> tuple[R, R]:
    """Compute `jax.jvp`, but keep the input and output tangents that are zero symbolic."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*primals)
    run = core.jaxpr_as_fun(guarded(closed) if guards else closed)
    values, tangents = jax.tree.leaves(primals), jax.tree.leaves(tangents)
    active = list(map(is_given, tangents))
    live = _reached(closed.jaxpr, active)

    def restricted(*varied: Any) -> tuple[list[Any], list[Any]]:
        results = run(*filled(varied, active, values))
        return list(compress(results, live)), results

    varied, given = (list(compress(each, active)) for each in (values, tangents))
    _, found, results = jax.jvp(restricted, varied, given, has_aux=True)
    found = filled(found, live, [zero_from_primal(each, symbolic_zeros=True) for each in results])
    structure = jax.tree.structure(shapes)
    return jax.tree.unflatten(structure, results), jax.tree.unflatten(structure, found)


def _reached(jaxpr: Any, active: list[bool]) -> list[bool]:
    """Flag the outputs whose derivative with respect to the active inputs may be nonzero."""
    marked = set(compress(jaxpr.invars, active))
    for equation in jaxpr.eqns:
        operands = (atom for atom in equation.invars if isinstance(atom, core.Var))
        if equation.primitive.name != "stop_gradient" and not marked.isdisjoint(operands):
            marked.update(filter(_is_float, equation.outvars))
    return [isinstance(atom, core.Var) and atom in marked for atom in jaxpr.outvars]


def _is_float(atom: Any) -> bool:
    return bool(jnp.issubdtype(atom.aval.dtype, jnp.floating))


def with_tangent_of(other: Any, value: R) -> R:
    """Return `value`, with the derivative of `other`."""
    return jax.tree.map(_with_tangent_of, other, value)


@jax.custom_jvp
def _with_tangent_of(other: Any, value: Any) -> Any:
    return value


_with_tangent_of.defjvp(lambda primals, tangents: (_with_tangent_of(*primals), tangents[0]))


def guarded_primitive(equation: Any) -> Any:
    """Return the guarded operation that replaces an equation's primitive, or else the primitive."""
    is_guarded = equation.primitive.name in _GUARDED and _is_float(equation.outvars[0])
    return _GUARDED[equation.primitive.name] if is_guarded else equation.primitive


def guarded(closed: Any) -> Any:
    """Return a jaxpr in which the guarded operations replace JAX's own."""
    # A jaxpr that is called many times stays one object, so JAX differentiates it once.
    done: dict[int, Any] = {}

    def with_guards(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(with_guards, value))
        if not hasattr(value, "eqns"):
            return value
        if id(value) not in done:
            if getattr(value, "jaxpr", value) is value:
                done[id(value)] = value.replace(eqns=list(map(swapped, value.eqns)))
            else:
                done[id(value)] = core.ClosedJaxpr(with_guards(value.jaxpr), value.consts)
        return done[id(value)]

    def swapped(equation: Any) -> Any:
        name, params = equation.primitive.name, equation.params
        if name in ("jit", "closed_call", "remat2", "scan", "cond", "while"):
            return equation.replace(params={key: with_guards(params[key]) for key in params})
        primitive = guarded_primitive(equation)
        return (
            equation if primitive is equation.primitive else equation.replace(primitive=primitive)
        )

    return with_guards(closed)


def _guard(original: Any, *jvps: Callable[..., Any]) -> Any:
    """Return a primitive that has the name and the value of `original`, but another JVP.

    Each operand has one JVP rule, which takes its tangent, the result and the operands.
    """
    primitive = core.Primitive(original.name)
    primitive.def_impl(original.bind)
    primitive.def_effectful_abstract_eval(original.abstract_eval)
    mlir.register_lowering(primitive, mlir.lower_fun(original.bind, multiple_results=False))
    batching.defbroadcasting(primitive) if len(jvps) > 1 else batching.defvectorized(primitive)
    ad.defjvp2(primitive, *jvps)
    return primitive


def _by_dividend(tangent: Any, quotient: Any, above: Any, below: Any) -> Any:
    return lax.div(jnp.broadcast_to(tangent, quotient.shape), below)


def _by_divisor(tangent: Any, quotient: Any, above: Any, below: Any) -> Any:
    return lax.div(lax.mul(tangent, lax.neg(quotient)), below)


def _of_root(tangent: Any, root: Any, square: Any, **_: Any) -> Any:
    return tangent * jnp.where(root > 0, 0.5 / jnp.where(root > 0, root, 1), 0)


def _of_extreme(beats: Any, place: int, tangent: Any, extreme: Any, *operands: Any) -> Any:
    """In a tie, each operand gets half of the derivative, as a central difference would give."""
    own, other = operands[place], operands[1 - place]
    share = lax.select(beats(other, own), *(lax.full_like(extreme, each) for each in (0, 0.5)))
    return lax.mul(tangent, lax.select(beats(own, other), lax.full_like(extreme, 1), share))


_GUARDED = {
    "div": _guard(lax.div_p, _by_dividend, _by_divisor),
    "sqrt": _guard(lax.sqrt_p, _of_root),
    "max": _guard(lax.max_p, partial(_of_extreme, lax.gt, 0), partial(_of_extreme, lax.gt, 1)),
    "min": _guard(lax.min_p, partial(_of_extreme, lax.lt, 0), partial(_of_extreme, lax.lt, 1)),
}
