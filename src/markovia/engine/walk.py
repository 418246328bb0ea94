"""Sampling paths of a graph. From each node, an edge or the end is drawn in proportion to its weight."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import INF
from markovia.engine.graph import Array, Graph, logs
from markovia.engine.memory import FloatArray, Floats, IntArray, Ints, pointer
from markovia.engine.roles import Indices, checked_indices
from markovia.errors import ModelError

_MOST_ROWS = 10**8  # a sample is held in memory, and the system kills a process that overfills it
_CHUNK = 1 << 20


class _Walker(NamedTuple):
    node: int  # -1 before a sequence's first step
    steps: int
    sequences: int
    written: int  # by this call
    rows: int  # by all; -1 at a node that has no way on


@inline
def _accumulate(weights: Floats, classes: Ints, scores: Floats, count: int, cumulative: Floats) -> bool:
    """Leaves exactly 1 from the last possible edge on, so that no other is drawn. False if there is none."""
    top, total = -INF, 0.0
    for k in range(count):
        cumulative[k] = weights[k] + (scores[classes[k]] if classes[k] >= 0 else 0.0)
        top = max(top, cumulative[k])
    for k in range(count):
        total += math.exp(cumulative[k] - top)
        cumulative[k] = total
    for k in range(count):
        cumulative[k] /= total
    return total > 0.0


@entry_point
def _walk(
    firsts: IntArray,
    targets: IntArray,
    classes: IntArray,
    weights: FloatArray,
    cumulative: FloatArray,
    ready: IntArray,
    n_nodes: int,
    class_scores: FloatArray,
    n_classes: int,
    origins: IntArray,
    lengths: IntArray,
    uniforms: FloatArray,
    nodes: IntArray,
    at: _Walker,
) -> _Walker:
    """`lengths` come in as limits. The node after the graph's last stands for the start, and for the end."""
    node, steps, sequences, written, rows = at.node, at.steps, at.sequences, 0, at.rows
    outside = len(firsts) - 2
    for k in range(len(uniforms)):
        if node < 0:
            node = pointer(origins)[sequences] if len(origins) else outside
        first, stamp = pointer(firsts)[node], rows if n_classes else 0
        sums, low, high = pointer(cumulative) + first, 0, pointer(firsts)[node + 1] - first - 1
        if pointer(ready)[node] != stamp:
            scores = pointer(class_scores) + (rows - (steps > 0 and len(origins) == 0)) * n_classes
            if not _accumulate(pointer(weights) + first, pointer(classes) + first, scores, high + 1, sums):
                return _Walker(node, steps, sequences, written, -1)
            pointer(ready)[node] = stamp
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if pointer(uniforms)[k] < sums[middle] else (middle + 1, high)
        node = pointer(targets)[first + low]
        if node < n_nodes:
            pointer(nodes)[written] = node
            written, steps, rows = written + 1, steps + 1, rows + 1
        if node == outside or steps == pointer(lengths)[sequences]:
            pointer(lengths)[sequences] = steps
            node, steps, sequences = -1, 0, sequences + 1
            if sequences == len(lengths):
                break
    return _Walker(node, steps, sequences, written, rows)


def _choices(graph: Graph, ends: bool) -> tuple[Any, ...]:
    """The kernel's first arguments: each node's edges and then its end, and last the start's edges."""
    topology, n, outside = graph.topology, graph.n_nodes, graph.n_all
    ending = graph.end if ends and graph.end is not None else np.zeros(n)
    sources = np.concatenate([topology.sources, np.arange(n), np.full(n, outside)])
    targets = np.concatenate([topology.targets, np.full(n, outside), np.arange(n)])
    classes = np.concatenate([topology.edge_classes, np.full(n, -1), graph.roles.start_classes])
    weights = logs(np.concatenate([graph.edge_weights, ending, graph.start]))
    order = np.argsort(sources, kind="stable")
    firsts = np.searchsorted(sources[order], np.arange(outside + 2))
    return (
        firsts,
        targets[order],
        classes[order],
        weights[order],
        np.empty(len(order)),
        np.full(outside + 1, -1),
        n,
    )


def _walks(
    graph: Graph,
    ends: bool,
    class_scores: Array,
    after: Indices | None,
    lengths: Indices,
    rng: np.random.Generator,
) -> Indices:
    origins = (
        np.zeros(0, np.int64)
        if after is None
        else checked_indices("after", after, lengths.shape, 0, graph.n_nodes)
    )
    model: tuple[Any, ...] = (
        *_choices(graph, ends),
        class_scores.ravel(),
        class_scores.shape[1],
        origins,
        lengths,
    )
    at, parts = _Walker(-1, 0, 0, 0, 0), []
    size = min(int(np.where(lengths > 0, lengths, 256).sum()), _CHUNK)
    compiled: Callable[..., _Walker] = _walk()
    while at.sequences < len(lengths):
        nodes = np.empty(size, np.int64)
        at = compiled(*model, rng.random(size), nodes, at)
        if at.rows < 0:
            raise ModelError(
                f"a sample met a state with no way on, at step {at.steps} of sequence {at.sequences}"
            )
        _require_room(at.rows)
        parts.append(nodes[: at.written])
        size = min(2 * size, _CHUNK)
    return np.concatenate(parts)


def _require_room(n_rows: int) -> None:
    if n_rows > _MOST_ROWS:
        raise ModelError(f"a sample has at most {_MOST_ROWS:,} rows; draw several, with different seeds")


def random_walks(
    graph: Graph, limit: int | None, n_sequences: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Paths of emitting nodes, joined, and their lengths. They stop by the graph's end, or at `limit`."""
    if graph.n_classes:
        raise ModelError("a chain whose moves are scored at each step needs those scores to be sampled")
    _require_room(n_sequences * (1 if graph.end is not None and graph.end.any() else limit or 1))
    lengths = np.full(n_sequences, min(limit or -1, _MOST_ROWS + 1))
    return _walks(graph, True, np.zeros((0, 0)), None, lengths, rng), lengths


def driven_walks(
    graph: Graph,
    class_scores: Array | None,
    lengths: Indices,
    rng: np.random.Generator,
    after: Indices | None = None,
) -> Indices:
    """Paths of these lengths, which never take the end. Row t of `class_scores` drives the move out of t.

    With `after`, each path moves on from that node and not from the start, and row t drives the move into t.
    """
    lengths = checked_indices("lengths", lengths, (len(lengths),), 1, _MOST_ROWS + 1).copy()
    _require_room(n_rows := int(lengths.sum()))
    scores = np.zeros((n_rows, 0)) if class_scores is None else np.asarray(class_scores, np.float64)
    if scores.ndim != 2 or len(scores) != n_rows or scores.shape[1] < graph.n_classes:
        raise ModelError(f"class_scores must have the shape {(n_rows, graph.n_classes)}, not {scores.shape}")
    return _walks(graph, False, scores, after, lengths, rng)
