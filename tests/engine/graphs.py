"""Seeded graphs with every feature, and their two slow rungs: enumeration, and recursions in log space."""

import itertools
from types import SimpleNamespace

import numpy as np

from markovia.engine.compiler import Kernel
from markovia.engine.graph import Graph
from markovia.engine.job import N_STATES
from markovia.engine.lanes import lane_sum, where
from markovia.engine.memory import Floats, Rows
from markovia.engine.pieces import NONE_KNOWN, Batch
from markovia.engine.problem import Problem
from markovia.engine.scoring import Scorer
from markovia.engine.topology import Topology
from tests.reference import log, lse


def _score(table: Floats, x: Rows, steps: int, missing: int, out: Rows, scratch: Rows) -> None:
    for k in range(steps * int(table[N_STATES])):
        out[k] = x[k]


def _collect(
    table: Floats, x: Rows, steps: int, missing: int, weights: Rows, sums: Floats, scratch: Rows
) -> None:
    n = int(table[N_STATES])
    for k in range(steps * n):
        sums[k % n] += lane_sum(weights[k] * where(x[k] > -1.0, 2.0, 1.0))


_KERNELS = Kernel(_score), Kernel(_collect)


def given_scores(n):
    """Scores that are the row's own columns. Its statistics depend on them, so that a misplaced row shows."""
    table = np.array([*(kernel.address for kernel in _KERNELS), n, n], float)
    return lambda _: Scorer(table, np.tile([-np.inf, 1e300, 1.0], n), n, n, 0, 0, n)


def problem_of(graph, beam=None):
    edge_scorer = given_scores(graph.n_classes) if graph.n_classes else None
    return Problem(graph, given_scores(graph.roles.n_scored), edge_scorer, beam=beam)


