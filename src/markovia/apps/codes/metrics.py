"""Branch metrics: the engine's scorer for words of bits, given a log-likelihood ratio for each bit.

A word loses the size of each ratio that it contradicts. Unlike a correlation, that never adds a huge ratio to
the paths that agree with it, so certain bits cost the others no precision.
"""

import numpy as np

from markovia.apps.codes.polynomials import Bits
from markovia.engine.compiler import Kernel
from markovia.engine.job import N_FEATURES, N_STATES, PARAMETERS
from markovia.engine.lanes import minimum, splat
from markovia.engine.memory import Floats, Rows, as_ints
from markovia.engine.problem import Compiler
from markovia.engine.scoring import Scorer


# Parameters: for each word and bit, its place in the scratch, which has each bit's score as a 0 and as a 1.
def _score(table: Floats, x: Rows, steps: int, missing: int, out: Rows, scratch: Rows) -> None:
    n_words, width, places = int(table[N_STATES]), int(table[N_FEATURES]), as_ints(table + PARAMETERS)
    for t in range(steps):
        for bit in range(width):  # NaN, an erasure, scores 0 both ways
            scratch[2 * bit] = minimum(x[t * width + bit], 0.0)
            scratch[2 * bit + 1] = minimum(0.0 - x[t * width + bit], 0.0)
        for word in range(n_words):
            total = splat(0.0)
            for bit in range(width):
                total += scratch[places[word * width + bit]]
            out[t * n_words + word] = total


_SCORE = Kernel(_score)


def word_scorer(words: Bits) -> Compiler:
    """Scores each row of `words`. There is nothing to learn, so it collects no statistics."""
    n_words, width = words.shape
    places = (words + 2 * np.arange(width, dtype=np.int64)).ravel().view(np.float64)
    table = np.concatenate([np.array([_SCORE.address, 0, n_words, width], np.float64), places])
    scorer = Scorer(table, np.tile([-np.inf, np.inf, 1.0], width), width, 0, 0, 2 * width, words.size)
    return lambda _collecting: scorer
