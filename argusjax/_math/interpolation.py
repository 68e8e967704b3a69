"""Reading between samples, by a hold, a line or a Catmull-Rom spline."""

from typing import Any

# A time within this share of the unit of the ages counts as that of a sample.
_ROUNDING = 1e-3


def sample_weights(ages: Any, age: float, order: int) -> Any:
    """Return the weight of each sample in the value that is `age` old.

    `ages` ascend along the last axis, and are NumPy or JAX floats. The orders 0, 1 and 2 hold the
    older sample, draw a line, and draw a cubic. The first and the last sample hold beyond them.
    """
    xp = ages.__array_namespace__()
    place = xp.arange(ages.shape[-1])
    newer = xp.sum(ages < age - _ROUNDING, axis=-1, keepdims=True) - 1

    def unit(offset: int) -> Any:
        return (place == xp.clip(newer + offset, 0, len(place) - 1)).astype(ages.dtype)

    def span(first: int, last: int) -> Any:
        difference = xp.sum((unit(last) - unit(first)) * ages, axis=-1, keepdims=True)
        return xp.where(difference > 0, difference, 1)

    if order == 0:
        return unit(1)
    share = xp.clip((age - xp.sum(unit(0) * ages, axis=-1, keepdims=True)) / span(0, 1), 0, 1)
    if order == 1:
        return unit(0) + (unit(1) - unit(0)) * share
    inside = (newer >= 0) & (newer < len(place) - 1)
    # The spline is level at the first and at the last sample.
    leaving = xp.where(inside & (newer > 0), (unit(1) - unit(-1)) / span(-1, 1), 0)
    arriving = xp.where(inside & (newer < len(place) - 2), (unit(2) - unit(0)) / span(0, 2), 0)
    bend = span(0, 1) * share * (1 - share) * (leaving * (1 - share) - arriving * share)
    return unit(0) + (unit(1) - unit(0)) * share**2 * (3 - 2 * share) + bend
