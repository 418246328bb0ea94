"""What the sweep needs of a recursion."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import Kernel


class Packed(NamedTuple):
    """A transition matrix as one recursion reads it; see `layout.Links`."""

    places: NDArray[np.int64]
    weights: NDArray[np.float64]
    n_counts: int = 0  # floats in which the backward pass counts moves
    unpack_counts: Callable[[NDArray[np.float64]], NDArray[np.float64]] | None = None  # to (N, N)


Packer = Callable[[NDArray[np.float64], bool], Packed]  # (transitions, across)


@dataclass(frozen=True, eq=False)
class Route:
    forward: Kernel  # (chain, block) -> 1, or 0 if it cannot vouch for the result
    backward: Kernel  # (chain, block): writes posteriors, or the path, to `block.out`
    report: Kernel  # (chain, block, form): writes the forward pass's values to `block.out`
    pack_incoming: Packer
    pack_outgoing: Packer
    depth: int  # vectors of tape per row and step
    edge_cost: int  # vector operations per edge; 0 where the whole matrix is multiplied
    decodes: bool = False
