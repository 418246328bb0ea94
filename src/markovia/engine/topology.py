"""The structure of a chain's graph, without its weights.

Nodes 0 to `n_nodes` - 1 emit: a sequence is in one of them at each row. Silent nodes are numbered on from
there, layer by layer. One move leaves an emitting node, passes through silent layers in ascending order (it
may skip any), and ends in an emitting node.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.engine.roles import MOST_NODES, Indices, Roles, checked_indices
from markovia.errors import ModelError

Derived = TypeVar("Derived")


class Stage(NamedTuple):
    """The edges into one layer, by target."""

    edges: NDArray[np.intp]
    targets: Indices  # each once
    firsts: NDArray[np.intp]  # where each target's edges begin


class Topology:
    """Nodes and edges. It keeps what the engine derives from it, so build it once for all weights.

    `silent` has the sizes of the silent layers. `scored_as[node]` is the emissions' state that scores a node.
    `reported_as[node]` is the state that it stands for in results and known states; with shape (nodes, M),
    each node stands for M states at once. `n_states` counts those, if the last may have no node. An edge in
    `edge_classes`, or a start in `start_classes`, has its class's log-score added at each step; -1 is no
    class.
    """

    def __init__(
        self,
        n_nodes: int,
        sources: ArrayLike,
        targets: ArrayLike,
        *,
        silent: Sequence[int] = (),
        scored_as: ArrayLike | None = None,
        reported_as: ArrayLike | None = None,
        n_states: int | None = None,
        edge_classes: ArrayLike | None = None,
        start_classes: ArrayLike | None = None,
    ) -> None:
        self.roles = Roles(int(n_nodes), scored_as, reported_as, start_classes, n_states)
        self.n_nodes = self.roles.n_nodes
        self.silent = tuple(checked_indices("silent", silent, (len(silent),), 0, MOST_NODES).tolist())
        self.n_all = self.n_nodes + sum(self.silent)
        if self.n_all > MOST_NODES:
            raise ModelError(f"a graph has at most {MOST_NODES:,} nodes, not {self.n_all:,}")
        self.n_edges = np.size(sources)
        each = (self.n_edges,)
        self.sources = checked_indices("sources", sources, each, 0, self.n_all)
        self.targets = checked_indices("targets", targets, each, 0, self.n_all)
        self.edge_classes = checked_indices(
            "edge_classes", np.full(each, -1) if edge_classes is None else edge_classes, each, -1, MOST_NODES
        )
        self.n_classes = int(self.edge_classes.max(initial=self.roles.start_classes.max())) + 1
        self.layers = np.repeat(np.arange(1 + len(self.silent)), [self.n_nodes, *self.silent])  # by node
        self.by_target = np.argsort(self.targets * self.n_all + self.sources, kind="stable")  # then by source
        self._derived: dict[Any, Any] = {}
        self._check_edges()

    def _check_edges(self) -> None:
        sources, targets = self.sources[self.by_target], self.targets[self.by_target]
        repeated = (sources[1:] == sources[:-1]) & (targets[1:] == targets[:-1])
        backward = (targets >= self.n_nodes) & (self.layers[sources] >= self.layers[targets])
        for wrong, fault in (
            (repeated, "is given twice"),
            (backward, "does not lead to a later silent layer"),
        ):
            if wrong.any():
                raise ModelError(
                    f"the edge from {sources[wrong.argmax()]} to {targets[wrong.argmax()]} {fault}"
                )

    def derived(self, derive: Callable[..., Derived], *options: Any) -> Derived:
        """`derive(self, *options)`, computed once."""
        key = (derive, *options)
        if key not in self._derived:
            self._derived[key] = derive(self, *options)
        return self._derived[key]

    @functools.cached_property
    def by_source(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The edges by source and then by target, and where each node's begin."""
        order = np.argsort(self.sources * self.n_all + self.targets, kind="stable")
        return order, np.searchsorted(self.sources[order], np.arange(self.n_all + 1))

    @functools.cached_property
    def stages(self) -> list[Stage]:
        """In the order of a move: the silent layers, then the emitting one."""
        layers = self.layers[self.targets[self.by_target]]
        emitting, *silent = np.split(self.by_target, np.searchsorted(layers, range(1, len(self.silent) + 1)))
        return [
            Stage(edges, *np.unique(self.targets[edges], return_index=True)) for edges in (*silent, emitting)
        ]

    @functools.cached_property
    def fans_out(self) -> bool:
        """Whether one move from the first node reaches every node, as in a factorised dense matrix."""
        reached = np.arange(self.n_all) == 0
        for stage in self.stages[:-1]:
            reached[stage.targets] = np.logical_or.reduceat(reached[self.sources[stage.edges]], stage.firsts)
        last = self.stages[-1].edges
        return len(np.unique(self.targets[last][reached[self.sources[last]]])) == self.n_nodes

    @functools.cached_property
    def mirrored(self) -> "Topology":
        """The same edges, reversed."""
        if self.n_classes:
            raise ModelError("a chain whose moves are scored at each step cannot be reversed")
        numbers, roles = np.arange(self.n_all), self.roles
        numbers[self.n_nodes :] = np.arange(self.n_nodes, self.n_all)[::-1]
        return Topology(
            self.n_nodes,
            numbers[self.targets],
            numbers[self.sources],
            silent=self.silent[::-1],
            scored_as=roles.scored_as,
            reported_as=roles.reported_as,
            n_states=roles.n_states,
        )

    @functools.cached_property
    def mixing_steps(self) -> int | None:
        """A filter needs at least this many steps to forget its start. None if it never can.

        It can if the nodes that recur form one aperiodic class. The engine checks what it concludes from
        this.
        """
        from scipy.sparse import csgraph, csr_array

        steps = (self.targets < self.n_nodes).astype(np.int64)
        lengths = steps + 1e-9  # SciPy takes a length of zero for no edge
        matrix = csr_array((lengths, (self.sources, self.targets)), shape=(self.n_all, self.n_all))
        _, labels = csgraph.connected_components(matrix, connection="strong")
        inner = labels[self.sources] == labels[self.targets]
        sources, targets = self.sources[inner], self.targets[inner]
        if not len(sources) or np.ptp(labels[sources]):
            return None
        depths = np.floor(csgraph.dijkstra(matrix, indices=sources[0]))
        period = np.gcd.reduce((depths[sources] + steps[inner] - depths[targets]).astype(np.int64))
        return int(depths[sources].max()) if period == 1 else None
