"""A forward pass that can stop after any row and go on later.

All that it keeps is the logs of the last row's vector, so a state is never lost to underflow. They re-enter a
route as the scores of a step of their own, as anchors do. Each row is run that way, so cuts change no bit.
"""

import copy
import itertools
from typing import NamedTuple

import numpy as np

from markovia.engine import inference, threads
from markovia.engine.compiler import ask, call, entry_point, inline
from markovia.engine.elementary import INF
from markovia.engine.job import END, SCORE, START
from markovia.engine.lanes import LANES, splat
from markovia.engine.launch import OutsideSupportError
from markovia.engine.layout import (
    LOG_PROBABILITIES,
    LOG_TOTAL,
    N_LIMITS,
    PROBABILITIES,
    Block,
    Chain,
    Links,
    fill,
)
from markovia.engine.memory import (
    FloatArray,
    Floats,
    IntArray,
    Rows,
    as_floats,
    as_rows,
    pointer,
    read_record,
)
from markovia.engine.pieces import Batch
from markovia.engine.problem import Problem, guarded
from markovia.engine.retrace import Array, States, arrivals, load_row, spans
from markovia.engine.routes.scaled import SCALED
from markovia.engine.routes.split import SPLIT
from markovia.engine.routes.viterbi import VITERBI_EDGES

BACK_POINTERS = (
    -1
)  # beside the forms in `layout`: each state's best predecessor, which makes a pass Viterbi's

STEPS, TOTAL, LOGS = range(3)  # a stepper's memory: rows in this sequence, the log-total of all, the vector

_WORTH_LANES = 256  # rows, from which the batch engine is quicker
_VOUCHED = 1e-150  # the scaled route has every digit of a larger probability


class _Setup(NamedTuple):
    forward: int  # addresses of kernels
    report: int
    n_states: int
    n_features: int
    rows: int
    stride: int
    x: int  # where buffers begin in the workspace, after the limits
    by_lane: int
    scores: int
    out: int
    tape: int
    scratch: int


@inline
def _load(values: Floats, count: int, n_features: int, support: Floats, x: Rows) -> int:
    """Put up to eight rows in lanes. Returns 1 if a value is missing, -1 if one is unsupported, else 0."""
    missing = 0
    for d in range(n_features):
        lowest, highest, slack = support[3 * d], support[3 * d + 1], support[3 * d + 2]
        x[d] = splat(values[d])
        for lane in range(count):
            value = values[lane * n_features + d]
            if value < lowest or value > highest or abs(value - np.rint(value)) > slack:
                return -1
            missing |= value != value
            if lane:
                as_floats(x + d)[lane] = value
    return missing


@entry_point
def _advance(
    workspace: FloatArray,
    setup: IntArray,
    places: IntArray,
    weights: FloatArray,
    emissions: FloatArray,
    support: FloatArray,
    priors: FloatArray,
    state: FloatArray,
    values: FloatArray,
    known: IntArray,
    form: int,
    output: FloatArray,
) -> int:
    """Returns the number of rows taken, which is short at an impossible one, or -1 for a bad value."""
    at, base, memory = read_record(pointer(setup), _Setup), as_rows(pointer(workspace)), pointer(state)
    n, rows, n_rows = at.n_states, at.rows, len(values) // at.n_features
    links, table = Links(pointer(places), pointer(weights)), pointer(emissions)
    chain = Chain(n, rows, 1, at.stride, links, links)
    x, by_lane, out, scratch = base + at.x, base + at.by_lane, base + at.out, base + at.scratch
    scores, tape = base + at.scores, base + (at.tape + at.stride)
    fill(base, N_LIMITS, 0.0)
    for row in range(n_rows):
        if row % LANES == 0:
            source = pointer(values) + row * at.n_features
            missing = _load(source, min(LANES, n_rows - row), at.n_features, pointer(support), x)
            if missing < 0:
                return -1
            call(int(table[SCORE]), (table, x, 1, missing, by_lane, scratch))

        lead, pinned = 1 if memory[STEPS] else 0, pointer(known)[row] if len(known) else -1
        load_row(memory + LOGS, n, scores)
        fill(scores + lead * rows, rows, -INF)
        for s in range(n):
            if pinned < 0 or pinned == s:
                start = 0.0 if lead else pointer(priors)[START * n + s]
                as_floats(scores + lead * rows)[s] = as_floats(by_lane + s)[row % LANES] + start
        ask(at.forward, (chain, Block(0, 1 + lead, scores, tape, base, base, scratch, out, memory, 0)))

        step = Block(lead, 1, scores, tape + lead * at.stride, base, base, scratch, out, memory, 0)
        call(at.report, (chain, step, LOG_TOTAL))
        if not as_floats(out)[0] > -INF:
            return row
        memory[STEPS] += 1.0
        memory[TOTAL] += as_floats(out)[0]
        call(at.report, (chain, step, LOG_PROBABILITIES))
        for s in range(n):
            memory[LOGS + s] = as_floats(out)[s]
        if form == PROBABILITIES:
            call(at.report, (chain, step, PROBABILITIES))
        for s in range(n):
            if form == BACK_POINTERS:
                pointer(output)[row * n + s] = as_floats(step.tape + (1 + rows))[s] if lead else 0.0
            else:  # rounding can leave a probability just above 1
                pointer(output)[row * n + s] = min(as_floats(out)[s], 1.0)
    return n_rows


