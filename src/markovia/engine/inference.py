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
    path_gap,
    piece_length,
    probability_gap,
    probes,
    wider,
)
from markovia.engine.problem import Problem
from markovia.engine.routes.route import Route
from markovia.engine.routes.scaled import NEGLIGIBLE_LOG, SCALED
from markovia.engine.routes.split import SPLIT
from markovia.engine.threads import SMALL_JOB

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
        # Overlaps longer than the pieces cost more than the lanes gain.
        while (
            batch.overlap <= (limit := attempt.piece_length(len(batch.values), 10 * batch.overlap)) < longest
        ):
            cut = batch.plan(limit, batch.overlap, batch.overlap * request.backward, closes)
            totals, gap = attempt.in_pieces(cut, problem.priors, forward=True)
            if not gap:
                return totals
            batch.overlap = wider(batch.overlap, gap)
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

    def cycles(self, n_rows: int) -> float:
        return self.problem.step_cycles(self.route, False, self.request.counting) * n_rows / LANES

    def piece_length(self, n_rows: int, ideal: int) -> int:
        return piece_length(n_rows, ideal, 2 if self.cycles(n_rows) > SMALL_JOB else 1)

    def first_overlap(self) -> int:
        """Try small overlaps in a few places, if there is so much work that this beats guessing wrong."""
        n_rows, overlap = len(self.batch.values), 32
        if self.cycles(n_rows) < SMALL_JOB or n_rows < 64 * overlap:
            return max(n_rows // 32, overlap)
        trial = self._replace(request=Request(decodes=self.request.decodes), output=NO_FLOATS)
        while gap := trial.in_pieces(probes(n_rows, overlap), self.problem.priors, forward=True)[1]:
            if 256 * overlap > n_rows:  # probing further would cost much of a pass
                return wider(overlap, gap) * 5 // 3
            overlap = min(wider(overlap, gap), 3 * overlap)
        # Elsewhere the filter may forget more slowly. A margin costs little where pieces are long.
        return max(overlap * (3 if self.request.decodes else 2), min(n_rows // 2048, 128))

    def in_pieces(self, cut: Plan, priors: Array, forward: bool) -> tuple[Totals, float]:
        """The result stands only if the gap is 0. Pieces on anchors have no `forward` vectors to check."""
        assert cut.owners is not None
        log_totals, seams = (
            np.zeros(len(cut.pieces)),
            np.zeros((len(cut.pieces), SIDES, self.problem.n_states)),
        )
        statistics = self.launch(False, cut.pieces, priors, log_totals, seams.ravel())
        by_sequence = np.bincount(cut.owners, cut.in_input_order(log_totals)).astype(np.float64, copy=False)
        earlier, later = neighbours(cut, seams, by_sequence > -np.inf)
        if self.request.decodes:
            gap = path_gap(earlier, later, forward)
        else:
            floor = NEGLIGIBLE_LOG if self.route is SCALED else -1e300
            gap = probability_gap(earlier, later, self.request.backward, floor) if forward else 0.0
        return (by_sequence, statistics), gap

    def without_forgetting(self, whole: Plan) -> Totals:
        """Sequences share lanes where they can. Those too long for that run alone, or between anchors."""
        problem, route, request, batch, _ = self
        pieces, log_totals = whole.pieces, np.zeros(len(whole.pieces))
        in_lanes, across = (problem.step_cycles(route, layout, request.counting) for layout in (False, True))
        advantage = in_lanes / across
        if pieces[0, STOP] - pieces[0, FIRST] >= _WORTH_ANCHORING:
            advantage *= 2  # anchors keep two threads busy, and a group in lanes only one
        alone = count_across(pieces, min(advantage, LANES - 1))
        lengths = pieces[: alone + 1, STOP] - pieces[: alone + 1, FIRST]
        n_long = 0 if request.form else int(np.count_nonzero(lengths[:alone] >= _WORTH_ANCHORING))
        if n_long and request.backward:
            limit = max(
                [
                    self.piece_length(int(lengths[:n_long].sum()), max(4096 // problem.n_states, 64)),
                    *lengths[n_long:].tolist(),
                ]
            )
            cut = batch.plan(limit, 1, 1, True)
            if cut.owners is not None:
                totals, gap = self.in_pieces(*anchor(problem, route, request, batch, cut), forward=False)
                if not gap:  # there is one only where tied paths part at a cut
                    return totals
            n_long = 0
        if n_long:
            log_totals[:n_long] = long_totals(problem, route, request, batch, pieces[:n_long])
        parts = [
            self.launch(layout, pieces[part], problem.priors, log_totals[part])
            for layout, part in ((True, slice(n_long, alone)), (False, slice(alone, None)))
            if len(pieces[part])
        ]
        if len(parts) == 2 and parts[0] and parts[1]:
            parts[0] = Statistics(*map(np.add, parts[0], parts[1]))
        return whole.in_input_order(log_totals), parts[0] if parts else None