def random_graph(rng, n, silent=(), scored=False, maps=1, fill=0.5, extreme=False, banded=False):
    layers = np.repeat(np.arange(1 + len(silent)), [n, *silent])
    i, j = np.indices((len(layers),) * 2)
    allowed = ((layers[j] == 0) | (layers[j] > layers[i])) & (rng.random(i.shape) < fill)
    allowed |= (j < n) & (i < n) & ((j == i) | (j == i + 1))
    if banded:
        allowed &= (j >= n) | (i >= n) | ((j >= i) & (j < i + 3))
    sources, targets = rng.permutation(np.argwhere(allowed)).T
    n_states = max(n // 2, 1)
    roles = {}
    if maps:
        reported = rng.integers(n_states, size=(n, maps)) + np.arange(maps) * n_states
        roles = {
            "scored_as": rng.integers(n_states, size=n),
            "reported_as": reported[:, 0] if maps == 1 else reported,
        }
    if scored:
        roles |= {
            "edge_classes": rng.integers(-1, 11, len(sources)),
            "start_classes": rng.integers(-1, 12, n),
        }
        roles["start_classes"][0] = 11

    def weights(size):
        if not extreme:
            return rng.uniform(0.1, 1.0 if silent else 1.2, size)
        return rng.random(size) * rng.choice([0, 1e-300, 1e-120, 1, 1, 1, 1], size)

    topology = Topology(n, sources, targets, silent=silent, **roles)
    return Graph(topology, weights(n), weights(len(sources)), weights(n) if rng.random() < 0.5 else None)


def random_batch(rng, graph, lengths, extreme=False, known=0.0):
    values = rng.normal(-1, 1.5, (sum(lengths), graph.roles.n_scored + graph.n_classes))
    if extreme:
        values *= rng.choice([1, 1, 1, 1, 900], values.shape)
        values[rng.random(values.shape) < 0.05] = -np.inf
    states = rng.choice(graph.roles.reported_as.ravel(), len(values))
    labels = np.where(rng.random(len(values)) < known, states, -1) if known else NONE_KNOWN
    if known and graph.roles.n_maps > 1:
        states = rng.choice(graph.roles.reported_as, len(values))
        labels = np.where(rng.random(states.shape) < known, states, -1)
    if len(lengths) == 1:
        return Batch(values, None, labels)
    return Batch(values, np.array(lengths), labels, rng.uniform(0.5, 2, len(lengths)))


def sequences_of(graph, batch):
    """Each sequence's logs: (T, nodes) with the start and the known states in, (T, edges), and its rows."""
    roles, topology = graph.roles, graph.topology
    classes = np.column_stack([batch.values[:, roles.n_scored :], np.zeros(len(batch.values))])
    nodes = batch.values[:, roles.scored_as]
    for known in batch.known.reshape(len(nodes), -1).T:
        fits = (roles.reported_as.reshape(graph.n_nodes, -1) == known[:, None, None]).any(axis=2)
        nodes = np.where(fits | (known[:, None] < 0), nodes, -np.inf)
    edges = log(graph.edge_weights) + classes[:, topology.edge_classes]
    for rows in np.split(
        np.arange(len(nodes)), [] if batch.lengths is None else np.cumsum(batch.lengths)[:-1]
    ):
        own = nodes[rows]
        own[0] += log(graph.start) + classes[rows[0], roles.start_classes]
        yield own, edges[rows], rows


def ways(graph, node, used=()):
    """Every move from a node: its last node, and its edges."""
    for edge in np.flatnonzero(graph.topology.sources == node):
        target = graph.topology.targets[edge]
        yield from [(target, (*used, edge))] if target < graph.n_nodes else ways(graph, target, (*used, edge))


def enumerate_paths(graph, nodes, edges):
    """Every path, as (its log-weight, its nodes, each move's edges)."""
    paths = [(nodes[0, node], (node,), ()) for node in range(graph.n_nodes)]
    moves = [list(ways(graph, node)) for node in range(graph.n_nodes)]
    for t in range(1, len(nodes)):
        paths = [
            (value + edges[t - 1, list(used)].sum() + nodes[t, node], (*path, node), (*taken, used))
            for value, path, taken in paths
            for node, used in moves[path[-1]]
        ]
    return [(value + log(graph.closing[path[-1]]), path, taken) for value, path, taken in paths]


def _through(graph, before, edges, plus, backward=False):
    """One move: all the nodes' logs within it, and the emitting nodes' on its other side."""
    topology, n = graph.topology, graph.n_nodes
    tails, heads = (topology.targets, topology.sources)[:: 1 if backward else -1]
    within, after = np.append(before, np.full(graph.n_all - n, -np.inf)), np.full(n, -np.inf)
    for layer in [*range(1, len(topology.silent) + 1)[:: -1 if backward else 1], 0]:
        chosen = topology.layers[heads] == layer
        plus.at(within if layer else after, heads[chosen], within[tails[chosen]] + edges[chosen])
    return within, after


def path_score(graph, nodes, edges, path):
    """By the best way through the silent nodes."""
    total = nodes[np.arange(len(path)), path].sum() + log(graph.closing[path[-1]])
    for t, (node, after) in enumerate(itertools.pairwise(path)):
        total += _through(graph, log(np.arange(graph.n_nodes) == node * 1.0), edges[t], np.maximum)[1][after]
    return total


def recursions(graph, nodes, edges):
    """Normalised at each step, so that nothing drifts on long sequences."""
    length, topology, end = len(nodes), graph.topology, log(graph.closing)
    alpha, steps, leaving = np.empty(nodes.shape), np.empty(length), []
    predicted = delta = np.zeros(graph.n_nodes)
    for t in range(length):
        steps[t] = lse(predicted + nodes[t])
        if steps[t] == -np.inf:
            return SimpleNamespace(log_likelihood=-np.inf, best=-np.inf)
        alpha[t] = predicted + nodes[t] - steps[t]
        within, predicted = _through(graph, alpha[t], edges[t], np.logaddexp)
        leaving.append(within)
        delta = (_through(graph, delta, edges[t - 1], np.maximum)[1] if t else delta) + nodes[t]
    found = SimpleNamespace(log_likelihood=steps.sum() + lse(alpha[-1] + end), best=(delta + end).max())
    if found.log_likelihood == -np.inf:
        return found
    beta, found.moves = np.empty(nodes.shape), np.zeros(edges.shape)
    beta[-1] = end - lse(alpha[-1] + end)
    for t in range(length - 2, -1, -1):
        onward = nodes[t + 1] - steps[t + 1] + beta[t + 1]
        within, beta[t] = _through(graph, onward, edges[t], np.logaddexp, backward=True)
        drift = lse(alpha[t] + beta[t])
        beta[t] -= drift
        found.moves[t] = np.exp(leaving[t][topology.sources] + edges[t] + within[topology.targets] - drift)
    found.log_filtered, found.smoothed, found.running = alpha, np.exp(alpha + beta), np.cumsum(steps)
    return found
