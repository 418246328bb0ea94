"""Anchors for small chains that never forget, from each piece's transfer matrix.

A piece is run from every state at once, as one larger chain whose states are pairs: (the state at the piece's
first row, the state now). Pieces are then independent, and fill lanes and threads. Multiplying their matrices
in order gives the vector at each cut. The cost follows the number of pairs, so this pays for few states only.
"""

import math

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import INF
from markovia.engine.graph import Graph, logs
from markovia.engine.job import (
    CLOSING,
    END,
    EXIT,
    FIRST,
    FLAT,
    FROM,
    PIECE_COLUMNS,
    PRIOR,
    SIDES,
    START,
    STOP,
    TO,
    Request,
)
from markovia.engine.launch import Pass, launch
from markovia.engine.memory import FloatArray, Floats, pointer
from markovia.engine.pieces import Batch
from markovia.engine.problem import Problem
from markovia.engine.routes.split import SPLIT
from markovia.engine.routes.viterbi import VITERBI_POINTERS

Array = NDArray[np.float64]


def reachable_pairs(problem: Problem) -> tuple[NDArray[np.intp], ...]:
    steps = (problem.graph.matrix() > 0) | np.eye(problem.n_nodes, dtype=bool)
    return np.nonzero(np.linalg.matrix_power(steps, problem.n_nodes))


def transfer_matrices(problem: Problem, decodes: bool, batch: Batch, spans: NDArray[np.int64]) -> Array:
    """[k, i, j] = log P(the rows in span k, and state j at the last | state i at the first)."""
    origins, states = reachable_pairs(problem)
    moves = problem.graph.matrix()[np.ix_(states, states)] * (origins[:, None] == origins)
    scored_as = problem.graph.roles.scored_as[states]
    paired = Problem(Graph.dense((origins == states) * 1.0, moves, scored_as=scored_as), problem.scorer)

    order = np.argsort(spans[:, 0] - spans[:, 1], kind="stable")
    pieces = np.zeros((len(spans), PIECE_COLUMNS), np.int64)
    pieces[:, [FIRST, STOP]] = pieces[:, [FROM, TO]] = spans[order]
    pieces[:, PRIOR], pieces[:, CLOSING] = START, FLAT
    log_totals, seams = np.zeros(len(pieces)), np.zeros((len(pieces), SIDES, len(states)))
    how = Pass(VITERBI_POINTERS if decodes else SPLIT, Request(decodes=decodes), across=False)
    launch(paired, how, batch, pieces, paired.priors, log_totals, seams.ravel())
    matrices = np.full((len(pieces), problem.n_nodes, problem.n_nodes), -INF)
    matrices[order[:, None], origins, states] = seams[:, EXIT] + log_totals[:, None]
    return matrices


@inline
def _times(vector: Floats, matrix: Floats, n: int, decodes: int, out: Floats) -> None:
    for j in range(n):
        top, mass = -INF, 0.0
        for i in range(n):
            top = max(top, vector[i] + matrix[i * n + j])
        if top > -INF and not decodes:
            for i in range(n):
                mass += math.exp(vector[i] + matrix[i * n + j] - top)
            top += math.log(mass)
        out[j] = top


@entry_point
def _scan(
    vector: FloatArray, matrices: FloatArray, moves: FloatArray, decodes: int, exits: FloatArray
) -> float:
    n, log_scale = len(vector), 0.0
    for k in range(len(exits) // n):
        out, top = pointer(exits) + k * n, -1e300
        _times(pointer(vector), pointer(matrices) + k * n * n, n, decodes, out)
        for j in range(n):
            top = max(top, out[j])
        for j in range(n):
            out[j] -= top
        log_scale += top
        _times(out, pointer(moves), n, decodes, pointer(vector))
    return log_scale


def multiply_out(problem: Problem, matrices: Array, decodes: bool, mirrored: bool) -> tuple[Array, float]:
    """For one sequence: the vector with which a sweep would leave each span, and the sequence's log-total."""
    priors = problem.priors.reshape(-1, problem.n_nodes)
    opening, closing, moves = priors[START], priors[END], logs(problem.graph.matrix())
    if mirrored:
        opening, closing, moves, matrices = closing, opening, moves.T, matrices[::-1].swapaxes(1, 2)
    exits = np.empty(matrices.shape[:2])
    log_scale = _scan()(opening.copy(), matrices.ravel(), moves.ravel(), int(decodes), exits.ravel())
    log_total = log_scale + (np.maximum if decodes else np.logaddexp).reduce(exits[-1] + closing)
    return exits[::-1] if mirrored else exits, float(log_total)
