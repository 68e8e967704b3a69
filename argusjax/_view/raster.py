"""A depth buffer in NumPy, which finds the nearest triangle at each pixel."""

import numpy as np

_INDEX_BITS = 28  # A pixel's key has the triangle in these low bits, and the depth above.
_LEVELS = 2.0**33
_BATCH = 1 << 21  # This many pixels are drawn at once.


def nearest(corners: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's triangle and depth. An empty pixel has -1 and the farthest depth.

    `corners` is `(triangles, 3, 3)`: column, row, and a depth that grows towards the viewer.
    """
    keys: np.ndarray = np.zeros(height * width, np.int64)
    far, near = (corners[..., 2].min(), corners[..., 2].max()) if len(corners) else (0, 0)
    level = (near - far + 1) / _LEVELS
    triangle, start, length, depths = _spans(corners, height, width)
    first, last = ((depths - far) / level).astype(np.int64)
    slope = (last - first) // np.maximum(length - 1, 1) << _INDEX_BITS
    first = (first + _BATCH << _INDEX_BITS) + triangle + 1
    cuts = np.flatnonzero(np.diff(np.cumsum(length) // _BATCH)) + 1
    for spans in np.split(np.arange(len(length)), cuts):
        span, along = _counted(length[spans])
        own = first[spans][span] + slope[spans][span] * along
        np.maximum.at(keys, start[spans][span] + along, own)
    keys = keys.reshape(height, width)
    depth = (keys >> _INDEX_BITS).astype(np.float32) * np.float32(level)
    return (keys & (1 << _INDEX_BITS) - 1) - 1, depth + np.float32(far - _BATCH * level)


def gradients(corners: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fit `a column + b row + c` to the corners' values. Return `a, b, c` as `(3, triangles)`."""
    (x, y), v = (corners[:, 1:, :2] - corners[:, :1, :2]).T, (values[:, 1:] - values[:, :1]).T
    area = x[0] * y[1] - x[1] * y[0]
    area = np.where(np.abs(area) < 1e-3, np.inf, area)
    a, b = (v[0] * y[1] - v[1] * y[0]) / area, (x[0] * v[1] - x[1] * v[0]) / area
    return np.array([a, b, values[:, 0] - a * corners[:, 0, 0] - b * corners[:, 0, 1]])


def _spans(corners: np.ndarray, height: int, width: int) -> tuple[np.ndarray, ...]:
    """Return the triangle, first pixel, length and end depths of each span of pixels in a row."""
    order = corners[..., 1].argsort(axis=1)[..., None]
    top, middle, bottom = np.take_along_axis(corners, order, axis=1).swapaxes(0, 1)
    first, last = (np.ceil(corner[:, 1].clip(0, height)).astype(int) for corner in (top, bottom))
    triangle, row = _counted(last - first)
    row += first[triangle]
    top, middle, bottom = top[triangle], middle[triangle], bottom[triangle]

    def crossing(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(a + (b - a) * ((row - a[:, 1]) / (b[:, 1] - a[:, 1]))[:, None])

    upper: np.ndarray = (row < middle[:, 1])[:, None]
    long = crossing(top, bottom)
    short = crossing(*np.where(upper, (top, middle), (middle, bottom)))
    left, right = np.where(long[:, :1] < short[:, :1], (long, short), (short, long))
    start, end = (np.ceil(side[:, 0].clip(0, width)).astype(int) for side in (left, right))
    some = end > start
    left, right, start, end = left[some], right[some], start[some], end[some]
    shares = (np.array([start, end - 1]) - left[:, 0]) / (right - left)[:, 0]
    depths = left[:, 2] + shares * (right - left)[:, 2]
    return triangle[some], row[some] * width + start, end - start, depths


def _counted(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Repeat each index by its count, and number the repeats of each from zero."""
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) - (np.cumsum(counts) - counts)[index]
