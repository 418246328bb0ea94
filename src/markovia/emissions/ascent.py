"""The numerical M-step for positive parameters: Newton's method in logs, in every cell at once."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array

_LONGEST_STEP = 2.0
_LAST_STEP = 1e-5  # leaves an error of about its square, and gains too little to be checked
_MOST_TRIALS = 100


def ascend(
    assess: Callable[[Array], tuple[Array, Array]],
    start: Array,
    free: NDArray[np.bool_],
    lowest: Array | float,
    highest: Array | float,
) -> Array:
    """Raise an objective in each cell, halving any step that lowers it, so that EM stays monotone.

    `assess` gives the objective and a step uphill in the logs. Parameters that move together are stacked
    along a first axis, which the objective lacks. A start outside the limits can only move towards them.
    """
    lowest, highest = np.minimum(lowest, start), np.maximum(highest, start)
    with np.errstate(all="ignore"):  # a cell without data may give NaN, and then stays where it is
        point = start
        height, step = assess(point)
        step = _shortened(step, free, height.ndim)
        for _ in range(_MOST_TRIALS):
            aim = point * np.exp(step)
            trial = np.minimum(np.maximum(aim, lowest), highest)
            if not (np.abs(trial / point - 1) > _LAST_STEP).any():
                whole = trial == aim  # a step that a limit has bent may lead downhill
                return np.where(whole if whole.ndim == height.ndim else whole.all(axis=0), trial, point)
            trial_height, onward = assess(trial)
            better = trial_height >= height
            point, height = np.where(better, trial, point), np.where(better, trial_height, height)
            step = np.where(better, _shortened(onward, free, height.ndim), step / 2)
    return point


def _shortened(step: Array, free: NDArray[np.bool_], n_axes: int) -> Array:
    step = np.where(free & np.isfinite(step), step, 0.0)
    length = np.abs(step) if step.ndim == n_axes else np.abs(step).max(axis=0)
    return step / np.maximum(length / _LONGEST_STEP, 1.0)


def newton_step(point: Array, slope: Array, curvature: Array) -> Array:
    """The step in the log of a parameter, given derivatives in the parameter itself. It is always uphill."""
    return slope / np.maximum(np.abs(point * curvature + slope), np.abs(slope) / _LONGEST_STEP)
