"""Exact vectors at the cuts, for long sequences whose filter never forgets its start.

Left-to-right, periodic and block-diagonal chains are like that. One thread sweeps a sequence forward and
another backward, and each leaves its vector at every cut. Pieces that begin and end on these anchors need no
overlap, so the heavier work of smoothing, counting and decoding still runs in lanes. Small chains get the
same anchors more quickly from `products`.
"""

import numpy as np
from numpy.typing import NDArray

from markovia.engine import products
from markovia.engine.job import (
    ANCHORS,
    CLOSING,
    END,
    EXIT,
    FIRST,
    FLAT,
    FROM,
    MIRRORED,
    PIECE_COLUMNS,
    PRIOR,
    SIDES,
    START,
    STOP,
    TO,
    Request,
)
from markovia.engine.lanes import LANES
from markovia.engine.launch import Pass, launch
from markovia.engine.pieces import Batch, Plan
from markovia.engine.problem import Problem
from markovia.engine.routes.route import Route
from markovia.engine.routes.viterbi import VITERBI_DENSE

_WORTH_MULTIPLYING = 16_000  # rows


def _anchor_of(leg: NDArray[np.intp]) -> NDArray[np.intp]:
    """The row of the priors in which a leg of a sweep leaves its last vector."""
    return ANCHORS + leg * SIDES + EXIT


def _sweep(
    problem: Problem,
    route: Route,
    batch: Batch,
    spans: NDArray[np.int64],
    mirrored: NDArray[np.bool_],
    opens: NDArray[np.bool_],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Run legs over the row ranges `spans`. Each continues the one before, unless it `opens` a sweep.

    Returns the table of priors with the anchors added, and each leg's share of the log-total.
    """
    legs, lead = np.empty((len(spans), PIECE_COLUMNS), np.int64), ~opens  # a lead is the anchor's own row
    legs[:, FIRST], legs[:, STOP] = spans[:, 0] - (lead & ~mirrored), spans[:, 1] + (lead & mirrored)
    legs[:, FROM], legs[:, TO] = legs[:, FIRST] + lead, legs[:, STOP]
    legs[:, PRIOR] = np.where(opens, np.where(mirrored, END, START), _anchor_of(np.arange(len(legs)) - 1))
    legs[:, CLOSING], legs[:, MIRRORED] = FLAT, mirrored
    # The seams lie inside the priors, which is how each leg hands its vector to the next.
    priors = np.concatenate([problem.priors, np.zeros(len(legs) * SIDES * problem.n_nodes)])
    log_totals, tasks = np.zeros(len(legs)), np.append(np.flatnonzero(opens), len(legs))
    if route.decodes and problem.n_nodes <= LANES and problem.graph.is_matrix:
        route = VITERBI_DENSE  # within one vector, broadcasts are quicker than the shifted loads of edges
    how = Pass(route, Request(decodes=route.decodes), across=True, mirrors=True)
    launch(problem, how, batch, legs, priors, log_totals, priors[len(problem.priors) :], tasks=tasks)
    return priors, log_totals


def products_pay(problem: Problem, route: Route, request: Request, batch: Batch) -> bool:
    """A pair of states costs about a fifteenth of a sweep from both ends to the middle."""
    if problem.n_nodes > LANES or len(batch.known) or len(batch.values) < _WORTH_MULTIPLYING:
        return False
    if not problem.graph.is_matrix:
        return False
    most = 15 * (2 if request.backward else 1) * (2 if route.decodes else 1)
    return len(products.reachable_pairs(problem)[0]) <= most


def anchor(
    problem: Problem, route: Route, request: Request, batch: Batch, cut: Plan
) -> tuple[Plan, NDArray[np.float64]]:
    """Anchor a plan whose pieces overlap by one row on either side. Also returns the table of priors."""
    pieces = cut.in_input_order(cut.pieces)
    early, late = pieces[:, FIRST] < pieces[:, FROM], pieces[:, STOP] > pieces[:, TO]
    forward, backward = np.flatnonzero(late), np.flatnonzero(early)[::-1]
    legs = np.concatenate([forward, backward])
    mirrored = np.arange(len(legs)) >= len(forward)
    if products_pay(problem, route, request, batch):
        parts = np.flatnonzero(early | late)
        matrices = products.transfer_matrices(problem, route.decodes, batch, pieces[parts][:, [FROM, TO]])
        exits = np.zeros((2, len(pieces), problem.n_nodes))
        for own in np.split(np.arange(len(parts)), np.flatnonzero(~early[parts])[1:]):
            for way in (0, 1):
                exits[way, parts[own]] = products.multiply_out(
                    problem, matrices[own], route.decodes, bool(way)
                )[0]
        priors = np.concatenate([problem.priors, exits[mirrored * 1, legs].ravel()])
        anchors = ANCHORS + np.arange(len(legs))
    else:
        opens = np.concatenate([~early[forward], ~late[backward]])
        priors, _ = _sweep(problem, route, batch, pieces[legs][:, [FROM, TO]], mirrored, opens)
        anchors = _anchor_of(np.arange(len(legs)))
    pieces[forward + 1, PRIOR], pieces[backward - 1, CLOSING] = anchors[~mirrored], anchors[mirrored]
    return cut._replace(pieces=pieces[cut.order]), priors


def long_totals(
    problem: Problem, route: Route, request: Request, batch: Batch, pieces: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The log-totals of whole sequences."""
    if not products_pay(problem, route, request, batch):
        return _meet_halfway(problem, route, batch, pieces)
    log_totals = np.empty(len(pieces))
    for k, (first, stop) in enumerate(pieces[:, [FIRST, STOP]].tolist()):
        cuts = np.linspace(first, stop, LANES * max(2, (stop - first) >> 16) + 1).astype(np.int64)
        matrices = products.transfer_matrices(
            problem, route.decodes, batch, np.column_stack([cuts[:-1], cuts[1:]])
        )
        log_totals[k] = products.multiply_out(problem, matrices, route.decodes, mirrored=False)[1]
    return log_totals


def _meet_halfway(
    problem: Problem, route: Route, batch: Batch, pieces: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Sweep each sequence from both ends to its middle."""
    count, middles = len(pieces), (pieces[:, FIRST] + pieces[:, STOP]) // 2
    halves = np.column_stack([pieces[:, FIRST], middles, middles, pieces[:, STOP]]).reshape(-1, 2)
    legs = np.arange(2 * count)
    priors, shares = _sweep(problem, route, batch, halves, legs % 2 == 1, np.ones(2 * count, bool))
    joints = np.zeros((count, PIECE_COLUMNS), np.int64)  # two steps, both anchors
    joints[:, FIRST] = joints[:, FROM] = middles - 1
    joints[:, TO] = joints[:, STOP] = middles + 1
    joints[:, PRIOR], joints[:, CLOSING] = _anchor_of(legs[::2]), _anchor_of(legs[1::2])
    log_totals = np.zeros(count)
    launch(problem, Pass(route, Request(decodes=route.decodes), True), batch, joints, priors, log_totals)
    return log_totals + shares[::2] + shares[1::2]
