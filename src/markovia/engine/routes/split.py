"""Forward-backward with a mantissa and a power of two for each state. Exact whatever underflows.

Both parts are floats, and a probability of zero has the power -inf. Time follows the number of edges.

A step of the tape is [log scale][mantissas][largest power][powers][predicted mantissas][predicted powers].
Edges that reach past the mantissas (see `edges`) thus meet finite numbers, which their zero weights cancel.
"""

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import Kernel, inline
from markovia.engine.elementary import INF, LN2, log, split_exp_in_place
from markovia.engine.lanes import (
    LANES,
    Vector,
    any_lane,
    exponent,
    mantissa,
    maximum,
    power_of_two,
    splat,
    where,
)
from markovia.engine.layout import (
    LAST,
    LOG_BASE,
    LOG_TABLE,
    LOG_TOTAL,
    PROBABILITIES,
    Block,
    Chain,
    kept,
    lower_scores,
    reciprocal,
    scale,
    state_max,
    state_sum,
    total,
)
from markovia.engine.memory import Rows, as_rows
from markovia.engine.routes.edges import Edges, list_edges, neighbour, offset_of, weight
from markovia.engine.routes.route import Packed, Route

# Mantissas are brought back to [1, 2) only this often. A step multiplies one by between 1/4 and 2N, so they
# stay far from the limits of a float, and a term whose power is 1,023 short of another's is still negligible.
_DRIFT_STEPS = 16


@inline
def _term(chain: Chain, mantissas: Rows, edge: int) -> tuple[Vector, Vector]:
    links, offset = chain.incoming, offset_of(chain, chain.incoming, edge)
    power = neighbour(mantissas + (chain.rows + 1), offset) + weight(chain, links, 2 * edge + 1)
    return neighbour(mantissas, offset) * weight(chain, links, 2 * edge), power


@inline
def _predict(chain: Chain, mantissas: Rows, row: int) -> tuple[Vector, Vector]:
    """One row of alpha @ A. Terms are added relative to the largest."""
    first, stop = chain.incoming.places[row], chain.incoming.places[row + 1]
    if stop - first == 1:
        return _term(chain, mantissas, first)
    if stop - first == 2:  # staying or moving on, which is common enough to spare it the loops
        (m, k), (other_m, other_k) = _term(chain, mantissas, first), _term(chain, mantissas, first + 1)
        top = maximum(k, other_k)
        return m * power_of_two(k - top) + other_m * power_of_two(other_k - top), top
    mass, top = splat(0.0), splat(-INF)
    for edge in range(first, stop):
        top = maximum(_term(chain, mantissas, edge)[1], top)
    for edge in range(first, stop):
        m, k = _term(chain, mantissas, edge)
        mass += m * power_of_two(k - top)
    return mass, top


@inline
def _relative(chain: Chain, mantissas: Rows, row: int) -> Vector:
    """One row of alpha as plain floats, over two to the largest power."""
    return mantissas[row] * power_of_two(mantissas[chain.rows + 1 + row] - mantissas[chain.rows])


@inline
def _mass(chain: Chain, mantissas: Rows) -> Vector:
    mass = splat(0.0)
    for r in range(chain.rows):
        mass += _relative(chain, mantissas, r)
    return state_sum(chain, mass)


def _forward(chain: Chain, block: Block) -> int:
    rows = chain.rows
    lower_scores(chain, block)
    split_exp_in_place(block.scores, block.scratch, block.steps * rows)
    log_scale = splat(0.0)
    for t in range(block.steps):
        scores, step = block.scores + t * rows, block.tape + t * chain.stride
        mantissas, powers, predicted = step + 1, step + (2 + rows), step + (2 + 2 * rows)
        before, opening = mantissas + -chain.stride, block.time + t == 0
        # Taking out the previous step's largest power keeps powers small, and so keeps them whole.
        shift = splat(0.0) if opening else before[rows]
        largest = splat(-1e300)
        renormalising = t % _DRIFT_STEPS == 0
        for r in range(rows):
            m, k = (splat(1.0), splat(0.0)) if opening else _predict(chain, before, r)
            if renormalising:
                m, k = mantissa(m), k + exponent(m)
            predicted[r], predicted[rows + r] = m, k
            mantissas[r] = m * scores[r]
            powers[r] = power = (k - shift) + block.scratch[t * rows + r]
            largest = maximum(power, largest)
        mantissas[rows] = state_max(chain, largest)
        log_scale += step[0] + shift * LN2
        step[0] = log_scale
    return 1


