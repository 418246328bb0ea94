"""Finding the classes within a stream, by decoding with all of their models joined in a loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import block_diag

import markovia as mk
from markovia.apps.classify.cases import Indices
from markovia.data.parameters import Array

# The log-probability lost by starting an example, for each row of a usual one. Without such a price,
# a few rows that happen to look like another class would become an example of it.
_PRICE = 0.25
_DEAREST = 600.0  # its probability is still a float
_SHORTEST = 0.3  # of the class's mean length


def stretches(models: Sequence[mk.HMM], mean_lengths: Array, features: Array) -> Indices:
    """(found, 2): each example's first row and the row after its last. The last model is the background."""
    owners = np.repeat(np.arange(len(models)), [model.n_states for model in models])
    within = block_diag(*(m.transitions / m.transitions.sum(axis=1, keepdims=True) for m in models))
    price = min(_PRICE * mean_lengths.mean(), _DEAREST)
    chances = np.append(np.full(len(mean_lengths), np.exp(-price) / len(mean_lengths)), 1)
    entries = np.concatenate([model.start for model in models]) * (chances / chances.sum())[owners]
    stays = np.append(mean_lengths, mean_lengths.mean()) + 1
    # An example of a left-to-right model must reach its last state, or halves of examples would count.
    leaving = np.concatenate(
        [
            np.full(m.n_states, 1 / stay) if m.end is None else np.eye(m.n_states)[-1] * m.end
            for m, stay in zip(models, stays, strict=True)
        ]
    )
    moves = within * (1 - leaving[:, None]) + leaving[:, None] * entries
    path = mk.HMM(start=entries, transitions=moves, emissions=_joined(models)).viterbi(features).states
    starts = np.flatnonzero(np.append(True, within[path[:-1], path[1:]] == 0))
    found, owner = np.column_stack([starts, np.append(starts[1:], len(path))]), owners[path[starts]]
    return found[np.diff(found)[:, 0] >= _SHORTEST * np.append(mean_lengths, np.inf)[owner]]


def _joined(models: Sequence[mk.HMM]) -> mk.Gaussian:
    parts: list[dict[str, Any]] = [model.emissions.arguments() for model in models]
    names = [name for name, value in parts[0].items() if isinstance(value, np.ndarray)]
    joined: dict[str, Any] = {name: np.concatenate([part[name] for part in parts]) for name in names}
    return mk.Gaussian(**joined)