class Stepper:
    """The forward pass of one sequence after another, which writes N values of the given `form` for a row."""

    def __init__(self, problem: Problem, form: int) -> None:
        route = VITERBI_EDGES if form == BACK_POINTERS else SPLIT
        scorer, packed = problem.scorer(False), problem.packed(route.pack_incoming, True)
        n, d = problem.n_states, scorer.n_features
        rows = -(-n // LANES)
        stride, scratch = (
            2 + route.depth * rows,
            max(scorer.scratch_per_step + scorer.scratch, 8 * (rows + 1)),
        )
        # Edges read up to a vector past a step of the tape, so it has a step to spare at either end.
        *offsets, self._vectors = itertools.accumulate((N_LIMITS, d, n, 2 * rows, rows, 4 * stride, scratch))
        setup = np.array([route.forward.address, route.report.address, n, d, rows, stride, *offsets])
        self.problem, self.form, self.memory = problem, form, np.zeros(LOGS + n)
        self._model = (setup, *packed[:2], scorer.table, scorer.support, problem.priors, self.memory)
        self._compiled, self._guards = _advance(), scorer.guards

    def step(self, values: Array, known: States, output: Array) -> int:
        """Take flat float64 rows. Returns how many were possible, or -1 for a value outside the support."""
        workspace = threads.workspace(self._vectors)
        if not self._guards:
            return self._compiled(workspace, *self._model, values, known, self.form, output)
        trial = self.memory.copy()  # a family written in Python reports its failures only afterwards
        with guarded(self._guards):
            taken = self._compiled(workspace, *self._model[:-1], trial, values, known, self.form, output)
        self.memory[:] = trial
        return taken

    def run(self, batch: Batch) -> tuple[Array, int]:
        """Like `step`, for any number of rows. Unless it can take them all, it takes none."""
        if self.form != BACK_POINTERS and len(batch.values) >= _WORTH_LANES:
            table = self._in_lanes(batch)
            if table is not None:
                return table, len(table)
        before, n = self.memory.copy(), self.problem.n_states
        table, taken = np.empty((len(batch.values), n)), 0
        try:
            for first, stop in spans(len(table), 100 + self.problem.n_edges):
                values = batch.values[first:stop].astype(np.float64, copy=False).ravel()
                count = self.step(values, batch.known[first:stop], table[first:stop].ravel())
                taken = first + count if count >= 0 else count
                if taken < stop:
                    break
        finally:
            if taken < len(table):
                self.memory[:] = before
        return table, taken

    def _in_lanes(self, batch: Batch) -> Array | None:
        problem, outcome = onward(self.problem, self.memory), None
        try:
            if self.form == PROBABILITIES and problem.summing_route is SCALED:
                outcome = inference.run(problem, inference.FILTER, batch)
            if outcome is not None and outcome.output[-1].min() > _VOUCHED:
                logs = np.log(outcome.output[-1])
            else:
                outcome = inference.run(problem, inference.LOG_FILTER, batch)
                logs = outcome.output[-1].copy()
                if self.form == PROBABILITIES:
                    np.exp(np.minimum(outcome.output, 0, out=outcome.output), out=outcome.output)
        except OutsideSupportError:
            return None
        if outcome.log_totals[0] == -INF:
            return None
        self.memory[:LOGS] += len(batch.values), outcome.log_totals[0]
        self.memory[LOGS:] = logs
        return outcome.output

    def close(self) -> Array | None:
        """End the sequence, and return its last vector given that. If it cannot end, nothing happens."""
        ending = self.problem.priors.reshape(-1, self.problem.n_states)[END]
        logs = self.memory[LOGS:] + ending
        total = logs.max() if self.form == BACK_POINTERS else np.logaddexp.reduce(logs)
        if total == -INF:
            return None
        self.memory[STEPS], self.memory[TOTAL] = 0, self.memory[TOTAL] + (total if ending.any() else 0)
        return logs - total


def onward(problem: Problem, memory: Array, closes: bool = False) -> Problem:
    """What the rows after a filter's `memory` pose: they start from its prediction, and need not end."""
    n, problem = problem.n_states, copy.copy(problem)  # which shares the packed transitions
    priors = problem.priors.reshape(-1, n).copy()
    if memory[STEPS]:
        priors[START] = np.logaddexp.reduce(arrivals(problem)[:n, :n] + memory[LOGS:], axis=1)
    if not closes:
        priors[END] = 0
    problem.priors = priors.ravel()
    return problem
