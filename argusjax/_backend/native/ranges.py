"""The range of an integer, by interval arithmetic. An index that is in range needs no clamp."""

import numpy as np

from argusjax._backend.native.ir import Buffer, Node

Range = tuple[int, int]

_OF_ENDS = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__, "min": min, "max": max}


class Ranges(dict[Node | Buffer, Range]):
    """The least and the greatest value of each integer node or table, in any lane."""

    def __missing__(self, item: Node | Buffer) -> Range:
        values, whole = self._extremes(item), np.iinfo(item.dtype)
        fits = values and whole.min <= min(values) and max(values) <= whole.max
        self[item] = (min(values), max(values)) if fits else (whole.min, whole.max)
        return self[item]

    def _extremes(self, item: Node | Buffer) -> list[int]:
        """Return values that span the range before any overflow, or none if it is unknown."""
        if isinstance(item, Buffer):
            return [] if item.data is None else [int(item.data.min()), int(item.data.max())]
        if item.op == "constant":
            return [int(item.value.min()), int(item.value.max())]
        if item.op == "counter":
            return [0, item.value - 1]
        if item.op == "load":
            return list(self[item.buffer])
        if item.op == "convert" and item.args[0].dtype.kind in "iu":
            return list(self[item.args[0]])
        if item.op in _OF_ENDS:
            left, right = (self[arg] for arg in item.args)
            return [_OF_ENDS[item.op](a, b) for a in left for b in right]  # type: ignore[operator]
        return []
