"""The loss of `motor_gains`, as a function of the gains."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from argusjax._scene.checks import Array
from argusjax._simulation import Simulation
from argusjax.tune._aims import SHARP, Measures, Step, Term, Trajectory
from argusjax.tune._inputs import Axes
from argusjax.tune._parameters import Parameter
from argusjax.tune._rig import Rig, Rollouts
from argusjax.tune._search import Local

_SAMPLES = 4_000_000  # `losses` holds at most this many samples of motion at once.


class Objective:
    """Gains are `(candidates, kinds × joints)`, the joints of each kind together."""

    def __init__(
        self, sim: Simulation, joints: Axes, kinds: tuple[str, ...], aim: Step | Trajectory
    ) -> None:
        self.aim, self.joints, self.kinds = aim, joints, kinds
        self._effort: Any = 0.0
        parameters = tuple(Parameter(name, kind) for kind in kinds for name in joints.names)
        self.rig = Rig(sim, parameters, aim.commands, driven=joints, measured=joints)

    def weigh_effort(self, weight: float, gains: Array, least_force: Array) -> None:
        """Weigh effort so that these gains' mean square force adds about `weight` to the loss."""
        force = self.rig.run(gains[None, None]).motion.force[0, :, 1:]
        square = np.maximum(np.mean(force**2, axis=1), least_force**2)
        self._effort = np.sqrt(weight / (square[:, None] * force.size))

    def sharpened(self) -> "Objective":
        """Return an objective that almost ignores effort. Its loss is nowhere higher."""
        assert isinstance(self.aim, Step)
        other = copy.copy(self)
        other.aim, other._effort = replace(self.aim, walls=SHARP), self._effort / 100
        return other

    def judged(self, gains: Array) -> tuple[Measures, Array]:
        """Return one candidate's measures, and its peak force in each variation and joint."""
        motion, _, failed = self.rig.run(gains[None, None])
        measures = self.aim.measures(motion.position[0, :, 1:])
        peak = np.abs(motion.force[0, :, 1:]).max(axis=1)
        return measures._replace(met=measures.met & ~failed[0, :, -1:]), peak

    def losses(self, gains: Array) -> Array:
        losses = []
        for part in np.array_split(gains, -(-len(gains) * self.aim.commands.size // _SAMPLES)):
            if len(part):
                rollouts = self.rig.run(part[:, None])
                loss = sum(np.sum(term[0] ** 2, (1, 2, 3)) for term, _ in self._terms(rollouts))
                losses.append(np.where(rollouts.failed.any((1, 2)), np.inf, loss))
        return np.concatenate(losses)

    def local(self, logarithms: Array) -> Local:
        gains = np.exp(logarithms)
        rollouts = self.rig.run(gains[:, None], by=np.arange(gains.shape[1]))
        residuals, jacobian = [], []
        for (residual, slope), signal in self._terms(rollouts):
            residuals.append(residual.reshape(len(gains), -1))
            jacobian.append((slope[:, None] * signal[..., 1:, :]).reshape(*gains.shape, -1))
        return Local.of(
            np.concatenate(residuals, axis=1),
            np.concatenate(jacobian, axis=2) * gains[..., None],
            rollouts.failed.any((1, 2)),
        )

    def _terms(self, rollouts: Rollouts) -> list[tuple[Term, Array]]:
        """Return each term of the loss, with the derivatives of its signal by the gains."""
        motion, slopes = rollouts.motion, rollouts.slopes
        force = motion.force[:, :, 1:]
        effort = (force * self._effort, self._effort + np.zeros_like(force))
        terms = self.aim.terms(motion.position[:, :, 1:])
        return [(effort, slopes.force), *((term, slopes.position) for term in terms)]
