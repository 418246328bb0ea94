"""Turning a block's values by node into the output's columns.

Each kernel reads `values[step][pitch]` and writes `out[step][n_states]`, in lanes. `out` has room for twice
that.
"""

from typing import NamedTuple

from markovia.engine.compiler import Kernel, inline
from markovia.engine.elementary import INF, exp, log
from markovia.engine.lanes import LANES, maximum
from markovia.engine.layout import copy, fill
from markovia.engine.memory import Floats, Ints, Rows


class Pool(NamedTuple):
    roles: Floats  # see `Roles.table`
    n_nodes: int
    n_maps: int
    n_states: int
    pitch: int


@inline
def reported_as(roles: Floats, n_nodes: int, which: int) -> Floats:
    return roles + (1 + which) * ((n_nodes + LANES - 1) // LANES * LANES)


@inline
def stands_for(roles: Floats, n_nodes: int, n_maps: int, node: int, known: Ints, n_known: int) -> bool:
    """Whether a node is reported as each of a row's known states."""
    for k in range(n_known):
        found = known[k] < 0
        for which in range(n_maps):
            found |= reported_as(roles, n_nodes, which)[node] == known[k]
        if not found:
            return False
    return True


@inline
def _combine(pool: Pool, values: Rows, steps: int, out: Rows, largest: bool) -> None:
    fill(out, steps * pool.n_states, -INF if largest else 0.0)
    for which in range(pool.n_maps):
        states = reported_as(pool.roles, pool.n_nodes, which)
        for node in range(pool.n_nodes):
            column = out + int(states[node])
            for t in range(steps):
                value, so_far = values[t * pool.pitch + node], column[t * pool.n_states]
                column[t * pool.n_states] = maximum(value, so_far) if largest else value + so_far


def _nodes(pool: Pool, values: Rows, steps: int, out: Rows) -> None:
    for t in range(steps):
        copy(values + t * pool.pitch, out + t * pool.n_states, pool.n_nodes)


def _sums(pool: Pool, values: Rows, steps: int, out: Rows) -> None:
    _combine(pool, values, steps, out, False)


def _maxima(pool: Pool, values: Rows, steps: int, out: Rows) -> None:
    _combine(pool, values, steps, out, True)


def _log_sums(pool: Pool, values: Rows, steps: int, out: Rows) -> None:
    _combine(pool, values, steps, out, True)
    masses = out + steps * pool.n_states
    fill(masses, steps * pool.n_states, 0.0)
    for which in range(pool.n_maps):
        states = reported_as(pool.roles, pool.n_nodes, which)
        for node in range(pool.n_nodes):
            for t in range(steps):
                cell = t * pool.n_states + int(states[node])
                masses[cell] += exp(values[t * pool.pitch + node] - out[cell])
    for cell in range(steps * pool.n_states):
        out[cell] += log(masses[cell])


NODES, SUMS, MAXIMA, LOG_SUMS = map(Kernel, (_nodes, _sums, _maxima, _log_sums))
