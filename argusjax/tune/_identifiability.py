"""The identifiability of the parameters, judged from the Jacobian at the best fit."""

import numpy as np

from argusjax._scene.checks import Array
from argusjax.tune._unknowns import Unknowns

# No log counts as more exact than this share of its range, or rounding would pass for evidence.
_FINEST = 1e-3
# A parameter is unidentified if its standard error passes either share: of its value, of its range.
_OF_VALUE, _OF_RANGE = 0.5, 0.25


def identify(
    unknowns: Unknowns, point: Array, residuals: Array, jacobian: Array, scale: float
) -> tuple[Array, dict[str, str]]:
    """Return standard errors, infinite for unidentified parameters, and a reason for each of those.

    `jacobian` is `(unknowns, residuals)`, and `scale` the range of the weighted positions.
    """
    count, rates = len(unknowns.names), unknowns.rates(point)
    noise = np.sqrt(np.sum(residuals**2) / max(len(residuals) - len(point), 1))
    doubt = max(noise, _FINEST * scale)
    # The tiny prior makes a direction that the data leave free very uncertain, not singular.
    information = jacobian @ jacobian.T / doubt**2
    spectrum, axes = np.linalg.eigh(information)
    covariance = (axes / (np.maximum(spectrum, 0) + 1e-8) @ axes.T)[:count, :count]
    spread = np.sqrt(np.diag(covariance))
    allowed = np.minimum(_OF_VALUE, _OF_RANGE * (unknowns.high - unknowns.low) / rates)
    # These would be vague even if all the others were known.
    alone = np.diag(information)[:count] * allowed**2 < 1
    vague = spread > allowed

    reasons = {}
    for k in np.flatnonzero(vague):
        tied = np.abs(covariance[k]) > 0.5 * spread[k] * spread
        partners = [
            repr(unknowns.names[j]) for j in np.flatnonzero(tied & vague & ~alone) if j != k
        ]
        if alone[k]:
            reason = "it has too little effect on the logged positions"
        elif partners:
            reason = f"the logs cannot tell it from {' and '.join(partners)}"
        else:
            reason = "the other unknowns can make up for it"
        reasons[unknowns.names[k]] = reason
    return np.where(vague, np.inf, spread * rates * noise / doubt), reasons
