"""Each state as a weighted mixture of components, whose own family does the scoring."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.data.parameters import Array, distributions, whole_number
from markovia.data.sequences import Observations
from markovia.emissions.base import (
    Emissions,
    Family,
    Labels,
    Program,
    Support,
    Table,
    as_family,
    choose,
    logs,
    require_emissions,
)
from markovia.emissions.mixture_kernels import KERNELS
from markovia.errors import ModelError
from markovia.priors import Dirichlet, Parameter, Rules, best_rows, row_slopes, under


class Mixture(Emissions):
    """Component m of state i has the weight `weights[i, m]`, and is state i * M + m of `components`."""

    kind = "mixture"
    weights: Array
    components: Emissions
    _prefix = "components."  # of the names of their parameters

    def __init__(self, weights: ArrayLike, components: Emissions) -> None:
        weights = distributions("weights", weights, 2)
        if require_emissions("components", components).n_states != weights.size:
            raise ModelError(
                f"components has {components.n_states} states, but needs {weights.size}: "
                "one for each entry of weights, row by row"
            )
        self._set_parts(weights, components)

    @staticmethod
    def family(components: str | Family = "gaussian", *, n_components: int = 2) -> Family:
        """For `fit`."""
        return MixtureFamily(Mixture, as_family("components", components), n_components)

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

    def arguments(self) -> dict[str, Any]:
        return {"weights": self.weights, "components": self.components}

    def _by_state(self, values: Array) -> Array:
        return values.reshape(*self.weights.shape, *values.shape[1:])

    def _by_component(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(self.weights.size, *values.shape[2:])

    def parameters(self) -> dict[str, Parameter]:
        found = {"weights": Parameter(self.weights, "simplex", prior=Dirichlet)}
        for name, inner in self.components.parameters().items():
            shared = (0,) * (0 in inner.shared) + tuple(axis + 1 for axis in inner.shared)
            found[self._prefix + name] = inner._replace(values=self._by_state(inner.values), shared=shared)
        return found

    def _inner(self, named: Mapping[str, Any]) -> dict[str, Any]:
        return under(self._prefix, {name: value for name, value in named.items() if name != "weights"})

    def with_parameters(self, values: Mapping[str, Array]) -> Self:
        inner = {name: self._by_component(value) for name, value in self._inner(values).items()}
        weights = distributions("weights", values.get("weights", self.weights), 2)
        return self.of(weights, self.components.with_parameters(inner))

    def encode(self, observations: Observations) -> NDArray[Any]:
        return self.components.encode(observations)

    def decode(self, values: NDArray[Any]) -> NDArray[Any]:
        return self.components.decode(values)

    def check(self, observations: Observations, values: NDArray[Any]) -> None:
        self.components.check(observations, values)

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

    def _split(self, sums: Array) -> tuple[Array, Array]:
        return sums[: self.weights.size].reshape(self.weights.shape), sums[self.weights.size :]

    def maximise(self, sums: Array, rules: Rules) -> Self:
        counts, inner = self._split(sums)
        weights = best_rows(
            counts, self.weights, rules.frozen.get("weights"), rules.prior("weights", Dirichlet)
        )
        frozen = {name: self._by_component(mask) for name, mask in self._inner(rules.frozen).items()}
        priors = {
            name: prior.merged(self.parameters()[self._prefix + name].values.shape)
            for name, prior in self._inner(rules.priors).items()
        }
        return self.of(weights, self.components.maximise(inner, Rules(rules.floors, frozen, priors)))

    def slopes(self, sums: Array) -> dict[str, Array]:
        counts, inner = self._split(sums)
        return {"weights": row_slopes(counts, self.weights)} | {
            self._prefix + name: self._by_state(slope)
            for name, slope in self.components.slopes(inner).items()
        }

    def _averaged(self, values: Array) -> Array:
        """Over each state's components, which are on the last axis but one."""
        split = values.reshape(*values.shape[:-2], *self.weights.shape, -1)
        return np.einsum("im,...imd->...id", self.weights, split)

    def mean(self) -> Array:
        return self._averaged(self.components.mean())

    def cdf(self, values: NDArray[Any]) -> tuple[Array, Array]:
        below, up_to = (np.minimum(self._averaged(side), 1.0) for side in self.components.cdf(values))
        return below, up_to

    def impute(self, values: NDArray[Any], state_probs: Array) -> Array:
        filled, rows = values.astype(np.float64), np.isnan(values).any(axis=1)
        if rows.any():  # the rest of a row says which component it came from
            scores = self.components.log_scores(values[rows]).reshape(-1, *self.weights.shape)
            scores = np.maximum(scores + logs(self.weights), -1e300)
            shares = np.exp(scores - scores.max(axis=2, keepdims=True))
            shares *= state_probs[rows, :, None] / shares.sum(axis=2, keepdims=True)
            filled[rows] = self.components.impute(values[rows], shares.reshape(len(shares), -1))
        return filled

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

    def locations(self) -> Array:
        return self._averaged(self.components.locations())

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


@dataclass(frozen=True)
class MixtureFamily(Family):
    mixture: type[Mixture]
    components: Family
    n_components: int

    def __post_init__(self) -> None:
        whole_number("n_components", self.n_components, 1)

    def blank(self, observations: Observations, n_states: int) -> Mixture:
        weights = np.full((n_states, self.n_components), 1 / self.n_components)
        return self.mixture.of(weights, self.components.blank(observations, weights.size))
