"""How far each measure strays on normal rows, out to a rate that training is too short to show."""

import math

import numpy as np
from scipy.special import stdtrit

from markovia.apps.anomalies.evidence import N_JOINT, short_levels
from markovia.data.parameters import Array

_NEVER = 1e300
_LEAST = 1e-3
_ODD_ROWS = 3  # in training, which no limit heeds
# These two were chosen on simulated series.
_LEAST_JOINT = (1.0, 1.25, 0.5)  # the states fit training better than they will fit any later rows
_WANDERING = 6


def limits_of(measures: Array, rate: float) -> tuple[Array, Array]:
    """Each measure's centre, and the distance from it that it passes with its share of the rate."""
    found = [
        _limit(values[~np.isnan(values)], rate / measures.shape[1], two_sided=at >= N_JOINT)
        for at, values in enumerate(measures.T)
    ]
    centres, limits = np.array(found).T
    limits[:N_JOINT] = np.maximum(limits[:N_JOINT], _LEAST_JOINT)
    # A series that wanders slowly has shown only part of its range, and its states fit that part too well.
    levels = [values[~np.isnan(values)] for values in measures[:, short_levels(measures.shape[1])].T]
    limits[:N_JOINT] *= 1 + _WANDERING / min(_independent(values - values.mean())[0] for values in levels)
    return centres, limits


def strays(measures: Array, centres: Array, limits: Array) -> Array:
    """Signed distances from the centres, with 1 at the limits."""
    found = (measures - centres) / limits
    found[:, :N_JOINT] = found[:, :N_JOINT].clip(0)
    return found


def _limit(values: Array, rate: float, two_sided: bool) -> tuple[float, float]:
    """The largest of three estimates, each of which is too low for some kind of series."""
    if len(values) < 5 * _ODD_ROWS:
        return 0.0, _NEVER
    centre = float(np.median(values))
    sizes = np.sort(np.abs(values - centre) if two_sided else (values - centre).clip(0))[::-1]
    counted = sizes[max(_ODD_ROWS, int(rate * len(sizes)))]
    bulk = np.clip(values - centre, -sizes[_ODD_ROWS], sizes[_ODD_ROWS])
    return centre, max(counted, _along_the_tail(sizes, rate), _as_gaussian(bulk, rate), _LEAST)


def _along_the_tail(sizes: Array, rate: float) -> float:
    """An exponential tail through two high ranks of the sizes, which are in falling order.

    So few ranks give a rough slope, and one that is too shallow costs more, so it is raised by its error.
    """
    near = max(_ODD_ROWS, int(len(sizes) * min(0.005, 10 * rate)))
    beyond = (sizes[near] - sizes[4 * near]) * math.log(near / len(sizes) / rate, 4)
    return sizes[near] + max(beyond, beyond * (1 + near**-0.5))


def _as_gaussian(deviations: Array, rate: float) -> float:
    """Student's interval for one more value."""
    for_the_mean, for_the_spread = _independent(deviations)
    variance = np.mean(deviations**2) * (1 + 1 / for_the_mean)
    return -float(stdtrit(for_the_spread, rate / 2)) * math.sqrt(variance)


def _independent(deviations: Array) -> tuple[float, float]:
    """How many independent values would give the mean, and the variance, as well as these do."""
    n, power = len(deviations), np.sum(deviations**2)
    if not power:
        return n, n
    correlations = np.fft.irfft(np.abs(np.fft.rfft(deviations, 2 * n)) ** 2)[1:n] / power
    lasting = correlations[: np.argmax(correlations <= 0)]
    return n / (1 + 2 * lasting.sum()), n / (1 + 2 * (lasting**2).sum())
