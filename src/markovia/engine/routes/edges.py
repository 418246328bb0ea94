"""Transitions as lists of links, so that time follows the number of edges.

A link joins a row to one vector of neighbours. In lanes it is one edge, and the vector is another node's row.
Across it is up to eight edges, one for each node of the row, and it finds their other ends in one of three
ways:

- a RUN of eight nodes, which may straddle two rows or reach up to seven places past either end;
- a SINGLE node, which all of them share;
- eight SCATTERED nodes, which costs the most.

Across, each silent layer begins a new row. `Links.places` has each row's first link; each link's place; if
edges are scored, the places of each link's classes; and the places of the scattered nodes. Places count
floats.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import inline
from markovia.engine.graph import Graph
from markovia.engine.lanes import LANES, Vector, lane_numbers, lane_value, splat
from markovia.engine.layout import Chain, Links
from markovia.engine.memory import Ints, Rows, as_floats, as_rows, gather_at, whole_numbers
from markovia.engine.roles import Indices
from markovia.engine.topology import Topology

RUN, SINGLE, SCATTERED = range(3)  # across, the two lowest bits of a link's place
_COSTS = np.array([1.5, 1.4, 4.0])  # against a link in lanes
_WELL_FILLED = 5  # edges to a run, on average, past which no other way is tried


class Edges(NamedTuple):
    places: Indices
    slots: NDArray[np.intp]  # where each edge lies in `shape`, flat
    shape: tuple[int, int]  # (links, 1) in lanes and (links, 8) across
    cost: float

    def spread(self, by_edge: NDArray[np.float64], padding: float) -> NDArray[np.float64]:
        by_link = np.full(self.shape, padding)
        by_link.ravel()[self.slots] = by_edge
        return by_link

    def counts(self, graph: Graph, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        """From a vector of sums for each link."""
        return graph.like_weights(sums.reshape(-1, LANES // self.shape[1]).sum(axis=1)[self.slots])


def layer_rows(topology: Topology, across: bool) -> list[int]:
    return [-(-size // LANES) if across else size for size in (topology.n_nodes, *topology.silent)]


def list_edges(topology: Topology, across: bool, outgoing: bool) -> Edges:
    """Each row's incoming or outgoing links. Ask for it through `Topology.derived`."""
    rows, width = layer_rows(topology, across), LANES if across else 1
    padding = np.multiply(rows, width) - [topology.n_nodes, *topology.silent]
    cells = np.arange(topology.n_all) + (np.cumsum(padding) - padding)[topology.layers]
    order = topology.by_source[0] if outgoing else topology.by_target
    ends = cells[topology.sources[order]], cells[topology.targets[order]]
    own, other = ends if outgoing else ends[::-1]
    if across:
        link_rows, places, link = _links_across(own, other, sum(rows))
    else:
        link_rows, places, link = own, other * LANES, np.arange(len(own))
    slots = np.empty(len(order), np.intp)
    slots[order] = link * width + own % width

    classes = np.full(len(places) * width * (topology.n_classes > 0), -1)
    if topology.n_classes:
        classes[slots] = topology.edge_classes
    scattered = np.zeros((0, LANES), np.int64)
    cost = float(_COSTS[places & 3].sum()) if across else len(places)
    if across and (loose := places & 3 == SCATTERED).any():
        scattered = np.zeros((len(places), LANES), np.int64)
        scattered[link, own % LANES] = other
        scattered, first = scattered[loose], sum(rows) + 1 + len(places) + len(classes)
        places[loose] = (first + LANES * np.arange(len(scattered))) << 2 | SCATTERED
    firsts = np.searchsorted(link_rows, np.arange(sum(rows) + 1))
    table = np.concatenate([firsts, places, classes * (LANES // width), scattered.ravel()], dtype=np.int64)
    return Edges(table, slots, (len(places), width), cost)


def _links_across(own: Indices, other: Indices, n_rows: int) -> tuple[Indices, Indices, NDArray[np.intp]]:
    """Group sorted edges in each row's cheapest way: the links' rows and places, and each edge's link."""
    row, span = own // LANES, 4 * LANES * (n_rows + 1)

    def grouped(places: Indices) -> tuple[Indices, NDArray[np.intp], NDArray[np.intp]]:
        return np.unique(row * span + places + 4 * LANES, return_inverse=True, return_counts=True)

    runs = (other - own % LANES) << 2 | RUN
    keys, link, sizes = grouped(runs)
    if len(keys) * _WELL_FILLED > len(own):
        singles = other << 2 | SINGLE
        _, single, shared = grouped(singles)
        ranks = (np.arange(len(own)) - np.searchsorted(own, own)) << 2 | SCATTERED
        ways = np.array([runs, singles, ranks, np.where(sizes[link] >= shared[single], runs, singles)])
        costs = [np.bincount(keys // span, _COSTS[keys & 3], n_rows) for keys, _, _ in map(grouped, ways)]
        keys, link, _ = grouped(ways[np.argmin(costs, axis=0)[row], np.arange(len(own))])
    return keys // span, keys % span - 4 * LANES, link


@inline
def neighbour(chain: Chain, links: Links, link: int, values: Rows) -> Vector:
    place, floats = links.places[chain.all_rows + 1 + link], as_floats(values)
    if not chain.across:
        return as_rows(floats + place)[0]
    if place & 3 == RUN:
        return as_rows(floats + (place >> 2))[0]
    if place & 3 == SINGLE:
        return splat(floats[place >> 2])
    return gather_at(floats, links.places + (place >> 2))


@inline
def neighbour_places(chain: Chain, links: Links, link: int) -> Vector:
    """Where `neighbour` reads: across each lane's float, and in lanes the row's first."""
    place = links.places[chain.all_rows + 1 + link]
    if not chain.across:
        return splat(place)
    if place & 3 == SCATTERED:
        return whole_numbers(links.places + (place >> 2))
    return lane_numbers() * (1 - (place & 3)) + (place >> 2)


@inline
def weight(chain: Chain, links: Links, k: int) -> Vector:
    return as_rows(links.weights)[k] if chain.across else splat(links.weights[k])


@inline
def _classes(chain: Chain, links: Links, link: int) -> Ints:
    first = chain.all_rows + 1 + links.places[chain.all_rows]
    return links.places + (first + (link * LANES if chain.across else link))


@inline
def class_value(chain: Chain, links: Links, link: int, values: Rows) -> Vector:
    """The value of each edge's class. An edge without one reads the vector before `values`."""
    classes = _classes(chain, links, link)
    return (
        gather_at(as_floats(values), classes) if chain.across else as_rows(as_floats(values) + classes[0])[0]
    )


@inline
def add_to_classes(chain: Chain, links: Links, link: int, amount: Vector, sums: Rows) -> None:
    classes = _classes(chain, links, link)
    if chain.across:
        for lane in range(LANES):
            if classes[lane] >= 0:
                as_floats(sums)[classes[lane]] += lane_value(amount, lane)
    elif classes[0] >= 0:
        as_rows(as_floats(sums) + classes[0])[0] += amount