def _backward(chain: Chain, block: Block) -> None:
    """The carry is the next step's posterior over its predicted mantissa, and its predicted power.

    A move's posterior is the next state's, times the move's share of that state's prediction. Shares lie in
    [0, 1], so plain floats hold the posteriors.
    """
    rows, links, counts = chain.rows, chain.outgoing, as_rows(block.counts)
    ratios, next_powers = block.carry + 1, block.carry + (2 + rows)
    for t in range(block.steps - 1, -1, -1):
        mantissas, out = block.tape + (t * chain.stride + 1), block.out + t * rows
        powers, predicted = mantissas + (1 + rows), mantissas + (1 + 2 * rows)
        keep = kept(block, t)
        for r in range(rows):
            m, k, posterior = mantissas[r], powers[r], splat(0.0)
            for edge in range(links.places[r], links.places[r + 1]):
                offset = offset_of(chain, links, edge)
                share = power_of_two(k + weight(chain, links, 2 * edge + 1) - neighbour(next_powers, offset))
                move = m * weight(chain, links, 2 * edge) * share * neighbour(ratios, offset)
                posterior += move
                if block.counting:
                    counts[edge] += move * keep
            out[r] = posterior
        closing = block.limits[LAST] == block.time + t
        if any_lane(closing):
            inverse = where(closing, reciprocal(_mass(chain, mantissas)), 0.0)
            for r in range(rows):
                out[r] += _relative(chain, mantissas, r) * inverse
        for r in range(rows):
            ratios[r], next_powers[r] = out[r] * (1.0 / maximum(predicted[r], 1e-100)), predicted[rows + r]
    scale(ratios, rows, reciprocal(total(chain, block.out)))  # keeps rounding from drifting


def _report(chain: Chain, block: Block, form: int) -> None:
    rows = chain.rows
    for t in range(block.steps):
        step = block.tape + t * chain.stride
        mantissas, largest, out = step + 1, step[1 + rows], block.out + t * rows
        mass = _mass(chain, mantissas)
        log_scale = step[0] + largest * LN2 + block.limits[LOG_BASE]
        if form == LOG_TOTAL:
            block.out[t] = log(mass) + log_scale
        elif form == PROBABILITIES:
            inverse = reciprocal(mass)
            for r in range(rows):
                out[r] = _relative(chain, mantissas, r) * inverse
        else:
            factor, shift = (splat(1.0), log_scale) if form == LOG_TABLE else (reciprocal(mass), splat(0.0))
            for r in range(rows):
                out[r] = log(mantissas[r] * factor) + (step[2 + rows + r] - largest) * LN2 + shift


def _split_weights(edges: Edges) -> NDArray[np.float64]:
    mantissas, powers = np.frexp(edges.weights)
    return np.stack([mantissas, np.where(mantissas > 0, powers, -INF)], axis=1).ravel()


def _pack_incoming(matrix: NDArray[np.float64], across: bool) -> Packed:
    edges = list_edges(matrix.T, across)
    return Packed(edges.places, _split_weights(edges))


def _pack_outgoing(matrix: NDArray[np.float64], across: bool) -> Packed:
    edges = list_edges(matrix, across)

    def unpack(sums: NDArray[np.float64]) -> NDArray[np.float64]:
        by_lane = sums.reshape(-1, LANES)
        counts = np.zeros(matrix.shape)
        counts[matrix > 0] = by_lane[edges.cells] if across else by_lane.sum(axis=1)
        return counts

    return Packed(edges.places, _split_weights(edges), len(edges.weights) * LANES, unpack)


SPLIT = Route(
    Kernel(_forward), Kernel(_backward), Kernel(_report), _pack_incoming, _pack_outgoing, depth=4, edge_cost=8
)
