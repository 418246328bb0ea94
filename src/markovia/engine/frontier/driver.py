"""The frontier's entry points: one that runs sequences, and one that counts the possible states."""

from markovia.engine.compiler import call, entry_point, inline
from markovia.engine.elementary import INF
from markovia.engine.frontier.backward import run_backward, trace_back
from markovia.engine.frontier.forward import STOPPED, run_forward
from markovia.engine.frontier.search import EDGE, N_SIZES, Buffers, Edges, Search, Sizes
from markovia.engine.job import N_FEATURES, N_STATES, NEXT_TASK, SCORE
from markovia.engine.lanes import LANES, lane_sum, splat, where
from markovia.engine.layout import fill
from markovia.engine.memory import (
    ByteArray,
    FloatArray,
    IntArray,
    as_floats,
    as_ints,
    as_rows,
    fetch_add,
    pointer,
    read_record,
)
from markovia.engine.transfer import load_rows, whole_vectors

_CREDIT_STEPS = 32  # of allowance, that a task begins with


@inline
def _run_widening(search: Search, first: int, stop: int, beam: float) -> float:
    """A beam may drop the only way through, so it is widened before a sequence is called impossible."""
    while True:
        log_total = run_forward(search, first, stop, beam)
        if log_total > -INF or beam == INF:
            return log_total
        beam = 4 * beam + 10 if beam < 1000 else INF


@entry_point
def search_sequences(
    workspace: FloatArray,
    record: IntArray,
    places: IntArray,
    logs: FloatArray,
    table: FloatArray,
    support: FloatArray,
    roles: FloatArray,
    beam: float,
    data: ByteArray,
    known: IntArray,
    bounds: IntArray,
    weights: FloatArray,
    tasks: IntArray,
    log_totals: FloatArray,
    sums: FloatArray,
    output: FloatArray,
    control: IntArray,
) -> None:
    """Take tasks, each a range of sequences, until none is left. Each thread has its own workspace."""
    sizes, at = read_record(pointer(record), Sizes), read_record(pointer(record) + N_SIZES, Buffers)
    base, n_edges = as_rows(pointer(workspace)), sizes.n_edges
    targets = pointer(places) + (sizes.n_all + 2)
    layers = targets + (2 * n_edges + sizes.n_all + 1)
    search = Search(
        sizes,
        Edges(
            pointer(places),
            pointer(logs),
            targets,
            targets + n_edges,
            targets + 2 * n_edges,
            layers,
            layers + sizes.n_all,
            layers + (sizes.n_all + sizes.n_layers),
            pointer(logs) + EDGE * n_edges,
        ),
        pointer(data),
        pointer(known),
        pointer(support),
        pointer(table),
        pointer(roles),
        pointer(output),
        pointer(control),
        as_floats(base + at.staging),
        base + at.x,
        base + at.scores,
        base + at.weights,
        as_floats(base + at.classes) + 1,
        as_ints(base + at.possible),
        base + at.scratch,
        as_floats(base + at.best),
        as_floats(base + at.mass),
        as_ints(base + at.origins),
        as_ints(base + at.queue),
        as_ints(base + at.queued),
        as_ints(base + at.marks),
        as_floats(base + at.tokens),
    )
    fill(base + at.best, whole_vectors(sizes.n_all), -INF)
    fill(base + at.queued, whole_vectors(sizes.n_layers), 0.0)
    search.classes[-1], search.scores[sizes.n_scored + sizes.n_classes] = 0.0, splat(0.0)
    while True:
        task = fetch_add(search.control + NEXT_TASK, 1)
        if task >= len(tasks) - 1:
            return
        search.queued[sizes.n_layers] = _CREDIT_STEPS * sizes.allowance
        for sequence in range(pointer(tasks)[task], pointer(tasks)[task + 1]):
            first, stop = pointer(bounds)[sequence], pointer(bounds)[sequence + 1]
            log_total = _run_widening(search, first, stop, beam)
            pointer(log_totals)[sequence] = log_total
            if log_total == STOPPED:
                return
            if sizes.backward and sizes.decodes:
                trace_back(search, first, stop, log_total > -INF)
            elif sizes.backward and log_total > -INF:
                weight = pointer(weights)[sequence] if len(weights) else 1.0
                if not run_backward(search, first, stop, weight, pointer(sums) + task * sizes.n_sums):
                    return


@entry_point
def possible_share(
    workspace: FloatArray, table: FloatArray, support: FloatArray, values: FloatArray
) -> float:
    """The share of scores that are not -inf, in whole vectors of rows. It is 1 if a value is unsupported."""
    scorer, x = pointer(table), as_rows(pointer(workspace))
    n_scores, n_columns, possible = int(scorer[N_STATES]), int(scorer[N_FEATURES]), splat(0.0)
    for first in range(0, len(values), LANES * n_columns):
        missing = load_rows(pointer(values) + first, LANES, n_columns, pointer(support), x)
        if missing < 0:
            return 1.0
        call(int(scorer[SCORE]), (scorer, x, 1, missing, x + n_columns, x + (n_columns + n_scores + LANES)))
        for k in range(n_scores):
            possible += where(x[n_columns + k] > -INF, 1.0, 0.0)
    return lane_sum(possible) * n_columns / (len(values) * n_scores)
