"""Decoding scores that are given as a matrix, over the moves that a chain allows."""

import numpy as np
from numpy.typing import NDArray

from markovia.engine import inference
from markovia.engine.compiler import Kernel
from markovia.engine.job import END, N_STATES, START
from markovia.engine.layout import copy
from markovia.engine.memory import Floats, Rows
from markovia.engine.pieces import Batch
from markovia.engine.problem import Problem, Scorer


def _score(table: Floats, x: Rows, steps: int, missing: int, out: Rows, scratch: Rows) -> None:
    copy(x, out, steps * int(table[N_STATES]))


_SCORE = Kernel(_score)


def best_allowed(
    problem: Problem, scores: NDArray[np.float64], lengths: NDArray[np.int64] | None
) -> NDArray[np.int64]:
    """The path with the largest sum of (T, N) scores, among those that the problem's chain can take."""
    n = problem.n_states
    scorer = Scorer(
        np.array([_SCORE.address, 0, n, n], float), np.tile([-np.inf, np.inf, 1], n), n, 0, 0, 0, n
    )
    priors, moves = np.isfinite(problem.priors).reshape(-1, n).astype(float), np.sign(problem.transitions)
    allowed = Problem(priors[START], moves, priors[END], lambda: problem.forgets, lambda _: scorer)
    return inference.run(allowed, inference.VITERBI, Batch(scores, lengths)).output
