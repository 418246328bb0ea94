"""The engine's front: choose a route, cut the data, run it, and fall back until the answer is exact."""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.job import START
from markovia.engine.lanes import LANES
from markovia.engine.launch import InexactError, Request, Statistics, launch, step_cycles
from markovia.engine.layout import LOG_PROBABILITIES, LOG_TABLE, LOG_TOTAL, PROBABILITIES
from markovia.engine.pieces import Batch, Plan, count_across, piece_length, seams_hold
from markovia.engine.problem import Problem
from markovia.engine.routes.route import Route
from markovia.engine.routes.scaled import NEGLIGIBLE_LOG, SCALED
from markovia.engine.routes.split import SPLIT

LIKELIHOOD = Request()
FILTER = Request(PROBABILITIES)
SMOOTH = Request(backward=True)
EXPECT = Request(backward=True, counting=True)
VITERBI = Request(backward=True, decodes=True)
BEST_SCORE = Request(decodes=True)
LOG_FILTER = Request(LOG_PROBABILITIES)
FORWARD_TABLE = Request(LOG_TABLE)
VITERBI_TABLE = Request(LOG_TABLE, decodes=True)
RUNNING_LIKELIHOOD = Request(LOG_TOTAL)

_SHORT = 512  # steps under which cutting a sequence costs more than it saves
_NO_FLOATS = np.zeros(0)


class Outcome(NamedTuple):
    """Where a sequence is impossible its log-total is -inf, and the rest means nothing."""

    log_totals: NDArray[np.float64]  # each sequence's likelihood, or its best path's probability
    output: NDArray[Any]  # (T, N), or (T,) for a path or a running likelihood
    statistics: Statistics | None


def run(problem: Problem, request: Request, batch: Batch) -> Outcome:
    """Raises `OutsideSupportError` for an observation that the emissions cannot take."""
    n_rows = len(batch.values)
    if request.counting or not (request.form or request.backward):
        output = flat = _NO_FLOATS
    elif request is VITERBI:
        output = np.empty(n_rows, np.int64)
        flat = output.view(np.float64)
    else:
        output = np.empty(n_rows if request.form == LOG_TOTAL else (n_rows, problem.n_states))
        flat = output.ravel()
    if request.decodes:
        route = problem.decoding_route
    else:
        route = SPLIT if request.form in (LOG_PROBABILITIES, LOG_TABLE) else problem.summing_route
    try:
        log_totals, statistics = _run_route(problem, route, request, batch, flat)
    except InexactError:
        log_totals, statistics = _run_route(problem, SPLIT, request, batch, flat)
    return Outcome(log_totals, output, statistics)


@functools.lru_cache(maxsize=2 * _SHORT)
def _whole(length: int, closes: bool) -> NDArray[np.int64]:
    return np.array([[0, 0, length, length, START, closes]])


def _run_route(
    problem: Problem, route: Route, request: Request, batch: Batch, output: NDArray[np.float64]
) -> tuple[NDArray[np.float64], Statistics | None]:
    n_rows, closes = len(batch.values), not request.form  # filters and tables ignore end probabilities
    if batch.lengths is None and n_rows < _SHORT:
        log_total, piece = np.zeros(1), _whole(n_rows, closes)
        arrays = (batch, piece, problem.priors, log_total, _NO_FLOATS, output)
        return log_total, launch(problem, route, request, True, *arrays)

    cuttable = request.form not in (LOG_TABLE, LOG_TOTAL) and problem.forgets
    while True:
        overlap = batch.overlap
        if cuttable and n_rows >= LANES * overlap:
            chosen = batch.plan(piece_length(n_rows, overlap), overlap, overlap * request.backward, closes)
        else:
            chosen = batch.plan(None, 0, 0, closes)
        log_totals, seams, statistics = _run_plan(problem, route, request, batch, chosen, output)
        in_order = np.empty_like(log_totals)
        in_order[chosen.order] = log_totals
        if chosen.owners is None:
            return in_order, statistics
        floor = NEGLIGIBLE_LOG if route is SCALED else -1e300
        by_sequence = np.bincount(chosen.owners, in_order).astype(np.float64, copy=False)
        if seams_hold(chosen, seams, by_sequence > -np.inf, request.backward, request.decodes, floor):
            return by_sequence, statistics
        batch.overlap *= 4


def _run_plan(
    problem: Problem, route: Route, request: Request, batch: Batch, chosen: Plan, output: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], Statistics | None]:
    pieces, cut = chosen.pieces, chosen.owners is not None
    log_totals = np.zeros(len(pieces))
    seams = np.zeros((len(pieces), 4 * cut, problem.n_states))
    advantage = step_cycles(problem, route, False) / step_cycles(problem, route, True)
    alone = 0 if cut else count_across(pieces, advantage)
    parts = [
        launch(
            *(problem, route, request, across, batch, pieces[part], problem.priors),
            *(log_totals[part], seams[part].ravel(), output),
        )
        for across, part in ((True, slice(alone)), (False, slice(alone, None)))
        if len(pieces[part])
    ]
    if len(parts) == 2 and parts[0] is not None and parts[1] is not None:
        return log_totals, seams, Statistics(*map(operator.add, parts[0], parts[1]))
    return log_totals, seams, parts[0]
