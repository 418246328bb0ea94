"""The sizes of a sweep's blocks, tape and workspace."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.job import Regions, Request, Settings
from markovia.engine.lanes import LANES
from markovia.engine.layout import LOG_TOTAL, N_LIMITS
from markovia.engine.routes.route import Route
from markovia.engine.transfer import reader

_BLOCK_VECTORS = 256  # of scores, so that a block stays in the first-level cache
_TAPE_VECTORS = 1_000_000  # 64 MB; longer runs are recomputed from checkpoints
_WINDOW_VECTORS = 1 << 12


class Geometry(NamedTuple):
    record: NDArray[np.int64]  # `Settings`, then `Regions`
    n_sums: int
    vectors: int  # of workspace


@functools.lru_cache(maxsize=512)
def geometry(
    route: Route,
    request: Request,
    across: bool,
    has_seams: bool,
    has_known: bool,
    dtype: np.dtype[Any],
    n_states: int,
    n_counts: int,
    sizes: tuple[int, int, int, int],
    length: int,
) -> Geometry:
    """The settings and workspace for pieces of up to `length` steps."""
    n_features, n_statistics, scratch_per_step, scratch = sizes
    rows = -(-n_states // LANES) if across else n_states
    stride = 2 + route.depth * rows
    steps = max(16, _BLOCK_VECTORS // (n_states + n_features) // LANES * LANES)  # of each lane
    if across:
        steps = max(4, min(steps, _BLOCK_VECTORS // LANES // rows))
    block = steps * LANES if across else steps
    window = block
    if request.backward:
        fits = length * stride <= _TAPE_VECTORS
        window *= -(-length // block) if fits else max(1, _WINDOW_VECTORS // (block * stride))
    if request.counting or not (request.form or request.backward):
        width = 0
    else:
        width = 1 if request.form == LOG_TOTAL or (request.decodes and request.backward) else n_states
    settings = Settings(
        route.forward.address,
        route.backward.address if request.backward else 0,
        route.report.address,
        reader(dtype).address,
        n_states,
        n_features,
        rows,
        int(across),
        stride,
        block,
        window,
        request.form,
        width,
        int(request.decodes),
        int(has_seams),
        int(has_known),
        n_counts,
        n_counts + 2 * n_states + n_statistics if request.counting else 0,
    )
    vectors = Regions(
        limits=N_LIMITS,
        carry=stride,
        staging=steps * max(n_features, width),
        x=steps * n_features,
        by_lane=steps * n_states if across else 0,
        scores=block * rows,
        out=block * rows,
        scratch=max(
            steps * scratch_per_step + scratch, (2 * (rows + 1) if request.counting else rows) * block
        ),
        checkpoints=(length // window + 1) * stride if request.backward else 0,
        tape=(window + 1) * stride,
    )
    # Transposes work on whole tiles, so each region has a tile to spare.
    *offsets, size = itertools.accumulate((count + LANES for count in vectors), initial=0)
    return Geometry(np.array([*settings, *offsets], np.int64), settings.n_sums, size)
