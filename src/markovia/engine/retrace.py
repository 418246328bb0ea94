"""Going back over the table that a forward pass left: posterior samples, entropy, and the best paths.

Given the state at t + 1, the state at t has the weights exp(table[t] + the log of its move there). Kept as
logs up to that point, they are right whatever underflows. State N stands for the end of a sequence.
"""

import bisect
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import INF, exp
from markovia.engine.job import END
from markovia.engine.lanes import LANES, lane_max, lane_sum, maximum, splat
from markovia.engine.layout import fill, scale
from markovia.engine.memory import FloatArray, Floats, IntArray, Rows, as_floats, as_rows, pointer
from markovia.engine.problem import Problem
from markovia.engine.transfer import whole_vectors

Array = NDArray[np.float64]
States = NDArray[np.int64]

_CALL_WORK = 1 << 25  # vector operations in one call, so that Ctrl-C is not kept waiting


def arrivals(problem: Problem) -> Array:
    """[j, i] is the log of the move from i to j, in rows of whole vectors."""
    n = problem.n_states
    logs = np.full((n + 1, whole_vectors(n) * LANES), -INF)
    np.log(problem.transitions.T, out=logs[:n, :n], where=problem.transitions.T > 0)
    logs[n, :n] = problem.priors.reshape(-1, n)[END]
    return logs


