"""Checks of the plain numbers that describe a scene. Each returns the value in its clean form."""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import UNLIMITED

Array = NDArray[np.float64]

_LARGEST = float(np.finfo(np.float32).max)


def as_array(value: Any) -> np.ndarray:
    """Return the value as an array, whose dtype is `object` if NumPy cannot convert it."""
    try:
        return np.asarray(value)
    except (TypeError, ValueError):
        return np.array(None)


def numbers(what: str, value: Any, *shapes: tuple[int, ...]) -> Array:
    """Return a finite array of one of the shapes, as a copy that the caller cannot change."""
    expected = " or ".join("a number" if shape == () else f"shape {shape}" for shape in shapes)
    array = as_array(value)
    if array.dtype.kind not in "iufO" or (array.dtype == object and type(value) is not int):
        raise TypeError(f"{what} is {value!r}; expected {expected}, as plain numbers")
    if array.shape not in shapes:
        raise ValueError(f"{what} is {value!r}; expected {expected}")
    array = array.astype(np.float64)
    if not (np.abs(array) <= _LARGEST).all():
        raise ValueError(
            f"{what} is {value!r}; give finite numbers ({UNLIMITED} stands for no limit)"
        )
    return array


def positive(what: str, value: Any) -> float:
    number = float(numbers(what, value, ()))
    if number <= 0:
        raise ValueError(f"{what} is {value!r}; give more than zero")
    return number


def not_negative(what: str, value: Any) -> float:
    number = float(numbers(what, value, ()))
    if number < 0:
        raise ValueError(f"{what} is {value!r}; give zero or more")
    return number


def whole_number(what: str, value: Any, least: int, most: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} is {value!r}; give a whole number") from None
    if not least <= number <= most:
        raise ValueError(f"{what} is {number}; give {least} to {most:,}")
    return number


def unit(what: str, value: Any, size: int) -> Array:
    """An axis or a quaternion, scaled to length one."""
    array = numbers(what, value, (size,))
    length = math.hypot(*array)
    if length < 1e-12:
        example = "(0, 0, 1)" if size == 3 else "(1, 0, 0, 0)"
        raise ValueError(f"{what} is {value!r}, which has no length; give one such as {example}")
    return array / length


def name(what: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError(f"{what} is {value!r}; give a string that is not empty")
    return value


def names(what: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        raise TypeError(f"{what} is the string {value!r}; give a list, such as [{value!r}]")
    if not isinstance(value, Iterable):
        raise TypeError(f"{what} is {value!r}; give a list of names")
    return tuple(name(f"a name in {what}", item) for item in value)


def grid(what: str, value: Any, most: int) -> Array:
    """A finite table, as a read-only copy. Errors do not quote it, since it may be huge."""
    array = as_array(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{what} is not a table of numbers; give rows of equal length")
    if array.ndim != 2 or min(array.shape) < 2:
        raise ValueError(f"{what} has shape {array.shape}; expected (nx, ny), at least (2, 2)")
    if array.size > most:
        raise ValueError(
            f"{what} has shape {array.shape}, past the limit of {most:,} samples; "
            "use a coarser grid"
        )
    array = array.astype(np.float64)
    if (bad := ~(np.abs(array) <= _LARGEST)).any():
        i, j = np.unravel_index(bad.argmax(), bad.shape)
        raise ValueError(f"{what}[{i}, {j}] is {array[i, j]}; give finite numbers")
    array.flags.writeable = False
    return array


def one_of(what: str, value: Any, words: tuple[str, ...]) -> Any:
    if not isinstance(value, str) or value not in words:
        raise ValueError(f"{what} is {value!r}; use one of {', '.join(map(repr, words))}")
    return value


def inertia_matrix(what: str, value: Any) -> Array:
    """Return a physically valid inertia matrix from one moment, three moments or a matrix."""
    array = numbers(what, value, (), (3,), (3, 3))
    matrix = array if array.ndim == 2 else np.eye(3) * array
    if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
        raise ValueError(f"{what} is {matrix.tolist()}; give a symmetric matrix")
    least, middle, most = np.linalg.eigvalsh(matrix)
    if least <= 0 or least + middle < most * (1 - 1e-6):
        raise ValueError(
            f"{what} has principal moments ({least:g}, {middle:g}, {most:g}), which no body can "
            "have; each must be positive, and no more than the sum of the other two"
        )
    return matrix


def new_name(kind: str, new: str, taken: Mapping[str, Any], most: int) -> str:
    """Check a name, and return how errors refer to its owner."""
    name(f"a {kind}'s name", new)
    if new in taken:
        raise ValueError(f"there is already a {kind} named {new!r}; give each its own name")
    if len(taken) >= most:
        raise ValueError(
            f"{kind} {new!r} is past the limit of {most:,} in a scene; split the scene"
        )
    return f"{kind} {new!r}"


def cap(what: str, value: Any) -> float:
    """Check a limit, and return `UNLIMITED` for `None`."""
    return UNLIMITED if value is None else not_negative(what, value)
