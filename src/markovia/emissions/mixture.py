"""Each state as a weighted mixture of components, whose own family does the scoring."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array, normalised
from markovia.emissions.base import Emissions, Labels, Program, Support, Table, choose, logs
from markovia.emissions.mixture_kernels import KERNELS


class MixtureEmissions(Emissions):
    """Component m of state i has the weight `weights[i, m]`, and is state i * M + m of `components`."""

    weights: Array
    components: Emissions

    def _set_parts(self, weights: Array, components: Emissions) -> None:
        self._set(
            weights=weights, components=components, n_states=len(weights), n_features=components.n_features
        )

    @classmethod
    def of(cls, weights: Array, components: Emissions) -> Self:
        """A mixture of parts that are known to be valid."""
        mixture = cls.__new__(cls)
        mixture._set_parts(weights, components)
        return mixture

    @abstractmethod
    def arguments(self) -> dict[str, Any]: ...

    def supports(self) -> list[Support]:
        return self.components.supports()

    def program(self, collecting: bool) -> Program:
        inner, size, count = self.components.scorer(collecting), self.weights.shape[1], self.weights.size
        return Program(
            *KERNELS,
            [np.array(size), logs(self.weights), inner.table],
            count + inner.n_statistics,
            inner.cycles + 20 * (count + self.n_states),
            count + inner.scratch_per_step,
            size + inner.scratch,
        )

    def sample(self, states: NDArray[np.int64], rng: np.random.Generator) -> NDArray[Any]:
        return self.components.sample(states * self.weights.shape[1] + choose(self.weights, states, rng), rng)

    def maximise(self, sums: Array, floors: Any) -> Self:
        weights = normalised(sums[: self.weights.size].reshape(self.weights.shape), self.weights)
        return self.of(weights, self.components.maximise(sums[self.weights.size :], floors))

    def recentred(self, sums: Array) -> Self | None:
        components = self.components.recentred(sums[self.weights.size :])
        return None if components is None else self.of(self.weights, components)

    def floors(self, values: NDArray[Any]) -> Any:
        return self.components.floors(values)

    def collapsed(self, floors: Any) -> NDArray[np.int64]:
        return (self.components.collapsed(floors).reshape(self.weights.shape) * (self.weights > 0)).sum(
            axis=1
        )

    def coordinates(self, values: NDArray[Any], rng: np.random.Generator) -> Array:
        return self.components.coordinates(values, rng)

    def guessed(
        self,
        labels: Labels,
        estimate: Callable[[Emissions, Labels], Any],
        divide: Callable[[Labels, int], Labels],
    ) -> Self:
        return self.of(
            self.weights, self.components.guessed(divide(labels, self.weights.shape[1]), estimate, divide)
        )

    @property
    def n_parameters(self) -> int:
        return int(np.count_nonzero(self.weights)) - self.n_states + self.components.n_parameters

    def locations(self) -> Array:
        return np.einsum(
            "im,imk->ik", self.weights, self.components.locations().reshape(*self.weights.shape, -1)
        )

    def reordered(self, order: NDArray[np.intp]) -> Self:
        inner = np.arange(self.weights.size).reshape(self.weights.shape)[order].ravel()
        return self.of(self.weights[order], self.components.reordered(inner))

    def tables(self, columns: Sequence[Hashable] | None = None) -> list[Table]:
        size = self.weights.shape[1]
        return [
            Table("Component weights", list(map(str, range(size))), self.weights),
            *(
                Table(f"{table.title}, component {m}", table.headers, table.values[m::size])
                for m in range(size)
                for table in self.components.tables(columns)
            ),
        ]
