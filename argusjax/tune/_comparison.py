"""The loss of `fit`: the simulation against the logs."""

import numpy as np

from argusjax._scene.checks import Array
from argusjax.tune._logs import Log
from argusjax.tune._noise import Samples
from argusjax.tune._rig import Motion, Rig
from argusjax.tune._search import Local
from argusjax.tune._uncertainty import Uncertainty
from argusjax.tune._unknowns import Unknowns


class Comparison:
    """The loss is the mean square of the weighted errors."""

    def __init__(self, rig: Rig, unknowns: Unknowns, logs: list[Log], weight: Array) -> None:
        self._rig, self._unknowns, self._logs = rig, unknowns, logs
        self.weight = weight / np.sqrt(sum(log.seen.sum() for log in logs))

    def local(self, points: Array) -> Local:
        return Local.of(*self._at(self._unknowns, points)[1:])

    def judged(self, point: Array) -> tuple[list[Array], Uncertainty]:
        """Return each run's errors at the best fit, and its uncertainty."""
        freed, point = self._unknowns.freed(point)
        errors, residuals, jacobian, _ = self._at(freed, point[None])
        refined = self._residuals(self._errors(self._rig.refined(freed.per_run(point[None]))))
        scale = float(np.max(freed.travel * self.weight))
        places = [np.nonzero(log.seen) for log in self._logs]
        runs = np.repeat(np.arange(len(places)), [len(rows) for rows, _ in places])
        uncertainty = Uncertainty(
            len(freed.names),
            # The search has not checked the derivatives by the given starts.
            np.nan_to_num(jacobian[0], posinf=0, neginf=0),
            self._unknowns.fitted,
            residuals[0],
            np.nan_to_num(refined[0] - residuals[0], nan=scale, posinf=scale, neginf=-scale),
            Samples(runs, *np.concatenate(places, axis=1)),
            scale,
        )
        return [error[0] for error in errors], uncertainty

    def _at(
        self, unknowns: Unknowns, points: Array
    ) -> tuple[list[Array], Array, Array, np.ndarray]:
        """Return each run's errors, the residuals, their Jacobian, and which rollouts failed."""
        motion, slopes, lost = self._rig.run(unknowns.per_run(points), by=unknowns.varied)
        errors, jacobian, failed = self._errors(motion), [], np.zeros(len(points), bool)
        for run, log in enumerate(self._logs):
            slope = log.sampled(Motion(*(part[:, :, run] for part in slopes))) * self.weight
            jacobian.append(unknowns.jacobian(points, run, slope[:, :, log.seen]))
            failed |= lost[:, run, log.ticks]
        return errors, self._residuals(errors), np.concatenate(jacobian, 2), failed

    def _errors(self, motion: Motion) -> list[Array]:
        return [
            log.sampled(Motion(*(part[:, run] for part in motion))) - log.positions
            for run, log in enumerate(self._logs)
        ]

    def _residuals(self, errors: list[Array]) -> Array:
        pairs = zip(errors, self._logs, strict=True)
        return np.concatenate([(error * self.weight)[:, log.seen] for error, log in pairs], 1)
