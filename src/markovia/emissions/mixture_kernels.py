"""Kernels for mixtures, which call their components' kernels."""

from markovia.emissions.base import unpack
from markovia.engine.compiler import Kernel, call, inline
from markovia.engine.elementary import exp, log
from markovia.engine.job import COLLECT, SCORE
from markovia.engine.lanes import Vector, lane_sum, maximum, splat
from markovia.engine.layout import fill, reciprocal
from markovia.engine.memory import Floats, Rows


# Parameters: the number of components M, log-weights [state][component], then the components' own table.
@inline
def _score_components(table: Floats, x: Rows, steps: int, missing: int, out: Rows) -> tuple[int, Floats]:
    n_states, _, parameters = unpack(table)
    size = int(parameters[0])
    inner = parameters + (1 + n_states * size)
    call(int(inner[SCORE]), (inner, x, steps, missing, out, out + steps * n_states * size))
    return size, inner


@inline
def _weigh(scores: Rows, log_weights: Floats, size: int) -> tuple[Vector, Vector]:
    """Turn one state's scores into weighted densities over the largest. Returns their sum, and its log."""
    top = splat(-1e300)
    for m in range(size):
        top = maximum(scores[m] + log_weights[m], top)
    mass = splat(0.0)
    for m in range(size):
        scores[m] = density = exp(scores[m] + log_weights[m] - top)
        mass += density
    return mass, top


def _score(table: Floats, x: Rows, steps: int, missing: int, out: Rows, scratch: Rows) -> None:
    n_states, _, parameters = unpack(table)
    size, _ = _score_components(table, x, steps, missing, scratch)
    for t in range(steps):
        for state in range(n_states):
            scores = scratch + (t * n_states + state) * size
            out[t * n_states + state], scores[0] = _weigh(scores, parameters + (1 + state * size), size)
    for cell in range(steps * n_states):  # apart, so that more of these long chains overlap
        out[cell] = log(out[cell]) + scratch[cell * size]


def _collect(
    table: Floats, x: Rows, steps: int, missing: int, weights: Rows, sums: Floats, scratch: Rows
) -> None:
    n_states, _, parameters = unpack(table)
    size, inner = _score_components(table, x, steps, missing, scratch)
    totals = scratch + steps * n_states * size
    for state in range(n_states):
        fill(totals, size, 0.0)
        for t in range(steps):
            shares = scratch + (t * n_states + state) * size
            factor = weights[t * n_states + state] * reciprocal(
                _weigh(shares, parameters + (1 + state * size), size)[0]
            )
            for m in range(size):
                shares[m] *= factor
                totals[m] += shares[m]
        for m in range(size):
            sums[state * size + m] += lane_sum(totals[m])
    call(int(inner[COLLECT]), (inner, x, steps, missing, scratch, sums + n_states * size, totals))


KERNELS = Kernel(_score), Kernel(_collect)
