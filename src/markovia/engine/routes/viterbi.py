"""Viterbi in log space, over a dense matrix or over edges. The lowest index wins a tie.

A step of the tape is [log scale][delta], and over edges also [back-pointers]. Over a dense matrix only the
scores are kept, and the arg-max is found on the way back: N operations a step instead of N^2.
"""

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import Kernel, inline
from markovia.engine.elementary import INF
from markovia.engine.lanes import LANES, Vector, any_lane, first_lane, lane_numbers, maximum, splat, where
from markovia.engine.layout import (
    LAST,
    LOG_BASE,
    LOG_TABLE,
    LOG_TOTAL,
    Block,
    Chain,
    best_state,
    copy,
    peak,
    state_max,
    state_numbers,
)
from markovia.engine.memory import Rows, as_floats, as_rows, gather
from markovia.engine.routes.dense import multiply, panels
from markovia.engine.routes.edges import list_edges, neighbour, offset_of, weight
from markovia.engine.routes.route import Packed, Route


@inline
def _advance_on_edges(chain: Chain, before: Rows, scores: Rows, delta: Rows) -> None:
    links = chain.incoming
    for r in range(chain.rows):
        best, source = splat(-INF), splat(0.0)
        for edge in range(links.places[r], links.places[r + 1]):
            offset = offset_of(chain, links, edge)
            candidate = neighbour(before, offset) + weight(chain, links, edge)
            source = where(candidate > best, lane_numbers() + offset, source)
            best = maximum(candidate, best)
        delta[r] = best + scores[r]
        delta[chain.rows + r] = source  # the place of the predecessor among the floats of its delta


@inline
def _forward(chain: Chain, block: Block, dense: bool) -> int:
    rows, log_scale = chain.rows, splat(0.0)
    for t in range(block.steps):
        scores, delta = block.scores + t * rows, block.tape + (t * chain.stride + 1)
        if block.time + t == 0:
            copy(scores, delta, rows)
        elif dense:
            multiply(chain, delta + -chain.stride, chain.incoming.weights, delta, True)
            for r in range(rows):
                delta[r] += scores[r]
        else:
            _advance_on_edges(chain, delta + -chain.stride, scores, delta)
        # With the best state at exactly 0, pieces that have forgotten their starts agree to the bit.
        # Across, each step would have to wait for that, so it is put off while no precision is at stake.
        top = peak(chain, delta)
        if not chain.across or abs(first_lane(top)) > 256:
            for r in range(rows):
                delta[r] -= top
            log_scale += top
        delta[-1] = log_scale
    return 1


@inline
def _arg_max(chain: Chain, delta: Rows, successor: Vector, moving: bool) -> Vector:
    """The best state, counting the move to `successor` if `moving`."""
    columns, width = chain.outgoing.weights, -(-chain.n_states // LANES) * LANES
    best, states = splat(-INF), splat(0.0)
    for r in range(chain.rows):
        candidate = delta[r]
        if moving and chain.across:
            candidate += as_rows(columns + int(first_lane(successor)) * width)[r]
        elif moving:
            candidate += gather(columns + r, successor * width)
        states = where(candidate > best, state_numbers(chain, r), states)
        best = maximum(candidate, best)
    return best_state(chain, best, states)


@inline
def _backward(chain: Chain, block: Block, dense: bool) -> None:
    """The carry is the state at the step before the one last visited."""
    state = block.carry[0]
    for t in range(block.steps - 1, -1, -1):
        delta = block.tape + (t * chain.stride + 1)
        closing = block.limits[LAST] == block.time + t
        if any_lane(closing):
            state = where(closing, _arg_max(chain, delta, state, False), state)
        block.out[t] = state
        pointers = as_floats(delta + chain.rows)
        if block.time + t == 0:
            break
        if dense:
            state = _arg_max(chain, delta + -chain.stride, state, True)
        elif chain.across:
            state = splat(pointers[int(first_lane(state))])
        else:
            state = maximum(gather(pointers, state * LANES + lane_numbers()) - lane_numbers(), 0.0) * (
                1 / LANES
            )
    block.carry[0] = state


def _report(chain: Chain, block: Block, form: int) -> None:
    """The total is the best path's, and "probabilities" are relative to that."""
    rows = chain.rows
    for t in range(block.steps):
        step = block.tape + t * chain.stride
        log_scale = step[0] + block.limits[LOG_BASE]
        if form == LOG_TOTAL:
            best = splat(-INF)
            for r in range(rows):
                best = maximum(step[1 + r], best)
            block.out[t] = state_max(chain, best) + log_scale
        else:
            shift = log_scale if form == LOG_TABLE else 0.0 - peak(chain, step + 1)
            for r in range(rows):
                block.out[t * rows + r] = step[1 + r] + shift


def _forward_dense(chain: Chain, block: Block) -> int:
    return _forward(chain, block, True)


def _forward_edges(chain: Chain, block: Block) -> int:
    return _forward(chain, block, False)


def _backward_dense(chain: Chain, block: Block) -> None:
    _backward(chain, block, True)


def _backward_edges(chain: Chain, block: Block) -> None:
    _backward(chain, block, False)


_NOTHING = Packed(np.zeros(0, np.int64), np.zeros(0))


def _log(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log(probabilities, out=np.full(probabilities.shape, -INF), where=probabilities > 0)


def _pack_panels(matrix: NDArray[np.float64], across: bool) -> Packed:
    return _NOTHING._replace(weights=panels(_log(matrix), across, -INF))


def _pack_columns(matrix: NDArray[np.float64], _across: bool) -> Packed:
    return _NOTHING._replace(weights=_log(np.pad(matrix.T, [(0, 0), (0, -len(matrix) % LANES)])).ravel())


def _pack_edges(matrix: NDArray[np.float64], across: bool) -> Packed:
    edges = list_edges(matrix.T, across)
    return Packed(edges.places, _log(edges.weights).ravel())


_REPORT = Kernel(_report)
VITERBI_DENSE = Route(
    Kernel(_forward_dense), Kernel(_backward_dense), _REPORT, _pack_panels, _pack_columns, 1, 0, decodes=True
)
VITERBI_EDGES = Route(
    Kernel(_forward_edges),
    Kernel(_backward_edges),
    _REPORT,
    _pack_edges,
    lambda *_: _NOTHING,
    2,
    3,
    decodes=True,
)
