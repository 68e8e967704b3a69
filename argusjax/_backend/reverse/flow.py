"""A jaxpr as a list of steps, with its calls written out.

The body of a loop or a branch reads the slots around it directly. So a cotangent has one name at
every depth, and can be added to in place.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from argusjax._math.derivatives import Reversal

_CALLS = ("jit", "closed_call", "remat2")
_FLAT = ("stop_gradient", "floor", "ceil", "round", "sign")


@dataclass(eq=False, slots=True)
class Slot:
    """The place of one array."""

    shape: tuple[int, ...]
    dtype: Any
    sources: list[Slot] = field(default_factory=list)  # Its derivative depends on theirs.
    may_vary: bool = False  # This is a first guess at `is_active`, which errs towards yes.
    is_active: bool = False  # It lies on a path from a varied input to an output with a cotangent.
    constant: Any = None

    @staticmethod
    def like(aval: Any, sources: Sequence[Slot] = ()) -> Slot:
        sources = [each for each in sources if each.may_vary]
        if not (sources and jnp.issubdtype(aval.dtype, jnp.floating) and 0 not in aval.shape):
            return Slot(aval.shape, aval.dtype)
        return Slot(aval.shape, aval.dtype, sources, may_vary=True)


@dataclass(eq=False)
class Body:
    """A loop's inputs and outputs begin with its carry. `plan` fills in the other fields."""

    inputs: list[Slot]
    steps: list[Step]
    outputs: list[Slot]
    tape: list[Slot] = field(default_factory=list)  # These are stored for the way back.
    recorded: list[Step] = field(default_factory=list)  # These give the outputs and the tape.
    reads: list[Slot] = field(default_factory=list)  # The way back reads these from outside.
    feeds: list[Slot] = field(default_factory=list)  # It adds to the cotangents of these.


@dataclass(eq=False)
class Step:
    """One equation. A *call* has a single body, which is differentiated in its place."""

    kind: Literal["operation", "scan", "while", "cond", "call"]
    equation: Any
    inputs: list[Slot]
    outputs: list[Slot]
    bodies: list[Body] = field(default_factory=list)
    starts: list[Slot] = field(default_factory=list)  # These inputs begin a loop's carry.
    tables: list[Slot] = field(default_factory=list)  # A scan goes through their rows.
    used: Slot | None = None  # It stops after this many.
    zeroed: bool = False  # The other rows of its results must be zeros.
    # `plan` fills in the rest. Each body's tape is passed out in one of `tapes`.
    tapes: list[list[Slot]] = field(default_factory=list)
    is_active: bool = False
    is_kept: bool = False  # It is or holds a search, so its results are stored.
    is_replayed: bool = False  # It is run again before the way back.
    has_lists: bool = False  # It is or holds an active scan that is `zeroed`.


def scan_counts(equation: Any) -> tuple[int, int]:
    """Return the numbers of constants and of carries, which each JAX version names differently."""
    body = equation.params["jaxpr"]
    inner = getattr(body, "jaxpr", body)

    def of_equal_rank(first: Any, second: Any) -> int:
        return sum(x.aval.ndim == y.aval.ndim for x, y in zip(first, second, strict=True))

    carried = of_equal_rank(inner.outvars, equation.outvars)
    return of_equal_rank(inner.invars, equation.invars) - carried, carried


def laid_out(closed: Any, outer: Sequence[Slot], own: Sequence[Slot] = ()) -> Body:
    """Return the body of a jaxpr whose operands are the `outer` slots and then its `own`."""
    steps: list[Step] = []
    return Body(list(own), steps, _append(steps, closed, [*outer, *own]))


def _append(steps: list[Step], closed: Any, operands: Sequence[Slot]) -> list[Slot]:
    jaxpr = getattr(closed, "jaxpr", closed)
    known = dict(zip(jaxpr.invars, operands, strict=True))
    for variable, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
        known[variable] = _constant(variable.aval, value)

    def read(atom: Any) -> Slot:
        return _constant(atom.aval, atom.val) if isinstance(atom, core.Literal) else known[atom]

    for equation in jaxpr.eqns:
        inputs, params = list(map(read, equation.invars)), equation.params
        if equation.primitive.name in _CALLS and any(each.may_vary for each in inputs):
            outputs = _append(steps, params["jaxpr" if "jaxpr" in params else "call_jaxpr"], inputs)
        else:
            steps.append(_step(equation, inputs))
            outputs = steps[-1].outputs
        known.update(zip(equation.outvars, outputs, strict=True))
    return list(map(read, jaxpr.outvars))


def _constant(aval: Any, value: Any) -> Slot:
    return Slot(aval.shape, aval.dtype, constant=np.asarray(value, aval.dtype))


def _step(equation: Any, inputs: list[Slot]) -> Step:
    name = equation.primitive.name
    sources = [] if name in _FLAT else inputs
    step = Step(
        "operation", equation, inputs, [Slot.like(a.aval, sources) for a in equation.outvars]
    )
    if not any(each.may_vary for each in step.outputs):
        return step
    if name == "scan":
        _as_scan(step)
    elif name == "while":
        middle = equation.params["cond_nconsts"]
        end = middle + equation.params["body_nconsts"]
        step.kind, step.starts = "while", inputs[end:]
        _as_loop(step, equation.params["body_jaxpr"], inputs[middle:end])
    elif name == "cond":
        step.kind = "cond"
        _as_choice(step, [laid_out(each, inputs[1:]) for each in equation.params["branches"]])
    elif name == "custom_jvp_call" and (reversal := Reversal.of(equation)):
        _as_reversal(step, reversal)
    return step


def _as_choice(step: Step, bodies: list[Body]) -> None:
    step.bodies = bodies
    for place, output in enumerate(step.outputs):
        step.outputs[place] = Slot.like(output, [body.outputs[place] for body in bodies])


def _as_scan(step: Step) -> None:
    scan, operands = step.equation, step.inputs
    shared, carried = scan_counts(scan)
    step.kind = "scan"
    step.starts, step.tables = operands[shared : shared + carried], operands[shared + carried :]
    _as_loop(step, scan.params["jaxpr"], operands[:shared])


def _as_loop(step: Step, jaxpr: Any, shared: list[Slot]) -> None:
    carry = [Slot.like(each, step.inputs) for each in step.starts]
    rows = [Slot.like(jax.ShapeDtypeStruct(a.shape[1:], a.dtype), [a]) for a in step.tables]
    body = laid_out(jaxpr, shared, carry + rows)
    for each, start, end in zip(carry, step.starts, body.outputs, strict=False):
        each.sources = [start, end]
    ends = zip(step.outputs, carry + body.outputs[len(carry) :], strict=True)
    step.bodies, step.outputs = [body], [Slot.like(output, [end]) for output, end in ends]


def _as_reversal(step: Step, reversal: Reversal) -> None:
    operands = step.inputs[len(step.inputs) - len(reversal.arguments) :]
    closed = reversal.traced()
    if reversal.is_list:
        # The substitute is a single scan, and its last argument is the number of used rows.
        (scan,) = (inner := laid_out(closed, operands * 2)).steps
        vars(step).update(vars(scan), equation=step.equation, inputs=step.inputs)
        step.outputs, step.used, step.zeroed = inner.outputs, operands[-1], reversal.is_read
        return
    held = [Slot(each.shape, each.dtype) for each in operands]
    body = laid_out(closed, [*held, *operands])
    step.kind, step.starts, body.inputs = "call", operands, held
    _as_choice(step, [body])
