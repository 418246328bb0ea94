"""Data that a model could have produced in place of the user's, for checks and bootstraps."""

import numpy as np
from numpy.typing import NDArray

from markovia.chains.markov import MarkovChain
from markovia.data.sequences import Observations
from markovia.models.dataset import Dataset
from markovia.models.hmm import HMM

Indices = NDArray[np.int64]


def simulate_like(
    hmm: HMM, data: Dataset, rng: np.random.Generator, copies: int = 1
) -> tuple[Observations, Indices, Indices]:
    """Sequences with the lengths and gaps of `data`, their states, and the row that each row stands for.

    A chain with end probabilities draws its own lengths, and each row then stands for a random one.
    """
    lengths, n_rows = np.tile(data.observations.sequence_lengths(), copies), len(data.batch.values)
    if hmm.end is None:
        states, rows = _paths(hmm.chain, lengths, rng), np.tile(np.arange(n_rows), copies)
    else:
        walk = hmm.chain.sample(n_sequences=len(lengths), seed=rng)
        states, lengths, rows = walk.states, walk.lengths, rng.integers(n_rows, size=len(walk.states))
    values = hmm.emissions.sample(states, rng)
    if (gaps := np.isnan(data.batch.values)).any():
        values = values.astype(np.float64 if values.dtype.kind == "f" else object)
        values[gaps[rows]] = np.nan
    observations = Observations(values, data.observations.columns)
    observations.lengths = lengths if len(lengths) > 1 or data.batch.lengths is not None else None
    return observations, states, rows


def _paths(chain: MarkovChain, lengths: Indices, rng: np.random.Generator) -> Indices:
    """Sequences within a factor of two in length are drawn together, and cut short."""
    states, sizes = np.empty(lengths.sum(), np.int64), np.frexp(lengths)[1]
    for size in np.unique(sizes):
        wanted = lengths[sizes == size]
        drawn = chain.sample(int(wanted.max()), n_sequences=len(wanted), seed=rng).states
        states[np.repeat(sizes == size, lengths)] = drawn[(np.arange(wanted.max()) < wanted[:, None]).ravel()]
    return states
