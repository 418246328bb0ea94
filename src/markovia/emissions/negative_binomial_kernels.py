"""Kernels for the negative binomial. Small counts are looked up, and large ones use Stirling's series.

A count x meets the size r in three sums over j < x: of log(1 + j / r), 1 / (r + j) and 1 / (r + j)^2.
Each series lacks a constant, which is found by matching its sum at the end of the table. That keeps every
digit as r grows, where differences of log-gammas would lose them.

Parameters: the table's length K, LOG_FACTORIALS, then for each state and column a row of [r, 1 / r,
the coefficient of x, the three constants], K log-probabilities and, when collecting, K pairs of the other
two sums. Each table ends with zeros at K, for the counts that are missing or large.
Statistics, for each state and column: the weight, and the weighted sums of x and of those two sums.
"""

import numpy as np

from markovia.data.parameters import Array
from markovia.emissions.base import Program, logs, unpack
from markovia.emissions.poisson import LOG_FACTORIALS, log_factorial
from markovia.engine.compiler import Kernel, inline
from markovia.engine.lanes import Vector, any_lane, is_nan, lane_sum, maximum, minimum, splat, where
from markovia.engine.memory import Floats, Rows, gather
from markovia.engine.special import log1p

_SHORTEST, _LONGEST = 24, 512  # tables; the series have converged by the first
_HEAD = 6
_ROWS = 2 + len(LOG_FACTORIALS)


@inline
def _log_series(x: Vector, size: Vector, growth: Vector) -> Vector:
    """The first sum, given `growth` = log(1 + x / r). This and the next also take NumPy's arrays."""
    u = 1.0 / (x + size)
    z = u * u
    return (x + size - 0.5) * growth - x + (((1 / 1260 - z * (1 / 1680)) * z - 1 / 360) * z + 1 / 12) * u


@inline
def _reciprocal_series(x: Vector, size: Vector, growth: Vector) -> tuple[Vector, Vector]:
    u = 1.0 / (x + size)
    z = u * u
    first = growth - 0.5 * u - (((1 / 252 - z * (1 / 240)) * z - 1 / 120) * z + 1 / 12) * z
    return first, (((-1 / 42 * z + 1 / 30) * z - 1 / 6) * u - 0.5) * z - u


def _score(table: Floats, x: Rows, steps: int, missing: int, out: Rows, scratch: Rows) -> None:
    n_states, n_features, parameters = unpack(table)
    length, pitch = parameters[0], int(parameters[1])
    for d in range(n_features):
        for t in range(steps):
            if any_lane(x[t * n_features + d] >= length):
                scratch[t] = log_factorial(parameters + 2, x[t * n_features + d])
        for state in range(n_states):
            row = parameters + (_ROWS + (state * n_features + d) * pitch)
            size, inverse, of_count, constant = row[0], row[1], row[2], row[3]
            for t in range(steps):
                count, k = x[t * n_features + d], t * n_states + state
                term = gather(row + _HEAD, minimum(count, length)) if any_lane(count < length) else splat(0.0)
                if any_lane(count >= length):
                    series = _log_series(count, size, log1p(count * inverse))
                    term = where(count >= length, series + count * of_count + constant - scratch[t], term)
                out[k] = out[k] + term if d else term


def _collect(
    table: Floats, x: Rows, steps: int, missing: int, weights: Rows, sums: Floats, scratch: Rows
) -> None:
    n_states, n_features, parameters = unpack(table)
    length, pitch = parameters[0], int(parameters[1])
    for state in range(n_states):
        for d in range(n_features):
            row = parameters + (_ROWS + (state * n_features + d) * pitch)
            pairs = row + (_HEAD + int(length) + 1)
            mass = total = first = second = splat(0.0)
            for t in range(steps):
                count, weight = x[t * n_features + d], weights[t * n_states + state]
                mass += where(is_nan(count), 0.0, weight) if missing else weight
                total += weight * maximum(count, 0.0)
                if any_lane(count < length):
                    places = minimum(count, length) * 2.0
                    first += weight * gather(pairs, places)
                    second += weight * gather(pairs + 1, places)
                if any_lane(count >= length):
                    plain, squared = _reciprocal_series(count, row[0], log1p(count * row[1]))
                    first += weight * where(count >= length, plain + row[4], 0.0)
                    second += weight * where(count >= length, squared + row[5], 0.0)
            cell = sums + 4 * (state * n_features + d)
            cell[0] += lane_sum(mass)
            cell[1] += lane_sum(total)
            cell[2] += lane_sum(first)
            cell[3] += lane_sum(second)


_KERNELS = Kernel(_score), Kernel(_collect)


def program(means: Array, sizes: Array, collecting: bool) -> Program:
    n_cells, means, sizes = means.size, means.ravel(), sizes.ravel()
    reach = float((means + 6 * np.sqrt(means + means * means / sizes)).max())
    length = (
        max(int(reach), _SHORTEST) if reach < _LONGEST else _LONGEST if means.min() < _LONGEST else _SHORTEST
    )
    counts, shrinkage = np.arange(float(length)), np.log1p(means / sizes)
    of_count, at_zero, growth = logs(means) - shrinkage, -sizes * shrinkage, np.log1p(length / sizes)

    rows = np.zeros((n_cells, _HEAD + (length + 1) * (3 if collecting else 1)))
    rows[:, 0], rows[:, 1], rows[:, 2] = sizes, 1 / sizes, of_count
    rising = np.log1p(counts / sizes[:, None]).cumsum(axis=1)
    rows[:, 3] = at_zero + rising[:, -1] - _log_series(length, sizes, growth)
    scores = rows[:, _HEAD : _HEAD + length]
    scores[:, 1:] = rising[:, :-1] + counts[1:] * of_count[:, None] - LOG_FACTORIALS[1:length]
    scores += at_zero[:, None]
    if collecting:
        reciprocals, first = 1 / (counts + sizes[:, None]), _HEAD + length + 3
        reciprocals.cumsum(axis=1, out=rows[:, first::2])
        (reciprocals * reciprocals).cumsum(axis=1, out=rows[:, first + 1 :: 2])
        plain, squared = _reciprocal_series(length, sizes, growth)
        rows[:, 4], rows[:, 5] = rows[:, -2] - plain, rows[:, -1] - squared
        rows[:, -2:] = 0.0
    parameters = [np.array([length, rows.shape[1]]), LOG_FACTORIALS, rows]
    return Program(*_KERNELS, parameters, 4 * n_cells, cycles=12 * n_cells, scratch_per_step=1)
