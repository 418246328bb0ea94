"""The states that follow each sequence's last row."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.chains.markov import MarkovChain
from markovia.data.parameters import Array, normalised
from markovia.emissions.base import logs
from markovia.engine import inference
from markovia.engine.graph import Graph
from markovia.engine.walk import random_walks
from markovia.models.dataset import Dataset
from markovia.models.solver import Solver


class Ahead(NamedTuple):
    probs: Array  # (sequences, steps, N), given that the sequence has not ended
    survival: Array  # (sequences, steps)
    draw: Callable[[int, np.random.Generator], NDArray[np.int64]]  # (n, sequences, steps); -1 after the end


def look_ahead(solver: Solver, data: Dataset, steps: int) -> Ahead:
    solver = data.bounded(solver, inference.FILTER, steps)
    chain, graph = solver.chain, solver.problem.graph
    now = np.exp(data.explain(solver, inference.LAST_FILTERED)[1].output)
    if type(chain) is MarkovChain and graph is chain.graph:
        probs, log_survival = _by_doubling(chain, now, steps)
    else:
        probs, log_survival = _step_by_step(graph, now, steps)
    if not chain.can_end:
        log_survival[:] = 0
    elif np.isneginf(log_survival).any():
        sequence, step = np.argwhere(np.isneginf(log_survival))[0]
        cause = f"the sequence is certain to end within {step} more step(s); ask for no more"
        raise data.observations.error(cause, np.cumsum(data.observations.sequence_lengths())[sequence] - 1)
    return Ahead(probs, np.exp(np.minimum(log_survival, 0)), partial(_draw, graph, now, steps))


def _step_by_step(graph: Graph, nodes: Array, steps: int) -> tuple[Array, Array]:
    probs, lasting = np.empty((len(nodes), steps, graph.n_states)), np.empty((len(nodes), steps))
    for step in range(steps):
        nodes = graph.step(nodes)
        lasting[:, step] = nodes.sum(axis=1)
        nodes = normalised(nodes, nodes)
        probs[:, step] = graph.report(nodes)
    return probs, np.cumsum(logs(lasting), axis=1)


def _by_doubling(chain: MarkovChain, now: Array, steps: int) -> tuple[Array, Array]:
    totals = chain.transitions.sum(axis=1) if chain.can_end else np.ones(chain.n_states)
    power = normalised(chain.transitions, chain.transitions), logs(totals)
    probs, log_survival = _onward((now[:, None], np.zeros((len(now), 1))), power)
    while probs.shape[1] < steps:
        needed = slice(steps - probs.shape[1])
        later = _onward((probs[:, needed], log_survival[:, needed]), power)
        probs, log_survival = np.hstack([probs, later[0]]), np.hstack([log_survival, later[1]])
        power = _onward(power, power)
    return probs, log_survival


def _onward(rows: tuple[Array, Array], matrix: tuple[Array, Array]) -> tuple[Array, Array]:
    """Their product. Each is rows that sum to 1 and the logs of their sums, so that none underflows."""
    weights = logs(rows[0]) + matrix[1]
    largest = weights.max(axis=-1, initial=-1e300)
    product = np.exp(weights - largest[..., None]) @ matrix[0]
    return normalised(product, product), rows[1] + largest + logs(product.sum(axis=-1))


def _draw(graph: Graph, now: Array, steps: int, n: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Each walk begins at the sequence's last row, which is then left off."""
    futures = np.full((len(now), n, steps + 1), -1)
    for paths, start in zip(futures, now, strict=True):
        from_here = Graph(graph.topology, start, graph.edge_weights, graph.end)
        nodes, lengths = random_walks(from_here, steps + 1, n, rng)
        paths[np.arange(steps + 1) < lengths[:, None]] = graph.states_of(nodes)
    return futures[:, :, 1:].swapaxes(0, 1)
