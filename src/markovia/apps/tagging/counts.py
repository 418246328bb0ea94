"""What a tagger remembers of its training text, and how counts become smooth distributions."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.errors import MarkoviaError

Indices = NDArray[np.int64]

_MOST_TAGS = 256  # transitions take the cube of this
_MOST_CELLS = 50_000_000  # different words times tags


class Events(NamedTuple):
    """How often a word had a tag, between a tag and another tagged word.

    The boundary of a sentence is one more word, with one more tag.
    """

    before: Indices
    word: Indices
    tag: Indices
    next_word: Indices
    after: Indices
    times: Indices


def check_size(n_words: int, n_tags: int, error: type[MarkoviaError]) -> None:
    if n_tags > _MOST_TAGS:
        raise error(f"there are {n_tags:,} different tags, and the most is {_MOST_TAGS}")
    if n_words * n_tags > _MOST_CELLS:
        most = f"with {n_tags} tags the most is {_MOST_CELLS // n_tags:,}"
        raise error(f"there are {n_words:,} different words, and {most}")


def tally(shape: tuple[int, ...], cells: tuple[Indices, ...], weights: NDArray[Any]) -> Array:
    sums = np.bincount(np.ravel_multi_index(cells, shape), weights, math.prod(shape))
    return sums.astype(np.float64, copy=False).reshape(shape)


def grouped(*keys: Indices) -> tuple[Indices, Indices]:
    """One member of each group that agrees in all keys, in the keys' order, and each item's group."""
    joint = np.ravel_multi_index(keys, [key.max(initial=0) + 1 for key in keys])
    _, members, groups = np.unique(joint, return_index=True, return_inverse=True)
    return members, groups


def interpolated(counts: Array, prior: Array | float, strength: float) -> Array:
    """Witten and Bell's rule: the more different outcomes a row has, the more its prior weighs."""
    weight = strength * np.maximum(np.minimum(counts, 1).sum(axis=-1, keepdims=True), 1)
    return (counts + weight * prior) / (counts.sum(axis=-1, keepdims=True) + weight)
