"""Going back over the tokens that the forward pass kept: the best path, or posteriors and statistics."""

import math

from markovia.engine.compiler import call, inline, subroutine
from markovia.engine.frontier.search import (
    BACK,
    CLASS,
    EDGE,
    LOG_WEIGHT,
    NODE,
    TOKEN,
    VALUE,
    Search,
    add_output,
    clear_output,
    keep_classes,
    mass_of,
    score_rows,
)
from markovia.engine.job import COLLECT
from markovia.engine.lanes import LANES
from markovia.engine.layout import fill
from markovia.engine.memory import Floats, Ints, as_floats, as_ints, as_rows
from markovia.engine.transfer import whole_vectors


@subroutine
def trace_back(search: Search, first: int, stop: int, possible: bool) -> None:
    if not possible:  # any nodes will do, but they will be looked up
        for row in range(first, stop):
            as_ints(search.output)[row] = 0
        return
    tokens, last = search.tokens, search.marks + 2 * (stop - first)
    token = tokens + last[0] * TOKEN
    for k in range(last[0], last[1]):
        other = tokens + k * TOKEN
        if other[VALUE] > token[VALUE] or (other[VALUE] == token[VALUE] and other[NODE] < token[NODE]):
            token = other
    row = stop - 1
    while row >= first:
        if token[NODE] < search.sizes.n_nodes:
            as_ints(search.output)[row] = int(token[NODE])
            row -= 1
        token = tokens + int(token[BACK]) * TOKEN


@inline
def _posterior(search: Search, token: Floats, lane: int, weight: float, counts: Floats) -> float:
    """The sum over a token's edges of the target's posterior, times the edge's share of its prediction."""
    edges, posteriors, predictions = search.edges, search.mass, as_floats(search.origins)
    classes, node, total = as_floats(search.weights + search.sizes.n_scored) + lane, int(token[NODE]), 0.0
    for edge in range(edges.firsts[node], edges.firsts[node + 1]):
        target = edges.targets[edge]
        if posteriors[target] > 0.0:
            kind = int(edges.fields[edge * EDGE + CLASS])
            onward = token[VALUE] + edges.fields[edge * EDGE + LOG_WEIGHT] + search.classes[kind]
            move = posteriors[target] * math.exp(onward - predictions[target])
            total += move
            if search.sizes.n_sums:
                counts[edge] += move * weight
                if kind >= 0:
                    classes[kind * LANES] += move * weight
    return total


@inline
def _step_back(search: Search, marks: Ints, lane: int, weight: float, sums: Floats) -> None:
    """Replace the values of a step's emitting tokens with their posteriors."""
    tokens, posteriors, predictions = search.tokens, search.mass, as_floats(search.origins)
    for k in range(marks[2] - 1, marks[0] - 1, -1):
        token = tokens + k * TOKEN
        token[VALUE] = _posterior(search, token, lane, weight, sums)
        if k >= marks[1]:
            posteriors[int(token[NODE])], predictions[int(token[NODE])] = token[VALUE], token[BACK]
    for k in range(marks[1], marks[3]):
        posteriors[int(tokens[k * TOKEN + NODE])] = 0.0


@subroutine
def run_backward(search: Search, first: int, stop: int, weight: float, sums: Floats) -> bool:
    """`mass` now holds each node's posterior, and `origins` its prediction. Step -1 is the start."""
    sizes, tokens, last, missing = search.sizes, search.tokens, stop - first - 1, 0
    posteriors, predictions = search.mass, as_floats(search.origins)
    ends = sums + (sizes.n_edges + sizes.n_nodes)
    fill(as_rows(posteriors), whole_vectors(sizes.n_all), 0.0)
    for t in range(last, -2, -1):
        marks, lane = search.marks + (2 * t + 2), max(t, 0) % LANES
        if (sizes.n_sums or sizes.n_classes) and (t == last or lane == LANES - 1):
            missing = score_rows(search, first + t - lane, lane + 1)
            if missing < 0:
                return False
            fill(search.weights, sizes.n_scored + sizes.n_classes, 0.0)
        keep_classes(search, lane)
        inverse = 1.0 / mass_of(search, marks[0], marks[1]) if t == last else 0.0
        if t < last:
            _step_back(search, marks, lane, weight, sums)
        if t >= 0:
            clear_output(search, first + t)
        for k in range(marks[0], marks[1] if t >= 0 else 0):
            token = tokens + k * TOKEN
            node, posterior = (
                int(token[NODE]),
                math.exp(token[VALUE]) * inverse if t == last else token[VALUE],
            )
            posteriors[node], predictions[node] = posterior, token[BACK]
            if sizes.n_sums:
                as_floats(search.weights)[search.edges.node_scores[node] + lane] += posterior * weight
                ends[node] += posterior * weight if t == last else 0.0
            else:
                add_output(search, first + t, node, posterior)
        if sizes.n_sums and lane == 0 and t != 0:  # the first rows wait for the start's classes
            arguments = (
                search.table,
                search.x,
                1,
                missing,
                search.weights,
                ends + sizes.n_nodes,
                search.scratch,
            )
            call(int(search.table[COLLECT]), arguments)
    return True
