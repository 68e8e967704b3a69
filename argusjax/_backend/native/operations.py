"""The scalar operations of the intermediate form: how each folds, and what it is in LLVM.

The operations have LLVM's semantics. The rules guard the cases that LLVM leaves undefined, such as
a division by zero.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Operation(NamedTuple):
    """A NumPy fold, and the LLVM instruction for each kind of operand. `@` marks an intrinsic."""

    fold: Callable[..., Any]
    of_floats: str = ""
    of_signed: str = ""
    of_unsigned: str = ""  # Booleans count as unsigned.


def _quotient(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


OPERATIONS = {
    "add": Operation(np.add, "fadd", "add", "add"),
    "sub": Operation(np.subtract, "fsub", "sub", "sub"),
    "mul": Operation(np.multiply, "fmul", "mul", "mul"),
    "div": Operation(_quotient, "fdiv", "sdiv", "udiv"),
    "rem": Operation(np.fmod, "", "srem", "urem"),
    "multiply_add": Operation(lambda a, b, c: a * b + c, "@fmuladd"),
    "neg": Operation(np.negative, "fneg"),
    "abs": Operation(np.abs, "@fabs"),
    "sqrt": Operation(np.sqrt, "@sqrt"),
    "floor": Operation(np.floor, "@floor"),
    "ceil": Operation(np.ceil, "@ceil"),
    "round": Operation(np.rint, "@roundeven"),
    "copysign": Operation(np.copysign, "@copysign"),
    "min": Operation(np.minimum, "", "@smin", "@umin"),
    "max": Operation(np.maximum, "", "@smax", "@umax"),
    "and": Operation(np.bitwise_and, "", "and", "and"),
    "or": Operation(np.bitwise_or, "", "or", "or"),
    "xor": Operation(np.bitwise_xor, "", "xor", "xor"),
    "shift_left": Operation(np.left_shift, "", "shl", "shl"),
    "shift_right": Operation(np.right_shift, "", "ashr", "lshr"),
    "count_bits": Operation(np.bitwise_count, "", "", "@ctpop"),
    "lt": Operation(np.less, "fcmp olt", "icmp slt", "icmp ult"),
    "le": Operation(np.less_equal, "fcmp ole", "icmp sle", "icmp ule"),
    "eq": Operation(np.equal, "fcmp oeq", "icmp eq", "icmp eq"),
    "ne": Operation(np.not_equal, "fcmp une", "icmp ne", "icmp ne"),
    # The emitter writes these two itself, since their operands and results differ in type.
    "select": Operation(np.where),
    "convert": Operation(lambda a: a),
}

COMPARISONS = {"lt", "le", "eq", "ne"}
COMMUTATIVE = {"add", "mul", "min", "max", "and", "or", "xor", "eq", "ne"}
