"""A chain and its emissions, as the problem or problems that the engine solves."""

import itertools
import numbers
from functools import cached_property
from typing import NamedTuple

import numpy as np

from markovia.chains import remembering
from markovia.chains.base import Chain
from markovia.emissions.base import Emissions
from markovia.engine import inference
from markovia.engine.graph import Graph
from markovia.engine.inference import Outcome
from markovia.engine.job import Request
from markovia.engine.pieces import Batch
from markovia.engine.problem import Problem
from markovia.errors import ModelError

_ROUNDING = 1e-12  # of a log-likelihood, for each row and each unit of its size


class Solver:
    """Runs requests exactly, whatever the kind of chain. Counts come back as its M-step takes them."""

    def __init__(self, chain: Chain, emissions: Emissions, beam: float | None = None) -> None:
        if beam is not None and not (isinstance(beam, numbers.Real) and 0 < beam < np.inf):
            raise ModelError(f"beam is a width in nats, such as 20, and must be above 0, not {beam!r}")
        if emissions.memory and chain.wide_labels:
            chain.refuse(f"{type(emissions).__name__} emissions")
        self.chain, self.emissions, self.beam = chain, emissions, beam
        self._approximations: dict[tuple[int, int], tuple[Solver, _Strict | None]] = {}

    @cached_property
    def problem(self) -> Problem:
        """For an unbounded chain, this is exact only for data that need no freakishly long stay."""
        return self._problem_of(self.chain.graph)

    @cached_property
    def _by_chain(self) -> Problem:
        """Labels for several chains pin the graph that tells them apart. Its nodes are the states."""
        return self._problem_of(self.chain.graph_by_chain)  # type: ignore[attr-defined]

    def _problem_of(self, graph: Graph) -> Problem:
        if self.emissions.memory:
            graph = remembering.expanded(graph, self.emissions.n_states, self.emissions.memory)
        return Problem(graph, self.emissions.scorer, self.chain.edge_scorer, beam=self.beam)

    def run(self, request: Request, batch: Batch) -> Outcome:
        if self.chain.unbounded:
            _, solver, outcome = self._widened(request, batch, _longest(batch))
        else:
            solver, outcome = self, self._by_edge(request, batch)
        if outcome.statistics is None:
            return outcome
        return outcome._replace(statistics=solver.chain.fold(outcome.statistics))

    def _by_edge(self, request: Request, batch: Batch) -> Outcome:
        """With counts for the chain's own graph."""
        if batch.known.ndim == 2:
            return inference.run(self._by_chain, request._replace(by_node=True), batch)
        outcome = inference.run(self.problem, request, batch)
        if self.emissions.memory and outcome.statistics is not None:
            return outcome._replace(statistics=remembering.folded(outcome.statistics, self.chain.graph))
        return outcome

    def bounded(self, request: Request, batch: Batch, ahead: int = 0) -> "Solver":
        """A solver whose one `problem` is exact for this request and `ahead` more steps, to work by node."""
        if not self.chain.unbounded:
            return self
        level = self._widened(request, batch, _longest(batch, ahead))[0]
        # The stay in progress may be nearly as old as the data needed, and it goes on from there.
        return self._approximation(_longest(batch, ahead), level + (ahead > 0))[0]

    def _widened(self, request: Request, batch: Batch, longest: int) -> tuple[int, "Solver", Outcome]:
        """The first approximation that is exact for these data, with its level and its outcome."""
        for level in itertools.count():
            solver, strict = self._approximation(longest, level)
            outcome = solver._by_edge(request, batch)
            if strict is None or solver._needs_no_more(strict, request, batch, outcome):
                break
        return level, solver, outcome

    def _approximation(self, longest: int, level: int) -> tuple["Solver", "_Strict | None"]:
        if (longest, level) not in self._approximations:
            chain, graph = self.chain.approximation(longest, level)
            solver = Solver(chain, self.emissions, self.beam)
            strict = None if graph is None else _Strict(graph, solver._problem_of(graph))
            self._approximations[longest, level] = solver, strict
        return self._approximations[longest, level]

    def _needs_no_more(self, strict: "_Strict", request: Request, batch: Batch, outcome: Outcome) -> bool:
        """Whether the paths that `strict` lacks have no weight. A filter must not need them at any row."""
        ours, n_rows = outcome.log_totals, len(batch.values) if batch.lengths is None else batch.lengths
        if outcome.statistics is not None:  # which say so without another pass
            lightest = 1.0 if batch.weights is None else batch.weights.min()
            used = outcome.statistics.moves[strict.graph.weights == 0].sum() / lightest
            return bool(np.isneginf(ours).any() or used <= _ROUNDING * np.sum(n_rows + np.abs(ours)))
        if request.form and not request.backward:
            problems, n_rows = (self.problem, strict.problem), 1
            ours, theirs = (inference.run(p, inference.RUNNING_LIKELIHOOD, batch).output for p in problems)
        else:
            total = inference.BEST_SCORE if request.decodes else inference.LIKELIHOOD
            theirs = inference.run(strict.problem, total, batch).log_totals
        return bool((theirs >= ours - _ROUNDING * (n_rows + np.abs(ours))).all())


class _Strict(NamedTuple):
    """A chain without the paths that its graph only approximates."""

    graph: Graph
    problem: Problem


def _longest(batch: Batch, ahead: int = 0) -> int:
    """Rounded up, so that similar lengths share a graph."""
    longest = ahead + (len(batch.values) if batch.lengths is None else int(batch.lengths.max()))
    spare = max(longest.bit_length() - 3, 0)
    return ((longest >> spare) + 1) << spare
