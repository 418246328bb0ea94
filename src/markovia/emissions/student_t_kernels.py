"""Kernels for Student's t. With y = (x - centre) / (scale sqrt(dof)), a column scores c - p log(1 + y^2).

Parameters, for each state and column: [centre, 1 / (scale sqrt(dof)), c, p].
Statistics, likewise: the weighted sums of log(1 + y^2), and of 1, y and y^2, each over 1 + y^2.
"""

from markovia.emissions.base import LARGEST, unpack
from markovia.engine.compiler import Kernel, inline
from markovia.engine.lanes import Vector, is_nan, lane_sum, maximum, minimum, splat, where
from markovia.engine.memory import Floats, Rows
from markovia.engine.special import log1p


@inline
def _standardised(value: Vector, centre: float, inverse_width: float) -> Vector:
    """Finite even for a missing value, and small enough to square."""
    return minimum(maximum((value - centre) * inverse_width, -LARGEST), LARGEST)


def _score(table: Floats, x: Rows, steps: int, missing: int, out: Rows, scratch: Rows) -> None:
    n_states, n_features, parameters = unpack(table)
    for state in range(n_states):
        for d in range(n_features):
            cell = parameters + 4 * (state * n_features + d)
            centre, inverse_width, constant, power = cell[0], cell[1], cell[2], cell[3]
            for t in range(steps):
                value, k = x[t * n_features + d], t * n_states + state
                y = _standardised(value, centre, inverse_width)
                term = constant - power * log1p(y * y)
                if missing:
                    term = where(is_nan(value), 0.0, term)
                out[k] = out[k] + term if d else term


def _collect(
    table: Floats, x: Rows, steps: int, missing: int, weights: Rows, sums: Floats, scratch: Rows
) -> None:
    n_states, n_features, parameters = unpack(table)
    for state in range(n_states):
        for d in range(n_features):
            place = 4 * (state * n_features + d)
            centre, inverse_width = parameters[place], parameters[place + 1]
            logs = zeroth = first = second = splat(0.0)
            for t in range(steps):
                value, weight = x[t * n_features + d], weights[t * n_states + state]
                if missing:
                    weight = where(is_nan(value), 0.0, weight)
                y = _standardised(value, centre, inverse_width)
                square = y * y
                share = weight / (square + 1.0)
                logs += weight * log1p(square)
                zeroth, first, second = zeroth + share, first + share * y, second + share * square
            cell = sums + place
            cell[0] += lane_sum(logs)
            cell[1] += lane_sum(zeroth)
            cell[2] += lane_sum(first)
            cell[3] += lane_sum(second)


KERNELS = Kernel(_score), Kernel(_collect)
