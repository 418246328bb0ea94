"""One run of the compiled sweep over a table of pieces: its sizes, its tasks and its threads."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine import threads
from markovia.engine.job import FIRST, INEXACT, INTERRUPTED, INVALID, STOP, Regions, Settings
from markovia.engine.lanes import LANES
from markovia.engine.layout import LOG_TOTAL, N_LIMITS
from markovia.engine.pieces import Batch
from markovia.engine.problem import Problem, Scorer
from markovia.engine.routes.route import Route
from markovia.engine.sweep import sweep
from markovia.engine.transfer import reader

_BLOCK_VECTORS = 256  # of scores, so that a block stays in the first-level cache
_TAPE_VECTORS = 1 << 19  # 32 MB; longer runs are recomputed from checkpoints
_WINDOW_VECTORS = 1 << 12
_MOST_TASKS = 256

_NO_FLOATS = np.zeros(0)
_ONE_TASK = np.arange(2)


class OutsideSupportError(Exception):
    """An observation that the family cannot produce. The engine does not say which."""


class InexactError(Exception):
    """The route cannot vouch for its result."""


class Request(NamedTuple):
    """What a sweep computes besides each piece's log-likelihood."""

    form: int = 0  # the forward pass's output; see `layout`
    backward: bool = False
    counting: bool = False
    decodes: bool = False


class Statistics(NamedTuple):
    """Expected counts, and the emissions' sufficient statistics."""

    starts: NDArray[np.float64]
    moves: NDArray[np.float64]
    ends: NDArray[np.float64]
    emissions: NDArray[np.float64]


def step_cycles(problem: Problem, route: Route, across: bool) -> float:
    """A rough cost of one step forward, which serves to choose layouts and to share out work."""
    n = problem.n_states
    moves = route.edge_cost * problem.n_edges or n * n
    in_lanes = moves + 20 * n + problem.scorer(False).cycles
    return (in_lanes + moves) / LANES + 60 if across else in_lanes + 20


@functools.lru_cache(maxsize=512)
def _geometry(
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
) -> tuple[Settings, Regions, int]:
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
        scratch=max(steps * scratch_per_step + scratch, 2 * (rows + 1) * block if request.counting else 0),
        checkpoints=(length // window + 1) * stride if request.backward else 0,
        tape=(window + 1) * stride,
    )
    # Transposes work on whole tiles, so each region has a tile to spare.
    *offsets, size = itertools.accumulate((count + LANES for count in vectors), initial=0)
    return settings, Regions(*offsets), size


def _tasks(lengths: NDArray[np.int64], n_pieces: int, size: int, n_tasks: int) -> NDArray[np.int64]:
    """Ranges of whole groups, of about equal work. `lengths` has each group's longest piece."""
    work = np.cumsum(lengths)
    cuts = np.unique(np.searchsorted(work, np.arange(n_tasks + 1) * int(work[-1]) // n_tasks, side="right"))
    return np.minimum(cuts * size, n_pieces)


def launch(
    problem: Problem,
    route: Route,
    request: Request,
    across: bool,
    batch: Batch,
    pieces: NDArray[np.int64],
    priors: NDArray[np.float64],
    log_totals: NDArray[np.float64],
    seams: NDArray[np.float64],
    output: NDArray[np.float64],
) -> Statistics | None:
    """Run pieces, sorted longest first, into the last three arrays, which are flat and start at zero.

    Tasks depend on the data and the model alone, and are summed in order, so threads change no result.
    """
    scorer: Scorer = problem.scorer(request.counting)
    incoming = problem.packed(route, across, False)
    outgoing = problem.packed(route, across, True) if request.backward else incoming
    n_counts = outgoing.n_counts if request.counting else 0
    length = pieces.item(0, STOP) - pieces.item(0, FIRST)
    rounding = 1 << max(length.bit_length() - 3, 6)  # lets similar lengths share a geometry
    settings, regions, size = _geometry(
        route,
        request,
        across,
        len(seams) > 0,
        len(batch.known) > 0,
        batch.values.dtype,
        problem.n_states,
        n_counts,
        scorer[2:6],
        -(-length // rounding) * rounding,
    )

    cycles = step_cycles(problem, route, across) * (3 if request.backward else 1)
    if len(pieces) == 1:
        tasks, cycles = _ONE_TASK, cycles * length
    else:
        group = 1 if across else LANES
        lengths = pieces[::group, STOP] - pieces[::group, FIRST]
        cycles *= int(lengths.sum())
        n_tasks = cycles // (threads.SMALL_JOB / 4 + 200 * settings.n_sums)
        tasks = _tasks(lengths, len(pieces), group, int(min(max(n_tasks, 2), _MOST_TASKS)))

    sums = np.zeros((len(tasks) - 1) * settings.n_sums) if request.counting else _NO_FLOATS
    control = np.zeros(4, np.int64)
    arguments = (
        *(settings, regions, incoming.index, incoming.weights, outgoing.index, outgoing.weights, priors),
        *(
            scorer.table,
            scorer.support,
            batch.values.ravel().view(np.uint8),
            batch.known,
            pieces.ravel(),
            tasks,
        ),
        *(log_totals, seams, sums, output, control),
    )
    compiled = sweep()
    if cycles < threads.SMALL_JOB:
        compiled(threads.workspace(size), *arguments)
    else:
        threads.share(
            lambda: compiled(threads.workspace(size), *arguments),
            len(tasks) - 1,
            cycles,
            interrupt=lambda: control.put(INTERRUPTED, 1),
        )
    if control[INVALID]:
        raise OutsideSupportError
    if control[INEXACT]:
        raise InexactError
    if not request.counting or outgoing.unpack_counts is None:
        return None
    total, n = sums.reshape(-1, settings.n_sums).sum(axis=0), problem.n_states
    rest = total[n_counts:]
    return Statistics(rest[:n], outgoing.unpack_counts(total[:n_counts]), rest[n : 2 * n], rest[2 * n :])
