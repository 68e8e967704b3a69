"""Which parameters the logs do not pin down, and why."""

import numpy as np

from argusjax._scene.checks import Array
from argusjax.tune._uncertainty import Errors
from argusjax.tune._unknowns import Unknowns

# A parameter is unidentified if its standard error passes either share: of its value, of its range.
_OF_VALUE, _OF_RANGE = 0.5, 0.25
# These are the reasons for each of the `Errors`, in their order.
_CAUSES = (
    "the residuals are too few, or wander too slowly, to average out; log more or longer runs",
    "it depends too much on the given starts; let the runs begin at rest",
    "it depends too much on the length of a substep; give the scene more substeps",
)


def identify(
    unknowns: Unknowns, point: Array, information: Array, covariance: Array, errors: Errors
) -> tuple[Array, dict[str, str]]:
    """Return standard errors, infinite for unidentified parameters, and a reason for each of those.

    `information` and `covariance` are those that independent noise would give.
    """
    rates, spread = unknowns.rates(point), np.sqrt(np.diag(covariance))
    allowed = np.minimum(_OF_VALUE, _OF_RANGE * (unknowns.high - unknowns.low) / rates)
    # These would be vague even if all the others were known.
    alone = np.diag(information) * allowed**2 < 1
    vague, total = spread > allowed, np.linalg.norm(errors, axis=0)
    # A bound that holds a value back leaves a misfit, and the cure for that is a wider bound.
    unidentified = vague | np.isinf(total) | ((total > allowed) & ~unknowns.at_bounds(point))

    reasons = {}
    for k in np.flatnonzero(unidentified):
        tied = np.abs(covariance[k]) > 0.5 * spread[k] * spread
        partners = [
            repr(unknowns.names[j]) for j in np.flatnonzero(tied & vague & ~alone) if j != k
        ]
        if not vague[k]:
            reason = _CAUSES[np.argmax(errors, axis=0)[k]]
        elif alone[k]:
            reason = "it has too little effect on the logged positions"
        elif partners:
            reason = f"the logs cannot tell it from {' and '.join(partners)}"
        else:
            reason = "the other unknowns can make up for it"
        reasons[unknowns.names[k]] = reason
    return np.where(unidentified, np.inf, total * rates), reasons
