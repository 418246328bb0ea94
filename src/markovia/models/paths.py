"""More than one path: the k best, samples from the posterior, the most accurate, and their entropy."""

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array, Seed, generator, whole_number
from markovia.engine import inference, retrace
from markovia.engine.job import END, START, Request
from markovia.engine.layout import LOG_PROBABILITIES
from markovia.engine.pieces import Batch
from markovia.engine.problem import Problem
from markovia.models.dataset import Dataset

States = NDArray[np.int64]

_RELATIVE_VITERBI_TABLE = Request(LOG_PROBABILITIES, decodes=True)


def _trellis(problem: Problem, data: Dataset, decodes: bool = False) -> tuple[float, retrace.Trellis]:
    """The likelihood or the best path's score, and the forward pass's table."""
    total, table = (
        (inference.BEST_SCORE, _RELATIVE_VITERBI_TABLE)
        if decodes
        else (inference.LIKELIHOOD, inference.LOG_FILTER)
    )
    log_total, _ = data.explain(problem, total)  # tables know nothing of the end, which can be impossible
    lengths = data.observations.sequence_lengths()
    return log_total, retrace.Trellis.of(problem, data.run(problem, table).output, lengths)


def best_paths(problem: Problem, data: Dataset, k: int) -> tuple[States, Array]:
    k = whole_number("k", k, 1)
    best, trellis = _trellis(problem, data, decodes=True)
    states, shortfalls = retrace.rank(trellis, k)
    return states, best - shortfalls


def sample_paths(problem: Problem, data: Dataset, n_paths: int, seed: Seed) -> tuple[States, Array]:
    n_paths, rng = whole_number("n_paths", n_paths, 1), generator(seed)
    log_likelihood, trellis = _trellis(problem, data)
    states, log_posteriors = retrace.draw(trellis, n_paths, rng)
    return states, log_likelihood + log_posteriors


def path_entropy(problem: Problem, data: Dataset) -> float:
    return retrace.entropy(_trellis(problem, data)[1])


def most_accurate(problem: Problem, data: Dataset, smoothed: Array) -> States:
    """The possible path with the most states right on average.

    That is Viterbi's path if a state scores its posterior, and every move that is allowed scores 0.
    """
    from markovia.emissions.log_scores import LogScores

    # A posterior of 0 may have underflowed, and be the only bridge between two likely states.
    smoothed[np.isneginf(data.run(problem, inference.LOG_FILTER).output)] = -np.inf
    n, moves = problem.n_states, np.sign(problem.transitions)
    priors = np.isfinite(problem.priors).reshape(-1, n).astype(float)
    allowed = Problem(priors[START], moves, priors[END], lambda: problem.forgets, LogScores(n).scorer)
    return inference.run(allowed, inference.VITERBI, Batch(smoothed, data.batch.lengths)).output