def spans(n_rows: int, work_per_row: int) -> Iterator[tuple[int, int]]:
    """Ranges of rows, each short enough for one call."""
    size = max(_CALL_WORK // work_per_row, 1)
    return ((first, min(first + size, n_rows)) for first in range(0, n_rows, size))


@inline
def load_row(source: Floats, n: int, target: Rows) -> None:
    """Copy the states' logs into whole vectors."""
    target[whole_vectors(n) - 1] = splat(-INF)
    for state in range(n):
        as_floats(target)[state] = source[state]


@inline
def predecessors(logs: Rows, moves: Rows, rows: int, shares: Rows) -> tuple[float, float]:
    """Write the distribution of the state before. Returns its largest log-weight, and the mass over that."""
    top = splat(-1e300)
    for r in range(rows):
        top = maximum(logs[r] + moves[r], top)
    largest, partial = lane_max(top), splat(0.0)
    for r in range(rows):
        shares[r] = exp(logs[r] + moves[r] - largest)
        partial += shares[r]
    mass = lane_sum(partial)
    scale(shares, rows, splat(1.0 / mass if mass > 0.0 else 0.0))
    return largest, mass


class Trellis(NamedTuple):
    table: Array  # (T, N) logs of a forward pass, each row shifted by anything
    moves: Array  # see `arrivals`
    closing: States  # 1 at the last row of each sequence

    @classmethod
    def of(cls, problem: Problem, table: Array, lengths: States) -> "Trellis":
        closing = np.zeros(len(table), np.int64)
        closing[np.cumsum(lengths) - 1] = 1
        return cls(table, arrivals(problem), closing)

    def arguments(self) -> tuple[Array, Array, States, int]:
        return self.table.ravel(), self.moves.ravel(), self.closing, self.table.shape[1]


@entry_point
def _draw(
    table: FloatArray,
    moves: FloatArray,
    closing: IntArray,
    n: int,
    first: int,
    stop: int,
    uniforms: FloatArray,
    states: IntArray,
    log_probs: FloatArray,
    scratch: FloatArray,
) -> None:
    rows, n_paths, logs = whole_vectors(n), len(log_probs), as_rows(pointer(scratch))
    for t in range(stop - 1, first - 1, -1):
        load_row(pointer(table) + t * n, n, logs)
        for path in range(n_paths):
            after = n if pointer(closing)[t] else pointer(states)[(t + 1) * n_paths + path]
            # Paths that share a successor share its slot: [step + 1, log of the mass][shares].
            slot, into = logs + (rows + after * (rows + 1)), as_rows(pointer(moves)) + after * rows
            note, shares = as_floats(slot), as_floats(slot + 1)
            if note[0] != t + 1:
                largest, mass = predecessors(logs, into, rows, slot + 1)
                note[0], note[1] = t + 1, largest + math.log(mass)
            left, chosen = pointer(uniforms)[(t - first) * n_paths + path], 0
            for state in range(n):
                if shares[state] > 0.0:
                    left, chosen = left - shares[state], state
                    if left < 0.0:
                        break
            pointer(states)[t * n_paths + path] = chosen
            pointer(log_probs)[path] += as_floats(logs)[chosen] + as_floats(into)[chosen] - note[1]


def draw(trellis: Trellis, n_paths: int, rng: np.random.Generator) -> tuple[States, Array]:
    """(T, n_paths) states from a filter's table, and each path's log posterior probability."""
    n_rows, (n_slots, width) = len(trellis.table), trellis.moves.shape
    states, log_probs = np.empty((n_rows, n_paths), np.int64), np.zeros(n_paths)
    scratch = np.zeros((n_slots + 1) * (width + LANES))
    for first, stop in reversed(list(spans(n_rows, 2 * n_paths * width))):
        uniforms = rng.random((stop - first) * n_paths)
        _draw()(*trellis.arguments(), first, stop, uniforms, states.ravel(), log_probs, scratch)
    return states, log_probs


@entry_point
def _entropy(
    table: FloatArray,
    moves: FloatArray,
    closing: IntArray,
    n: int,
    first: int,
    stop: int,
    carry: FloatArray,
) -> float:
    """The entropy of a path is the sum of each state's, given its successor. `carry` has their posterior."""
    rows, later, total = whole_vectors(n), pointer(carry), 0.0
    logs = as_rows(later) + (rows + 1)
    shares, posterior = logs + rows, logs + 2 * rows
    for t in range(stop - 1, first - 1, -1):
        load_row(pointer(table) + t * n, n, logs)
        fill(posterior, rows, 0.0)
        for after in range(n if pointer(closing)[t] else 0, n + pointer(closing)[t]):
            weight, into = 1.0 if after == n else later[after], as_rows(pointer(moves)) + after * rows
            if weight > 0.0:
                largest, mass = predecessors(logs, into, rows, shares)
                surprise = splat(0.0)
                for r in range(rows):
                    surprise -= shares[r] * maximum(logs[r] + into[r] - largest, -1e3)
                    posterior[r] += shares[r] * weight
                total += weight * (lane_sum(surprise) + math.log(mass))
        for state in range(n):
            later[state] = as_floats(posterior)[state]
    return total


def entropy(trellis: Trellis) -> float:
    """The entropy of the posterior over paths, from a filter's table."""
    carry, parts = np.zeros(4 * trellis.moves.shape[1] + LANES), spans(len(trellis.table), trellis.moves.size)
    return math.fsum(_entropy()(*trellis.arguments(), *part, carry) for part in reversed(list(parts)))


@entry_point
def _trace(
    table: FloatArray,
    moves: FloatArray,
    closing: IntArray,
    n: int,
    stop: int,
    path: IntArray,
    regrets: FloatArray,
) -> None:
    """Complete a path in the best way before `stop`, and note what each other choice would lose."""
    width = whole_vectors(n) * LANES
    for t in range(stop - 1, -1, -1):
        after = n if pointer(closing)[t] else pointer(path)[t + 1]
        logs, into, lost = pointer(table) + t * n, pointer(moves) + after * width, pointer(regrets) + t * n
        best, chosen = -INF, 0
        for state in range(n):
            lost[state] = logs[state] + into[state]
            if lost[state] > best:
                best, chosen = lost[state], state
        for state in range(n):
            lost[state] = best - lost[state]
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
    regrets = np.empty(n_rows * n)
    while offers:
        shortfall, parent, cell = offers.pop(0)
        step, state = divmod(cell, n)
        path = paths[parent].copy() if paths else np.empty(n_rows, np.int64)
        path[step : step + 1] = state
        _trace()(*trellis.arguments(), step, path, regrets)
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
