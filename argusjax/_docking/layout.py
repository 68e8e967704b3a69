"""Whether any pose can align a group, judged in NumPy from where its sockets sit.

A rigid motion keeps the pose of one socket in the frame of another. So two pairs can only be
aligned together if the relative pose of their males equals that of their females, within the
tolerances. That condition is necessary but not sufficient, so a reported misfit is always real.
"""

import math
from typing import NamedTuple

import numpy as np

from argusjax._math.quaternion import Quat
from argusjax._math.vector import Vec3


class Layout(NamedTuple):
    positions: np.ndarray  # (2, pairs, 3): males, then females, each in their body's frame
    orientations: np.ndarray
    distances: np.ndarray  # (pairs,): the position tolerance of each pair
    angles: np.ndarray
    optional: tuple[bool, ...]
    required: int

    def misfit(self) -> str | None:
        """Say why the group cannot fit, or return None if no two pairs contradict each other."""
        mandatory = [pair for pair, optional in enumerate(self.optional) if not optional]
        clashes = [
            next(filter(None, (self._clash(m, pair) for m in mandatory if m != pair)), None)
            for pair in range(len(self.optional))
        ]
        enough = clashes.count(None) >= self.required
        return next(
            filter(None, [clashes[pair] for pair in mandatory] if enough else clashes), None
        )

    def leaves_twist_open(self) -> bool:
        """Tell whether the group could dock at any angle about a line through its sockets."""
        # If two or fewer pairs are required, an optional pair cannot be counted on.
        counts = ~np.array(self.optional) | (self.required > 2)
        if self.angles[counts].min() < math.pi:
            return False
        points = self.positions[0, counts] - self.positions[0, counts].mean(axis=0)
        off_line = np.linalg.norm(np.cross(points, np.linalg.svd(points)[2][0]), axis=1)
        return bool((2 * off_line <= self.distances[counts]).all())

    def _clash(self, first: int, second: int) -> str | None:
        (male_way, male_turn), (female_way, female_turn) = (
            self._relative_pose(side, first, second) for side in range(2)
        )
        spans = math.hypot(*male_way), math.hypot(*female_way)
        both = f"pairs {min(first, second)} and {max(first, second)}"
        play = self.distances[first] + self.distances[second] + 1e-6
        if abs(spans[0] - spans[1]) > play:
            return (
                f"the males of {both} are {spans[0]:.4g} m apart, and the females {spans[1]:.4g} m"
            )
        turn = male_turn * female_turn.inverse()
        angle = 2 * math.atan2(math.hypot(*turn.v.parts()), abs(turn.w))
        if angle > self.angles[first] + self.angles[second] + 1e-6:
            return f"where one of {both} is aligned, the other is turned by {angle:.4g} rad"
        miss = math.dist(male_way, female_way)
        if miss > play + min(self.angles[first], 2) * spans[0]:
            return f"where one of {both} is aligned, the other is {miss:.4g} m off"
        return None

    def _relative_pose(self, side: int, first: int, second: int) -> tuple[tuple[float, ...], Quat]:
        """Return the pose of the second socket in the frame of the first."""
        back = Quat.of(self.orientations[side, first]).inverse()
        way = back.rotate(Vec3.of(self.positions[side, second] - self.positions[side, first]))
        return way.parts(), back * Quat.of(self.orientations[side, second])
