"""The standard errors that the noise in logs causes, judged from a fit's residuals.

Noise is seldom independent from one sample to the next, and a fit absorbs much of its slow part, so
the residuals alone understate it. Each joint's noise is therefore taken as white noise plus
low-pass noise. Many such spectra are weighed by their restricted likelihood, which allows for what
the fit absorbed, and the error is read from the 95% interval of their mixture. A cosine transform
makes stationary noise nearly independent, so no matrix of samples by samples is needed.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct  # type: ignore
from scipy.special import ndtri, softmax, stdtr  # type: ignore

from argusjax._scene.checks import Array

_COVERED = 0.975  # This is the upper end of a 95% interval.
_BANDS_PER_OCTAVE = 4
# The low-pass noise has these orders, and these ratios of its plateau to the white noise.
_ORDERS, _PLATEAUS = (1, 3), np.geomspace(1, 1e5, 11)
_CORNERS = 20
# The noise stays correlated for at most this share of the longest run.
_LONGEST_MEMORY = 1.0
_PRIOR_OF_WHITE = 0.3
# This share of the variance is added as white noise. Otherwise the faint end of a filtered log's
# spectrum, which moves no estimate, would decide which spectrum fits.
_FAINTEST = 0.01


class Samples(NamedTuple):
    """Where each residual comes from. Those of one run and joint are in the order of time."""

    run: np.ndarray
    row: np.ndarray
    joint: np.ndarray


def standard_errors(influence: Array, jacobian: Array, residuals: Array, samples: Samples) -> Array:
    """Return the standard error of each estimate, such that 1.96 of them are its 95% interval.

    An estimate's error is its row of `influence` times the noise. That array is
    `(estimates, residuals)`, and `jacobian` is `(unknowns, residuals)`.
    """
    basis = _basis(jacobian)
    if (spare := len(residuals) - len(basis)) < 1:
        return np.full(len(influence), np.inf)
    residuals = residuals - (basis @ residuals) @ basis
    variance = np.zeros(len(influence))
    for joint in np.unique(samples.joint):
        own = samples.joint == joint
        part = _basis(jacobian[:, own])
        if len(part) < own.sum():
            variance += _variance(influence[:, own], part, residuals[own], samples.run[own])
        else:
            # This joint has too few samples to show its noise, so the others speak for it.
            variance += np.sum(influence[:, own] ** 2, axis=1) * (residuals @ residuals) / spare
    return np.sqrt(variance * _shared(influence, residuals, samples))


def _basis(jacobian: Array) -> Array:
    """Return orthonormal rows that span what the fit can absorb."""
    _, sizes, rows = np.linalg.svd(jacobian[jacobian.any(axis=1)], full_matrices=False)
    return rows[sizes > 1e-6 * sizes.max(initial=0)]


def _variance(influence: Array, basis: Array, residuals: Array, run: np.ndarray) -> Array:
    """Return the variance that one joint's noise adds to each estimate."""
    # No spectrum describes a wild sample, such as a bad first one, so each also counts by itself.
    kept = np.maximum(1 - np.sum(basis**2, axis=0), 0.1)
    by_sample = influence**2 @ (residuals / kept) ** 2

    lengths = np.unique(run, return_counts=True)[1]
    influence, basis, residuals = (
        np.concatenate(
            [dct(part, norm="ortho") for part in np.split(rows, np.cumsum(lengths)[:-1], -1)], -1
        )
        for rows in (influence, basis, residuals)
    )
    # The same goes for a peak in the spectrum, such as a vibration.
    by_frequency = influence**2 @ residuals**2
    frequency = np.concatenate([np.pi * np.arange(n) / n for n in lengths])
    modelled = _modelled(influence, basis, residuals, frequency, int(lengths.max()))
    return np.maximum(modelled, np.maximum(by_sample, by_frequency))


