"""Transitions as lists of edges, so that time follows their number.

An edge joins a row to one vector of the neighbouring step. In lanes that is another state's row, and the edge
has one weight. Across it is eight states in a run, which may straddle two rows or reach up to seven places
past either end, and the edge is eight cells of one diagonal of the matrix.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import inline
from markovia.engine.lanes import LANES, Vector, splat
from markovia.engine.layout import Chain, Links
from markovia.engine.memory import Rows, as_floats, as_rows


class Edges(NamedTuple):
    places: NDArray[np.int64]  # each row's first edge, then each edge's offset in floats
    weights: NDArray[np.float64]  # (edges, 1) in lanes and (edges, 8) across
    cells: tuple[NDArray[np.intp], NDArray[np.intp]]  # where the matrix's non-zero entries lie in `weights`


def list_edges(matrix: NDArray[np.float64], across: bool) -> Edges:
    """The edges of each row of the matrix, by ascending column."""
    n_states = len(matrix)
    state, other = np.nonzero(matrix)
    row, lane = np.divmod(state, LANES if across else 1)
    offset = other - lane if across else other * LANES
    span = (n_states + 2) * LANES
    keys, edge = np.unique(row * span + offset + LANES, return_inverse=True)
    weights = np.zeros((len(keys), LANES if across else 1))
    weights[edge, lane] = matrix[state, other]
    n_rows = -(-n_states // LANES) if across else n_states
    firsts = np.searchsorted(keys, np.arange(n_rows + 1) * span)
    return Edges(np.concatenate([firsts, keys % span - LANES]), weights, (edge, lane))


@inline
def offset_of(chain: Chain, links: Links, edge: int) -> int:
    return links.places[chain.rows + 1 + edge]


@inline
def neighbour(values: Rows, offset: int) -> Vector:
    return as_rows(as_floats(values) + offset)[0]


@inline
def weight(chain: Chain, links: Links, k: int) -> Vector:
    return as_rows(links.weights)[k] if chain.across else splat(links.weights[k])
