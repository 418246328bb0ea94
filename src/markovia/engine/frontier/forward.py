"""The frontier's forward pass: follow the live tokens' edges, then make tokens of the nodes reached."""

import math

from markovia.engine.compiler import inline, subroutine
from markovia.engine.elementary import INF
from markovia.engine.frontier.search import (
    BACK,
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
from markovia.engine.job import INEXACT
from markovia.engine.lanes import LANES
from markovia.engine.memory import Floats, Ints, as_floats, fetch_add
from markovia.engine.pooling import stands_for

_ARRIVAL_COST = 8  # against an edge that leads to an impossible node
STOPPED = INF


@inline
def _arrive(search: Search, node: int, value: float, token: int) -> None:
    best = search.best[node]
    if best == -INF:
        layer = search.edges.layers[node]
        search.queue[search.edges.layer_firsts[layer] + search.queued[layer]] = node
        search.queued[layer] += 1
        search.best[node], search.mass[node], search.origins[node] = value, 1.0, token
    elif search.sizes.decodes:
        sources = search.tokens + NODE
        if value > best or (value == best and sources[token * TOKEN] < sources[search.origins[node] * TOKEN]):
            search.best[node], search.origins[node] = value, token
    elif value > best:
        search.best[node], search.mass[node] = value, search.mass[node] * math.exp(best - value) + 1.0
    else:
        search.mass[node] += math.exp(value - best)


@inline
def _follow(search: Search, first: int, stop: int, scores: Floats) -> int:
    """Follow these tokens' edges, to the nodes that can emit the next row. Returns the work that it took."""
    edges, work = search.edges, 0
    for token in range(first, stop):
        source, value = int(search.tokens[token * TOKEN + NODE]), search.tokens[token * TOKEN + VALUE]
        work += edges.firsts[source + 1] - edges.firsts[source]
        for edge in range(edges.firsts[source], edges.firsts[source + 1]):
            if scores[edges.scored_at[edge]] > -INF:
                onward = value + edges.logs[edge] + search.classes[edges.classes[edge]]
                if onward > -INF:
                    _arrive(search, edges.targets[edge], onward, token)
                    work += _ARRIVAL_COST
    return work


@inline
def _settle(search: Search, layer: int, count: int) -> int:
    """Make a token of each node that was reached in a layer. Returns the new number of tokens."""
    queue = search.queue + search.edges.layer_firsts[layer]
    for k in range(search.queued[layer]):
        node, token = queue[k], search.tokens + (count + k) * TOKEN
        value = search.best[node] + (math.log(search.mass[node]) if search.mass[node] != 1.0 else 0.0)
        token[NODE], token[VALUE] = node, value
        token[BACK] = search.origins[node] if search.sizes.decodes else value
        search.best[node] = -INF
    count += search.queued[layer]
    search.queued[layer] = 0
    return count


@inline
def _emit(search: Search, first: int, stop: int, scores: Floats, known: Ints, closing: bool) -> float:
    """Add a row's scores to these tokens. Returns the best value."""
    sizes, top = search.sizes, -INF
    for k in range(first, stop):
        token = search.tokens + k * TOKEN
        node = int(token[NODE])
        token[VALUE] += scores[search.edges.node_scores[node]] + (search.edges.ends[node] if closing else 0.0)
        if not stands_for(search.roles, sizes.n_nodes, sizes.n_maps, node, known, sizes.n_known):
            token[VALUE] = -INF
        top = max(top, token[VALUE])
    return top


@inline
def _prune(tokens: Floats, first: int, stop: int, top: float, beam: float) -> int:
    count, floor = first, max(-beam, -1.7e308)
    for k in range(first, stop):
        token, kept = tokens + k * TOKEN, tokens + count * TOKEN
        value = token[VALUE] - top
        kept[NODE], kept[VALUE], kept[BACK] = token[NODE], value, token[BACK]
        count += value >= floor
    return count


@subroutine
def run_forward(search: Search, first: int, stop: int, beam: float) -> float:
    """One sequence's log-total, or STOPPED. Without a backward pass, only the last step's tokens are kept."""
    sizes, tokens, marks = search.sizes, search.tokens, search.marks
    tokens[NODE], tokens[VALUE], marks[0], marks[1] = sizes.n_all, 0.0, 0, 1
    begin, count, log_total, credit = 0, 1, 0.0, search.queued + sizes.n_layers
    for row in range(first, stop):
        t = row - first
        if t % LANES == 0 and score_rows(search, row, min(LANES, stop - row)) < 0:
            return STOPPED
        if count + sizes.n_all > sizes.capacity or (sizes.allowance and credit[0] < 0):
            fetch_add(search.control + INEXACT, 1)
            return STOPPED
        scores = as_floats(search.scores) + t % LANES
        if t == 0:
            keep_classes(search, 0)
        credit[0] += sizes.allowance
        for layer in range(1, sizes.n_layers + 1):
            credit[0] -= _follow(search, begin, count, scores)
            begin = count if sizes.backward or layer < sizes.n_layers else 0
            count = _settle(search, layer % sizes.n_layers, begin)
        known = search.known + row * sizes.n_known
        top = _emit(search, begin, count, scores, known, row == stop - 1 and not sizes.filters)
        if top == -INF:
            return -INF
        count, log_total = _prune(tokens, begin, count, top, beam), log_total + top
        keep_classes(search, t % LANES)
        if sizes.backward:
            marks[2 * t + 2], marks[2 * t + 3] = begin, count
        if sizes.filters:
            clear_output(search, row)
            inverse = 1.0 / mass_of(search, begin, count)
            for k in range(begin, count):
                add_output(
                    search, row, int(tokens[k * TOKEN + NODE]), math.exp(tokens[k * TOKEN + VALUE]) * inverse
                )
    return log_total if sizes.decodes else log_total + math.log(mass_of(search, begin, count))
