"""Other paths, walks and streams on graphs, against enumeration and the batch engine."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

from markovia.engine import inference, retrace
from markovia.engine.graph import Graph
from markovia.engine.layout import LOG_PROBABILITIES, PROBABILITIES
from markovia.engine.online.stepper import BACK_POINTERS, LOGS, TOTAL, Stepper
from markovia.engine.online.survivors import Survivors
from markovia.engine.online.window import Window
from markovia.engine.pieces import Batch
from markovia.engine.topology import Topology
from markovia.engine.walk import driven_walks, random_walks
from markovia.errors import ModelError
from tests.engine import graphs
from tests.engine.graphs import problem_of, random_batch, random_graph
from tests.reference import lse

KINDS = [
    {"n": 3},
    {"n": 19, "fill": 0.03},
    {"n": 3, "silent": (2, 1), "fill": 0.4},
    {"n": 10, "scored": True, "fill": 0.8},
    {"n": 4, "silent": (1, 2), "scored": True, "maps": 2, "fill": 0.3},
]


def rows_of(batch, rows):
    return Batch(batch.values[rows], None, batch.known[rows])


def enumerated(kind):
    """A trellis maker, and every possible path's log-weight and nodes."""
    rng = np.random.default_rng(kind["n"])
    graph = random_graph(rng, **kind)
    problem, batch = problem_of(graph), random_batch(rng, graph, [3])
    values, paths, _ = zip(
        *graphs.enumerate_paths(graph, *next(graphs.sequences_of(graph, batch))[:2]), strict=True
    )

    def trellis(decodes):
        table = inference.run(
            problem, inference.LOG_FILTER._replace(by_node=True, decodes=decodes), batch
        ).output
        return retrace.Trellis.of(problem, table, np.array([3]), batch)

    return trellis, np.array(values), paths


@pytest.mark.parametrize("kind", KINDS)
def test_best_paths(kind):
    trellis, values, paths = enumerated(kind)
    best = {paths[k]: values[k] for k in np.argsort(values)}
    wanted = sorted(best, key=best.get, reverse=True)[:15]
    nodes, shortfalls = retrace.rank(trellis(decodes=True), 15)
    assert list(map(tuple, nodes.T.tolist())) == wanted
    assert_allclose(values.max() - shortfalls, [best[path] for path in wanted])


@pytest.mark.parametrize("kind", KINDS)
def test_entropy_and_posterior_samples(kind):
    trellis, values, paths = enumerated(kind)
    logs, wanted = values - lse(values), Counter()
    assert retrace.entropy(trellis(False)) == pytest.approx(-np.exp(logs) @ logs, rel=1e-11)
    nodes, log_probs = retrace.draw(trellis(False), 20_000, np.random.default_rng(0))
    for path, value in zip(paths, logs, strict=True):
        wanted[path] += 20_000 * np.exp(value)
    found = Counter(map(tuple, nodes.T.tolist()))
    assert found.keys() <= wanted.keys()
    assert all(abs(found[path] - count) < 5 * np.sqrt(count + 1) for path, count in wanted.items())
    assert np.abs(log_probs[:200, None] - logs).min(axis=1).max() < 1e-11


@pytest.mark.parametrize("kind", KINDS)
def test_the_stepper_agrees_with_the_batch_engine(kind):
    rng = np.random.default_rng(1)
    graph = random_graph(rng, **kind)
    problem, batch = problem_of(graph), random_batch(rng, graph, [330], known=0.004)
    chunks = [rows_of(batch, rows) for rows in (slice(1), slice(1, 20), slice(20, 320), slice(320, None))]
    for form, request in ((PROBABILITIES, inference.FILTER), (LOG_PROBABILITIES, inference.LOG_FILTER)):
        stepper = Stepper(problem, form, batch.values.shape[1])
        wanted = inference.run(problem, request._replace(by_node=form != PROBABILITIES), batch)
        assert_allclose(np.vstack([stepper.run(chunk)[0] for chunk in chunks]), wanted.output, 1e-9, 1e-12)
        stepper.close()
        assert_allclose(stepper.memory[TOTAL], inference.run(problem, inference.LIKELIHOOD, batch).log_totals)

    stepper, survivors = Stepper(problem, BACK_POINTERS, batch.values.shape[1]), Survivors(graph.n_nodes)
    parts = [
        survivors.push(stepper.run(chunk)[0], stepper.memory[LOGS:][: graph.n_nodes]) for chunk in chunks
    ]
    path = np.concatenate([*parts, survivors.close(stepper.close())])
    best = inference.run(problem, inference.BEST_SCORE, batch).log_totals[0]
    assert graphs.path_score(graph, *next(graphs.sequences_of(graph, batch))[:2], path) == pytest.approx(best)


@pytest.mark.parametrize("kind", KINDS)
def test_fixed_lag_smoothing(kind):
    rng = np.random.default_rng(2)
    graph = random_graph(rng, **kind)
    graph = Graph(graph.topology, graph.start, graph.weights)
    problem, batch = problem_of(graph), random_batch(rng, graph, [12])
    if graph.n_classes:
        with pytest.raises(ModelError, match="no fixed-lag smoother"):
            Window(problem, 3)
        return
    window, table = Window(problem, 3), Stepper(problem, LOG_PROBABILITIES).run(batch)[0]
    found = np.vstack([window.push(0, table[:1]), window.push(1, table[1:]), window.close(12, table[-1])])
    wanted = [
        inference.run(problem, inference.SMOOTH, rows_of(batch, slice(t + 4))).output[t] for t in range(12)
    ]
    assert_allclose(found, wanted, atol=1e-12)


def test_walks_pass_through_silent_nodes_and_end():
    topology = Topology(2, [0, 0, 2, 2, 1], [0, 2, 0, 1, 2], silent=[1])
    graph = Graph(topology, [0.3, 0.7], [0.5, 0.5, 0.2, 0.8, 0.75], [0, 0.25])
    nodes, lengths = random_walks(graph, None, 20_000, np.random.default_rng(0))
    lasts, counts = np.cumsum(lengths) - 1, np.zeros((2, 3))
    following = np.append(nodes[1:], 0)
    following[lasts] = 2
    np.add.at(counts, (nodes, following), 1)
    assert_allclose(
        counts / counts.sum(axis=1, keepdims=True), np.column_stack([graph.matrix(), graph.end]), atol=0.01
    )
    assert nodes[lasts - lengths + 1].mean() == pytest.approx(0.7, abs=0.015)
    assert random_walks(graph, 3, 100, np.random.default_rng(0))[1].max() == 3


def test_driven_walks_follow_each_row():
    topology = Topology(2, [0, 0, 1, 1], [0, 1, 0, 1], edge_classes=[0, 1, 0, 1], start_classes=[1, 0])
    graph, rng = Graph(topology, [1, 1], [1, 1, 1, 1]), np.random.default_rng(0)
    chosen, lengths = np.array([1, 0, 0, 1, 0, 1, 1]), np.array([4, 3])
    scores = np.where(np.eye(2)[chosen], 0, -np.inf)
    assert driven_walks(graph, scores, lengths, rng).tolist() == [0, 1, 0, 0, 1, 0, 1]
    assert driven_walks(graph, scores, lengths, rng, after=np.array([0, 1])).tolist() == chosen.tolist()
    with pytest.raises(ModelError, match="no way on"):
        driven_walks(graph, scores - np.inf, lengths, rng)
    with pytest.raises(ModelError, match="shape"):
        driven_walks(graph, scores[1:], lengths, rng)
