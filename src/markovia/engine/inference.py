"""The engine's front: choose a route, cut the data, run it, and fall back until the answer is exact."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.anchors import anchor, long_totals
from markovia.engine.job import END, FIRST, FLAT, SIDES, START, STOP, Request
from markovia.engine.lanes import LANES
from markovia.engine.launch import NO_FLOATS, InexactError, Pass, Statistics, launch
from markovia.engine.layout import LOG_PROBABILITIES, LOG_TABLE, LOG_TOTAL, PROBABILITIES
from markovia.engine.pieces import (
    Batch,
    Plan,
    count_across,
    neighbours,
    paths_meet,
    piece_length,
    probabilities_meet,
    probes,
)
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
_WORTH_ANCHORING = 4096
_WORTH_PROBING = 8192

Array = NDArray[np.float64]
Totals = tuple[Array, Statistics | None]


class Outcome(NamedTuple):
    """Where a sequence is impossible its log-total is -inf, and the rest means nothing."""

    log_totals: NDArray[np.float64]  # each sequence's likelihood, or its best path's probability
    output: NDArray[Any]  # (T, N), or (T,) for a path or a running likelihood
    statistics: Statistics | None


def run(problem: Problem, request: Request, batch: Batch) -> Outcome:
    """Raises `OutsideSupportError` for an observation that the emissions cannot take."""
    n_rows = len(batch.values)
    if request.counting or not (request.form or request.backward):
        output = flat = NO_FLOATS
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
    return np.array([[0, 0, length, length, START, END if closes else FLAT, 0]], np.int64)


def _run_route(problem: Problem, route: Route, request: Request, batch: Batch, output: Array) -> Totals:
    closes = not request.form  # filters and tables ignore end probabilities
    if batch.lengths is None and len(batch.values) < _SHORT:
        log_total, piece = np.zeros(1), _whole(len(batch.values), closes)
        how = Pass(route, request, True)
        return log_total, launch(problem, how, batch, piece, problem.priors, log_total, NO_FLOATS, output)
    attempt = _Attempt(problem, route, request, batch, output)
    longest = len(batch.values) if batch.lengths is None else int(batch.lengths.max())
    if longest >= _SHORT and request.form not in (LOG_TABLE, LOG_TOTAL) and problem.forgets:
        batch.overlap = batch.overlap or attempt.first_overlap()
        # An overlap that is a large share of the data costs more than the lanes gain.
        while len(batch.values) >= LANES * batch.overlap:
            limit = piece_length(len(batch.values), batch.overlap, 10 * batch.overlap)
            cut = batch.plan(limit, batch.overlap, batch.overlap * request.backward, closes)
            if cut.owners is None:
                break
            if (totals := attempt.in_pieces(cut, problem.priors, forward=True)) is not None:
                return totals
            batch.overlap *= 3
    return attempt.without_forgetting(batch.plan(None, 0, 0, closes))


class _Attempt(NamedTuple):
    """The ways to run one request by one route."""

    problem: Problem
    route: Route
    request: Request
    batch: Batch
    output: Array

    def launch(
        self,
        across: bool,
        pieces: NDArray[np.int64],
        priors: Array,
        log_totals: Array,
        seams: Array = NO_FLOATS,
    ) -> Statistics | None:
        how = Pass(self.route, self.request, across)
        return launch(self.problem, how, self.batch, pieces, priors, log_totals, seams, self.output)

    def first_overlap(self) -> int:
        """Try small overlaps in a few places, if the data are so long that this beats guessing wrong."""
        n_rows, overlap = len(self.batch.values), 48
        if n_rows < _WORTH_PROBING:
            return max(n_rows // 32, 32)
        trial = self._replace(request=Request(decodes=self.request.decodes), output=NO_FLOATS)
        while overlap * 128 < n_rows and not trial.in_pieces(
            probes(n_rows, overlap), self.problem.priors, True
        ):
            overlap *= 2
        return overlap * (3 if self.request.decodes else 2)  # elsewhere the filter may forget more slowly

    def in_pieces(self, cut: Plan, priors: Array, forward: bool) -> Totals | None:
        """None if pieces do not meet. Those on anchors have no `forward` vectors to check."""
        assert cut.owners is not None
        log_totals, seams = (
            np.zeros(len(cut.pieces)),
            np.zeros((len(cut.pieces), SIDES, self.problem.n_states)),
        )
        statistics = self.launch(False, cut.pieces, priors, log_totals, seams.ravel())
        by_sequence = np.bincount(cut.owners, cut.in_input_order(log_totals)).astype(np.float64, copy=False)
        earlier, later = neighbours(cut, seams, by_sequence > -np.inf)
        if self.request.decodes:
            meet = paths_meet(earlier, later, forward)
        else:
            floor = NEGLIGIBLE_LOG if self.route is SCALED else -1e300
            meet = not forward or probabilities_meet(earlier, later, self.request.backward, floor)
        return (by_sequence, statistics) if meet else None

    def without_forgetting(self, whole: Plan) -> Totals:
        """Sequences share lanes where they can. Those too long for that run alone, or between anchors."""
        problem, route, request, batch, _ = self
        pieces, log_totals = whole.pieces, np.zeros(len(whole.pieces))
        advantage = problem.step_cycles(route, False) / problem.step_cycles(route, True)
        if pieces[0, STOP] - pieces[0, FIRST] >= _WORTH_ANCHORING:
            advantage *= 2  # anchors keep two threads busy, and a group in lanes only one
        alone = count_across(pieces, min(advantage, LANES - 1))
        lengths = pieces[: alone + 1, STOP] - pieces[: alone + 1, FIRST]
        n_long = 0 if request.form else int(np.count_nonzero(lengths[:alone] >= _WORTH_ANCHORING))
        if n_long and request.backward:
            limit = max(
                [
                    piece_length(int(lengths[:n_long].sum()), 1, max(4096 // problem.n_states, 64)),
                    *lengths[n_long:].tolist(),
                ]
            )
            cut = batch.plan(limit, 1, 1, True)
            if cut.owners is not None:
                totals = self.in_pieces(*anchor(problem, route, request, batch, cut), forward=False)
                if totals is not None:  # it is None only where tied paths part at a cut
                    return totals
            n_long = 0
        if n_long:
            log_totals[:n_long] = long_totals(problem, route, request, batch, pieces[:n_long])
        parts = [
            self.launch(across, pieces[part], problem.priors, log_totals[part])
            for across, part in ((True, slice(n_long, alone)), (False, slice(alone, None)))
            if len(pieces[part])
        ]
        if len(parts) == 2 and parts[0] and parts[1]:
            parts[0] = Statistics(*map(np.add, parts[0], parts[1]))
        return whole.in_input_order(log_totals), parts[0] if parts else None
