"""Forward-backward in plain floats, rescaled by a power of two at each step. The route for dense chains.

Scaling loses a state whose probability underflows. That is harmless while every predicted probability is at
least 2^-450: a step then loses under 2^-570 of its mass, which is under 2^-120 of any state at the next. The
forward pass checks this, and gives up where it fails; `split` then takes over.

A step of the tape is [log scale][alpha][factor][sum of alpha], where alpha = (previous alpha @ A) * factor.
"""

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import Kernel
from markovia.engine.elementary import LN2, exp_in_place, log
from markovia.engine.graph import Graph
from markovia.engine.lanes import LANES, exponent, lane_max, lane_min, minimum, power_of_two, splat, where
from markovia.engine.layout import (
    LAST,
    LOG_BASE,
    LOG_TOTAL,
    PROBABILITIES,
    Block,
    Chain,
    fill,
    kept,
    lower_scores,
    reciprocal,
    scale,
    state_sum,
    total,
)
from markovia.engine.routes.dense import add_outer_across, add_outer_in_lanes, multiply, panels
from markovia.engine.routes.route import Packed, Route

SMALLEST_PREDICTED = 2.0**-450
NEGLIGIBLE_LOG = -400.0  # under the same condition, a filtered probability below e^this has no effect


def _forward(chain: Chain, block: Block) -> int:
    rows = chain.rows
    lower_scores(chain, block)
    exp_in_place(block.scores, block.steps * rows)
    log_scale, smallest = splat(0.0), splat(1.0)
    for t in range(block.steps):
        scores, step = block.scores + t * rows, block.tape + t * chain.stride
        alpha, factor = step + 1, step + (1 + rows)
        if block.time + t == 0:
            fill(alpha, rows, 1.0)
            power = splat(0.0)
        else:
            multiply(chain, alpha + -chain.stride, chain.incoming.weights, alpha, False)
            power = exponent(step[-1])
        rescale = power_of_two(0.0 - power)
        mass, lowest = splat(0.0), alpha[0]
        for r in range(rows):
            predicted = alpha[r]
            factor[r] = weight = scores[r] * rescale
            alpha[r] = joint = predicted * weight
            mass += joint
            lowest = minimum(predicted, lowest)
        smallest = minimum(lowest * rescale, smallest)
        log_scale += step[0] + power * LN2
        step[0] = log_scale
        factor[rows] = state_sum(chain, mass)
    return 1 if lane_min(smallest) >= SMALLEST_PREDICTED else 0


def _backward(chain: Chain, block: Block) -> None:
    """The carry is the next step's posterior over its prediction, so that beta is A @ carry."""
    rows, steps, carry = chain.rows, block.steps, block.carry
    even = rows + rows % 2
    ratios, alphas = block.scratch, block.scratch + even * steps  # both [row][step], for counting moves
    for t in range(steps - 1, -1, -1):
        alpha, out = block.tape + (t * chain.stride + 1), block.out + t * rows
        factor = alpha + rows
        if block.counting:
            keep = kept(block, t)
            for r in range(rows):
                ratios[r * steps + t] = carry[r] * keep
                alphas[r * steps + t] = alpha[r]
        if lane_max(block.limits[LAST]) == block.time + t:
            fill(out, rows, 0.0)  # as the carry is still zero
        else:
            multiply(chain, carry, chain.outgoing.weights, out, False)
        closing = where(block.limits[LAST] == block.time + t, 1.0 / factor[rows], 0.0)
        for r in range(rows):
            beta = out[r] + closing
            out[r] = alpha[r] * beta
            carry[r] = factor[r] * beta
    scale(carry, rows, reciprocal(total(chain, block.out)))  # keeps rounding from drifting
    if block.counting and chain.across:
        add_outer_across(chain, block.tape + 1, ratios, steps, block.counts)
    elif block.counting:
        fill(ratios + rows * steps, (even - rows) * steps, 0.0)
        fill(alphas + rows * steps, (even - rows) * steps, 0.0)
        add_outer_in_lanes(even, alphas, ratios, steps, block.counts)


def _report(chain: Chain, block: Block, form: int) -> None:
    """Has no LOG_TABLE, which must also be right about states that underflow."""
    rows = chain.rows
    for t in range(block.steps):
        step = block.tape + t * chain.stride
        mass = step[1 + 2 * rows]
        if form == LOG_TOTAL:
            block.out[t] = log(mass) + step[0] + block.limits[LOG_BASE]
            continue
        inverse = reciprocal(mass)
        for r in range(rows):
            probability = step[1 + r] * inverse
            block.out[t * rows + r] = probability if form == PROBABILITIES else log(probability)


_NO_PLACES = np.zeros(0, np.int64)


def _pack_incoming(graph: Graph, across: bool) -> Packed:
    # The states that fill up the last row score -inf. Ones keep their predictions from failing the check.
    return Packed(_NO_PLACES, panels(graph.matrix(), across, 1.0))


def _pack_outgoing(graph: Graph, across: bool) -> Packed:
    n, matrix = graph.n_nodes, graph.matrix()
    shape = (-(-n // LANES), n, LANES) if across else (1, n + n % 2, n + n % 2)

    def unpack(sums: NDArray[np.float64]) -> NDArray[np.float64]:
        return graph.like_weights(
            sums.reshape(shape).transpose(1, 0, 2).reshape(shape[1], -1)[:n, :n] * matrix
        )

    return Packed(_NO_PLACES, panels(matrix.T, across, 0.0), shape[0] * shape[1] * shape[2], unpack)


SCALED = Route(
    Kernel(_forward),
    Kernel(_backward),
    Kernel(_report),
    _pack_incoming,
    _pack_outgoing,
    depth=(2, 0, 0),
    edge_cost=0,
)
