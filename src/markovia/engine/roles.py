"""What each emitting node stands for: the state that scores it, and the state under which it is reported."""

import functools

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.engine.lanes import LANES
from markovia.errors import ModelError

Indices = NDArray[np.int64]

MOST_NODES = 1 << 27  # kernels index the floats of a step with 32 bits


def checked_indices(name: str, given: ArrayLike, shape: tuple[int, ...], lowest: int, stop: int) -> Indices:
    """A read-only copy, which kernels can index with unchecked."""
    array = np.asarray(given)
    if array.shape != shape or (array.size and array.dtype.kind not in "iu"):
        raise ModelError(f"{name} must be integers of shape {shape}, not {array.dtype} of {array.shape}")
    if array.size and not lowest <= array.min() <= array.max() < stop:
        wrong = array[(array < lowest) | (array >= stop)][0]
        raise ModelError(f"{name} has {wrong}, but must lie between {lowest} and {stop - 1}")
    indices = array.astype(np.int64, order="C")
    indices.flags.writeable = False
    return indices


class Roles:
    """Maps from nodes, each the identity unless it is given. See `Topology` for their meanings."""

    def __init__(
        self,
        n_nodes: int,
        scored_as: ArrayLike | None = None,
        reported_as: ArrayLike | None = None,
        start_classes: ArrayLike | None = None,
        n_states: int | None = None,
    ) -> None:
        if not 1 <= n_nodes <= MOST_NODES:
            raise ModelError(f"a graph has from 1 to {MOST_NODES:,} nodes, not {n_nodes:,}")
        nodes, each = np.arange(n_nodes), (n_nodes,)
        reported = np.asarray(nodes if reported_as is None else reported_as)
        maps = (*each, max(reported.shape[1], 1)) if reported.ndim == 2 else each
        self.n_nodes = n_nodes
        self.scored_as = checked_indices(
            "scored_as", nodes if scored_as is None else scored_as, each, 0, MOST_NODES
        )
        self.reported_as = checked_indices("reported_as", reported, maps, 0, n_states or MOST_NODES)
        self.start_classes = checked_indices(
            "start_classes",
            np.full(each, -1) if start_classes is None else start_classes,
            each,
            -1,
            MOST_NODES,
        )
        self.n_scored = int(self.scored_as.max()) + 1
        self.n_states = n_states or int(self.reported_as.max()) + 1
        self.n_maps = self.reported_as.size // n_nodes
        self.spreads = not np.array_equal(self.scored_as, nodes)
        self.pools = self.n_states != n_nodes or not np.array_equal(self.reported_as, nodes)

    @functools.cached_property
    def table(self) -> NDArray[np.float64]:
        """For kernels: the start classes, then each column of `reported_as`, all in whole vectors."""
        table = np.full((1 + self.n_maps, -(-self.n_nodes // LANES) * LANES), -1.0)
        table[:, : self.n_nodes] = np.column_stack([self.start_classes, self.reported_as]).T
        return table.ravel()


@functools.lru_cache(maxsize=64)
def plain_roles(n_nodes: int) -> Roles:
    return Roles(n_nodes)
