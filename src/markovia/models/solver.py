"""A chain and its emissions, as the problem or problems that the engine solves."""

import itertools
import numbers
from collections.abc import Iterator
from functools import cached_property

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
        self._approximations: dict[tuple[int, int], tuple[Solver, Problem | None]] = {}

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
            return self._run_widening(request, batch, 0)[1]
        if batch.known.ndim == 2:
            outcome = inference.run(self._by_chain, request._replace(by_node=True), batch)
        else:
            outcome = inference.run(self.problem, request, batch)
        if (counts := outcome.statistics) is None:
            return outcome
        if self.emissions.memory:
            counts = remembering.folded(counts, self.chain.graph)
        return outcome._replace(statistics=self.chain.fold(counts))

    def bounded(self, request: Request, batch: Batch, ahead: int = 0) -> "Solver":
        """A solver whose one `problem` is exact for this request and `ahead` more steps, to work by node."""
        return self._run_widening(request, batch, ahead)[0] if self.chain.unbounded else self

    def _run_widening(self, request: Request, batch: Batch, ahead: int) -> tuple["Solver", Outcome]:
        longest = ahead + (len(batch.values) if batch.lengths is None else int(batch.lengths.max()))
        for solver, strict in self._widenings(longest):
            outcome = solver.run(request, batch)
            if strict is None or _agree(solver.problem, strict, request, batch, outcome):
                break
        return solver, outcome

    def _widenings(self, longest: int) -> Iterator[tuple["Solver", Problem | None]]:
        spare = max(longest.bit_length() - 3, 0)  # rounding up lets similar lengths share a graph
        longest = ((longest >> spare) + 1) << spare
        for level in itertools.count():
            if (longest, level) not in self._approximations:
                chain, strict = self.chain.approximation(longest, level)
                solver = Solver(chain, self.emissions, self.beam)
                self._approximations[longest, level] = (
                    solver,
                    None if strict is None else solver._problem_of(strict),
                )
            yield self._approximations[longest, level]


def _agree(loose: Problem, strict: Problem, request: Request, batch: Batch, outcome: Outcome) -> bool:
    """Whether the paths that `strict` lacks have no weight. A filter must not need them at any row."""
    if request.form and not request.backward:
        ours, theirs = (inference.run(p, inference.RUNNING_LIKELIHOOD, batch).output for p in (loose, strict))
        n_rows = np.int64(1)
    else:
        total = inference.BEST_SCORE if request.decodes else inference.LIKELIHOOD
        ours, theirs = outcome.log_totals, inference.run(strict, total, batch).log_totals
        n_rows = np.int64(len(batch.values)) if batch.lengths is None else batch.lengths  # type: ignore[assignment]
    return bool((theirs >= ours - _ROUNDING * (n_rows + np.abs(ours))).all())
