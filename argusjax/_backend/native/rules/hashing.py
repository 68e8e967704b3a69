"""The hash behind JAX's random numbers: Threefry-2x32 with 20 rounds (Salmon et al. 2011)."""

import numpy as np

from argusjax._backend.native import arrays
from argusjax._backend.native.arrays import Array, Index
from argusjax._backend.native.builder import Builder
from argusjax._backend.native.ir import Node
from argusjax._backend.native.lower import Equation, rule
from argusjax._backend.native.rules.views import shape_of

_ROTATIONS, _PARITY = ((13, 15, 26, 6), (17, 29, 16, 24)), 0x1BD11BDA


@rule("threefry2x32")
def _threefry(b: Builder, equation: Equation, *operands: Array) -> list[Array]:
    shape = shape_of(equation)

    def hashed(index: Index) -> tuple[Node, Node]:
        *key, x, y = (arrays.element(b, each.broadcast(shape), index) for each in operands)
        key.append(b.op("xor", b.op("xor", *key), _PARITY))
        x, y = b.op("add", x, key[0]), b.op("add", y, key[1])
        for turn in range(1, 6):
            for bits in _ROTATIONS[(turn - 1) % 2]:
                rotated = b.op("or", b.op("shift_left", y, bits), b.op("shift_right", y, 32 - bits))
                x = b.op("add", x, y)
                y = b.op("xor", x, rotated)
            x = b.op("add", x, key[turn % 3])
            y = b.op("add", y, b.op("add", key[(turn + 1) % 3], turn))
        return x, y

    # Value numbering lets the second word reuse the rounds that the first computed.
    word = np.dtype(np.uint32)
    return [arrays.generated(b, shape, word, lambda at, k=k: hashed(at)[k]) for k in (0, 1)]  # type: ignore[misc]
