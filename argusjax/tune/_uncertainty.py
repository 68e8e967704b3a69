"""How far the fitted values may be from the truth, judged from the Jacobian at the best fit.

There are three causes: the noise in the logs, the starts that the runs give, and the simulation's
own error. All errors here are in the coordinates of the search.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri  # type: ignore

from argusjax._scene.checks import Array
from argusjax.tune._noise import Samples, standard_errors

# No log counts as more exact than this share of its range, or rounding would pass for evidence.
_FINEST = 1e-3
# This tiny prior makes a direction that the data leave free very uncertain, not singular.
_PRIOR = 1e-8
_FALSE_ALARMS = 0.05  # At most about this share of right starts is taken for wrong.
_NEGLIGIBLE = 1e-5  # A value that moves by this share of itself has not moved.


class Errors(NamedTuple):
    """The parts of each parameter's standard error, which add as squares."""

    noise: Array
    start: Array
    substep: Array


class Uncertainty:
    """A fit, linearised in its `count` parameters and in all the starts, given or not.

    `jacobian` is `(unknowns, residuals)`, and `fitted` marks the unknowns that the search varied.
    `refinement` is what shorter substeps add to the residuals. `scale` is the range of the
    weighted positions.
    """

    def __init__(
        self,
        count: int,
        jacobian: Array,
        fitted: np.ndarray,
        residuals: Array,
        refinement: Array,
        samples: Samples,
        scale: float,
    ) -> None:
        self._count, self._jacobian, self._fitted = count, jacobian, fitted
        self._residuals, self._refinement = residuals + refinement, refinement
        self._samples = samples
        noise = np.sqrt(np.sum(residuals**2) / max(len(residuals) - fitted.sum(), 1))
        self._doubt = max(noise, _FINEST * scale)
        self._influence = self._influence_with(np.where(fitted, 0, np.inf))

    def independent(self) -> tuple[Array, Array]:
        """Return the parameters' information and covariance, were the noise independent."""
        information = self._jacobian[self._fitted] @ self._jacobian[self._fitted].T / self._doubt**2
        own = slice(self._count)
        return information[own, own], _inverse(information)[own, own]

    def contradicts_starts(self) -> bool:
        """Return whether fitting the given starts would move a value further than noise can."""
        if self._fitted.all():
            return False
        change = self._influence_with(np.zeros(len(self._fitted))) - self._influence
        noise = standard_errors(change, self._jacobian, self._residuals, self._samples)
        chance = np.hypot(noise, change @ self._refinement) + _NEGLIGIBLE
        limit = ndtri(1 - _FALSE_ALARMS / (2 * self._count))
        return bool(np.any(np.abs(change @ self._residuals) > limit * chance))

    def errors(self, trust: Array) -> Errors:
        """Return the errors. `trust` is the weight of each given start, as if it were a sample."""
        change = self._influence_with(np.where(self._fitted, 0, trust)) - self._influence
        jacobian = self._jacobian[self._fitted]
        return Errors(
            standard_errors(self._influence, jacobian, self._residuals, self._samples),
            np.abs(change @ self._residuals),
            np.abs(self._influence @ self._refinement),
        )

    def _influence_with(self, trust: Array) -> Array:
        """Return how each residual moves each parameter. Infinite trust holds an unknown still."""
        free = np.isfinite(trust)
        jacobian = self._jacobian[free] / self._doubt
        information = jacobian @ jacobian.T + np.diag(trust[free] / self._doubt) ** 2
        return _inverse(information)[: self._count] @ jacobian / self._doubt


def _inverse(information: Array) -> Array:
    spectrum, axes = np.linalg.eigh(information)
    return axes / (np.maximum(spectrum, 0) + _PRIOR) @ axes.T