def _modelled(
    influence: Array, basis: Array, residuals: Array, frequency: Array, longest: int
) -> Array:
    """Return variances under the mixture of spectra. `frequency` is in radians per sample."""
    octave = np.log2(np.maximum(frequency * longest / np.pi, 0.5))
    band = np.round(octave * _BANDS_PER_OCTAVE)
    bands = [band == each for each in np.unique(band)]
    rows = np.vstack([basis, residuals])
    products = np.array([rows[:, each] @ rows[:, each].T for each in bands])
    counts = np.array([each.sum() for each in bands])
    exposure = np.array([np.sum(influence[:, each] ** 2, axis=1) for each in bands])
    spectra, prior = _spectra(np.array([frequency[each].mean() for each in bands]), longest)

    spare = len(residuals) - len(basis)
    products[:, -1, -1] += counts * _FAINTEST * np.mean(residuals**2)
    # The spectra go in pieces, since many runs make the matrices large.
    pieces = np.array_split(spectra, min(1 + len(spectra) * len(rows) ** 2 // 10**6, len(spectra)))
    squares, volumes = np.hstack([_whitened_fit(piece, products) for piece in pieces])
    levels = np.maximum(squares / spare, 1e-100)
    evidence = np.log(prior) - (np.log(spectra) @ counts + volumes + spare * np.log(levels)) / 2
    scales = np.sqrt(levels[:, None] * spectra @ exposure)
    return (_upper_end(softmax(evidence), scales, spare) / ndtri(_COVERED)) ** 2


def _whitened_fit(spectra: Array, products: Array) -> Array:
    """Return each spectrum's least sum of squares, and the log determinant of its normal matrix."""
    whitened = np.tensordot(1 / spectra, products, 1)
    normal, along = whitened[:, :-1, :-1], whitened[:, :-1, -1:]
    explained = np.sum(along * np.linalg.solve(normal, along), axis=(1, 2))
    return np.array([whitened[:, -1, -1] - explained, np.linalg.slogdet(normal)[1]])


def _spectra(frequency: Array, longest: int) -> tuple[Array, Array]:
    """Return `(spectra, frequencies)` of power, the white one first, and their prior weights."""
    corners = np.geomspace(min(1 / (_LONGEST_MEMORY * longest), 2), 2, _CORNERS)
    ratio = (2 * np.sin(frequency / 2) / corners[:, None]) ** 2
    shapes = np.concatenate([1 / (1 + ratio**order) for order in _ORDERS])
    red = np.concatenate([1 + plateau * shapes for plateau in _PLATEAUS])
    prior = np.r_[_PRIOR_OF_WHITE, np.full(len(red), (1 - _PRIOR_OF_WHITE) / len(red))]
    return np.vstack([np.ones_like(frequency), red]), prior


def _upper_end(weights: Array, scales: Array, freedom: int) -> Array:
    """Bisect for the 97.5% point of a mixture of Student distributions, for each estimate."""
    likely = weights > 1e-5
    weights, scales = weights[likely], np.maximum(scales[likely], 1e-100)
    # Even with one degree of freedom, that point is less than 13 scales out.
    low, high = scales.min(axis=0), 13 * scales.max(axis=0)
    for _ in range(16):
        middle = np.sqrt(low * high)
        short = weights @ stdtr(freedom, middle / scales) < _COVERED
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high


def _shared(influence: Array, residuals: Array, samples: Samples) -> Array:
    """Return the factor by which noise that the joints have in common raises each variance."""
    instant = np.unique(samples.run * (1 + samples.row.max()) + samples.row, return_inverse=True)[1]
    tables = np.zeros((1 + len(influence), 1 + instant.max(), 1 + samples.joint.max()))
    tables[:, instant, samples.joint] = np.vstack([residuals, influence])
    products = tables.swapaxes(1, 2) @ tables
    terms = products[0] * products[1:]
    apart = np.trace(terms, axis1=1, axis2=2)
    return np.maximum(terms.sum(axis=(1, 2)) / np.where(apart > 0, apart, 1), 1)
