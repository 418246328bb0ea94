"""Going back over the table that a forward pass left: posterior samples, entropy, and the best paths.

Paths are of emitting nodes. Where several ways through silent nodes join two of them, samples and entropy
count each way as a path of its own, and the best paths take the best way.
"""

import bisect
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine import direct
from markovia.engine.arrivals import (
    Arrivals,
    Moves,
    arrivals,
    arriving,
    backwards,
    edge_logs,
    hand_back,
    load_classes,
    load_step,
    moves_in,
    n_arriving,
    predecessors,
    source_of,
)
from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import INF
from markovia.engine.lanes import LANES, lane_sum, lane_value, maximum, splat
from markovia.engine.layout import fill
from markovia.engine.memory import FloatArray, Floats, IntArray, Rows, as_floats, as_rows, pointer
from markovia.engine.pieces import Batch
from markovia.engine.problem import Problem
from markovia.engine.transfer import whole_vectors

Array = NDArray[np.float64]
States = NDArray[np.int64]

_CALL_WORK = 1 << 25  # vector operations in one call, so that Ctrl-C is not kept waiting


def spans(n_rows: int, work_per_row: int) -> Iterator[tuple[int, int]]:
    """Ranges of rows, each short enough for one call."""
    size = max(_CALL_WORK // work_per_row, 1)
    return ((first, min(first + size, n_rows)) for first in range(0, n_rows, size))


class Trellis(NamedTuple):
    table: Array  # (T, nodes) logs of a forward pass, each row shifted by anything
    class_scores: Array  # (T, classes)
    moves: Arrivals
    closing: States  # 1 at the last row of each sequence

    @classmethod
    def of(cls, problem: Problem, table: Array, lengths: States, batch: Batch | None = None) -> "Trellis":
        """Edge scores need the `batch` that the table came from."""
        assert table.shape[1] == problem.n_nodes, "the table must be by node"
        closing, class_scores = np.zeros(len(table), np.int64), np.zeros((len(table), 0))
        closing[np.cumsum(lengths) - 1] = 1
        if problem.edge_scorer is not None:
            assert batch is not None
            scorer = problem.edge_scorer(False)
            columns = batch.values[:, batch.values.shape[1] - scorer.n_features :]
            class_scores = np.ascontiguousarray(
                direct.log_scores(scorer, columns)[:, : problem.graph.n_classes]
            )
        return cls(table, class_scores, arrivals(problem), closing)

    def bound(self, kernel: Callable[..., Any]) -> Callable[..., Any]:
        """A kernel with the arguments that all here begin with. The last is scratch: [shares][three rows]."""
        scratch = np.zeros((self.moves.n_vectors + 3 * self.moves.row_vectors) * LANES)
        return partial(
            kernel, self.table.ravel(), self.class_scores.ravel(), *self.moves, self.closing, scratch
        )


@inline
def _choose(shares: Floats, count: int, uniform: float) -> tuple[int, float]:
    """The share in which a uniform number falls, and how far into it, which is uniform again."""
    chosen, within = 0, 0.0
    for k in range(count):
        if shares[k] > 0.0:
            chosen, within, uniform = k, uniform, uniform - shares[k]
            if uniform < 0.0:
                break
    return chosen, within / shares[chosen]


@entry_point
def _draw(
    table: FloatArray,
    class_scores: FloatArray,
    places: IntArray,
    logs: FloatArray,
    closing: IntArray,
    scratch: FloatArray,
    first: int,
    stop: int,
    uniforms: FloatArray,
    states: IntArray,
    log_probs: FloatArray,
    notes: FloatArray,
) -> None:
    moves, n_paths, slots = moves_in(places, logs), len(log_probs), as_rows(pointer(scratch))
    n, row = moves.n_nodes, slots + len(logs) // LANES
    for t in range(stop - 1, first - 1, -1):
        load_step(moves, pointer(table) + t * n, pointer(class_scores) + t * moves.n_classes, row, slots)
        for path in range(n_paths):
            node = moves.n_all if pointer(closing)[t] else pointer(states)[(t + 1) * n_paths + path]
            uniform = pointer(uniforms)[(t - first) * n_paths + path]
            while True:
                # Paths through a node share its shares, and its note: [step + 1, log of the mass].
                shares, note = slots + moves.firsts[node], pointer(notes) + 2 * node
                if note[0] != t + 1:
                    largest, mass = predecessors(moves, row, node, shares)
                    note[0], note[1] = t + 1, largest + math.log(mass)
                edge, uniform = _choose(as_floats(shares), n_arriving(moves, node) * LANES, uniform)
                chosen = lane_value(arriving(moves, row, node, edge // LANES), edge % LANES)
                pointer(log_probs)[path] += chosen - note[1]
                node = source_of(moves, node, edge) if chosen > -INF else 0
                if node < n:
                    break
            pointer(states)[t * n_paths + path] = node


def draw(trellis: Trellis, n_paths: int, rng: np.random.Generator) -> tuple[States, Array]:
    """(T, n_paths) nodes from a filter's table, and each path's log posterior probability."""
    (n_rows, n), moves, draw_rows = trellis.table.shape, trellis.moves, trellis.bound(_draw())
    states, log_probs = np.empty((n_rows, n_paths), np.int64), np.zeros(n_paths)
    notes = np.zeros(2 * moves.row_vectors * LANES)
    for first, stop in reversed(list(spans(n_rows, moves.n_vectors + 2 * n_paths * max(n, LANES)))):
        uniforms = rng.random((stop - first) * n_paths)
        draw_rows(first, stop, uniforms, states.ravel(), log_probs, notes)
    return states, log_probs


@entry_point
def _entropy(
    table: FloatArray,
    class_scores: FloatArray,
    places: IntArray,
    logs: FloatArray,
    closing: IntArray,
    scratch: FloatArray,
    first: int,
    stop: int,
) -> float:
    """The entropy of a path is the sum of each node's, given its successor. `later` has their posterior."""
    moves, shares, total = moves_in(places, logs), as_rows(pointer(scratch)), 0.0
    n, rows, posterior = moves.n_nodes, whole_vectors(moves.n_all), shares + len(logs) // LANES
    later, row = as_floats(posterior + rows), posterior + 2 * rows
    for t in range(stop - 1, first - 1, -1):
        load_step(moves, pointer(table) + t * n, pointer(class_scores) + t * moves.n_classes, row, shares)
        fill(posterior, rows, 0.0)
        for k in range(1 if pointer(closing)[t] else moves.n_all):
            node = moves.n_all if pointer(closing)[t] else backwards(moves, k)
            weight = 1.0 if node == moves.n_all else later[node] if node < n else as_floats(posterior)[node]
            if weight > 0.0:
                largest, mass = predecessors(moves, row, node, shares)
                surprise = splat(0.0)
                for r in range(n_arriving(moves, node)):
                    surprise -= shares[r] * maximum(arriving(moves, row, node, r) - largest, -1e3)
                hand_back(moves, node, shares, weight, posterior)
                total += weight * (lane_sum(surprise) + math.log(mass))
        for node in range(n):
            later[node] = as_floats(posterior)[node]
    return total


def entropy(trellis: Trellis) -> float:
    """The entropy of the posterior over paths, from a filter's table."""
    entropy_of, parts = trellis.bound(_entropy()), spans(len(trellis.table), len(trellis.moves.logs))
    return math.fsum(entropy_of(*part) for part in reversed(list(parts)))


@inline
def _best_ways(moves: Moves, row: Rows, after: int, ways: Rows) -> Floats:
    """The log-weight of the best move from each node to `after`."""
    if moves.complete:
        return as_floats(moves.logs + moves.firsts[after])
    fill(ways, whole_vectors(moves.n_all), -INF)
    best = as_floats(ways)
    for k in range(moves.n_nodes - 1, moves.n_all):
        node = after if k < moves.n_nodes else backwards(moves, k)
        onward = 0.0 if node == after else best[node]
        for edge in range(n_arriving(moves, node) * LANES if onward > -INF else 0):
            way = onward + lane_value(edge_logs(moves, row, node, edge // LANES), edge % LANES)
            best[source_of(moves, node, edge)] = max(best[source_of(moves, node, edge)], way)
    return best


@entry_point
def _trace(
    table: FloatArray,
    class_scores: FloatArray,
    places: IntArray,
    logs: FloatArray,
    closing: IntArray,
    scratch: FloatArray,
    stop: int,
    path: IntArray,
    regrets: FloatArray,
) -> None:
    """Complete a path in the best way before `stop`, and note what each other choice would lose."""
    moves, ways = moves_in(places, logs), as_rows(pointer(scratch))
    n, row = moves.n_nodes, ways + whole_vectors(moves.n_all)
    for t in range(stop - 1, -1, -1):
        load_classes(moves, pointer(class_scores) + t * moves.n_classes, row)
        into = _best_ways(moves, row, moves.n_all if pointer(closing)[t] else pointer(path)[t + 1], ways)
        scores, lost = pointer(table) + t * n, pointer(regrets) + t * n
        best, chosen = -INF, 0
        for node in range(n):
            lost[node] = scores[node] + into[node]
            if lost[node] > best:
                best, chosen = lost[node], node
        for node in range(n):
            lost[node] = best - lost[node]
        pointer(path)[t], lost[chosen] = chosen, INF


def rank(trellis: Trellis, k: int) -> tuple[States, Array]:
    """(T, up to k) best paths from Viterbi's table, and by how much each one's log falls short of the first.

    Every path but the best follows a better one back from the end, leaves it at one step, and from there on
    takes the best way. So each path that is found offers its detours, and the cheapest on offer comes next.
    """
    n_rows, n = trellis.table.shape
    paths: list[States] = []
    shortfalls: list[float] = []
    offers = [(0.0, -1, n_rows * n)]  # (shortfall, the path that it leaves, the cell where it does), sorted
    regrets, trace = np.empty(n_rows * n), trellis.bound(_trace())
    while offers:
        shortfall, parent, cell = offers.pop(0)
        step, state = divmod(cell, n)
        path = paths[parent].copy() if paths else np.empty(n_rows, np.int64)
        path[step : step + 1] = state
        trace(step, path, regrets)
        paths.append(path)
        shortfalls.append(shortfall)
        if not (wanted := k - len(paths)):
            break
        cells = np.flatnonzero(
            regrets[: step * n] < (offers[-1][0] - shortfall if len(offers) == wanted else INF)
        )
        if len(cells) > wanted:
            cells = cells[np.argpartition(regrets[cells], wanted)[:wanted]]
        for cell, regret in zip(cells.tolist(), regrets[cells].tolist(), strict=True):
            bisect.insort(offers, (shortfall + regret, len(paths) - 1, cell))
        del offers[wanted:]
    return np.array(paths).T, np.array(shortfalls)
