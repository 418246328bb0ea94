"""Knowledge that a fit respects: conjugate priors, frozen values, and the parameters that they apply to.

A fit with priors climbs the log-likelihood plus the log-densities here, which leave out their constants. A
prior's numbers are broadcast over the parameter, so each may be one number, or one for each entry.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Real
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.data.parameters import Array, Immutable, finite_array, normalised
from markovia.data.sparse import sums
from markovia.errors import ModelError

Domain = Literal["real", "positive", "unit", "angle", "simplex", "covariance"]
Mask = NDArray[np.bool_]


def broadcast(name: str, given: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """By NumPy's rule, except that a parameter of one column may drop that axis, as in constructors."""
    if shape[-1] == 1 and given.shape == shape[:-1]:
        return given[..., None]
    try:
        return np.broadcast_to(given, shape)
    except ValueError:
        raise ModelError(f"{name} has shape {given.shape}, but the parameter has {shape}") from None


def _weighted_logs(weights: Array, values: Array) -> Array:
    """Zeros are structure, which no prior speaks of."""
    return weights * np.log(np.where(values > 0, values, 1.0))


class Prior(Immutable):
    """A distribution over one parameter."""

    _numbers: dict[str, Array]

    def _take(self, name: str, values: ArrayLike, least: float = -math.inf, above: float = -math.inf) -> None:
        label = f"the {name} of a {type(self).__name__} prior"
        numbers = finite_array(label, values, 0, 1, 2, 3, 4)
        if numbers.min() < least or numbers.min() <= above:
            rule = f"at least {least:g}" if least > above else f"above {above:g}"
            raise ModelError(f"{label} is {numbers.min():g}, but must be {rule}")
        self._set(**{name: numbers}, _numbers=self.__dict__.get("_numbers", {}) | {name: numbers})

    def arguments(self) -> dict[str, Any]:
        return dict(self._numbers)

    def over(self, shape: tuple[int, ...]) -> list[Array]:
        """The constructor's numbers in order, with one for each entry of a parameter."""
        kind = type(self).__name__
        return [broadcast(f"the {k} of a {kind} prior", v, shape) for k, v in self._numbers.items()]

    def merged(self, shape: tuple[int, ...]) -> Self:
        """The same prior, for a parameter of this shape once its first two axes are made one."""
        flat = (numbers.reshape(-1, *numbers.shape[2:]) for numbers in self.over(shape))
        return type(self)(*flat)

    @abstractmethod
    def log_density(self, values: Array) -> Array:
        """Terms that add up to the log-density, less its constant."""

    @abstractmethod
    def slopes(self, values: Array) -> Array:
        """The gradient of the log-density. Where entries share a value, divide by `Parameter.copies`."""


class Dirichlet(Prior):
    """For rows of probabilities. It adds `concentration - 1` to each count, so 2 is Laplace smoothing."""

    def __init__(self, concentration: ArrayLike) -> None:
        self._take("concentration", concentration, least=1)

    def pseudo_counts(self, shape: tuple[int, ...]) -> Array:
        return self.over(shape)[0] - 1

    def log_density(self, values: Array) -> Array:
        return _weighted_logs(self.pseudo_counts(values.shape), values)

    def slopes(self, values: Array) -> Array:
        return row_slopes(self.pseudo_counts(values.shape), values)


class Sticky(Dirichlet):
    """For transitions: a Dirichlet that also counts `stickiness` stays in each state."""

    def __init__(self, stickiness: ArrayLike, *, concentration: ArrayLike = 1.0) -> None:
        super().__init__(concentration)
        self._take("stickiness", stickiness, least=0)

    def pseudo_counts(self, shape: tuple[int, ...]) -> Array:
        if len(shape) != 2:
            raise ModelError("a Sticky prior is for transitions that are a dense matrix")
        concentration, stickiness = self.over(shape)
        return concentration - 1 + stickiness * np.eye(*shape)


class Beta(Prior):
    """For a probability. It adds `a - 1` successes and `b - 1` failures."""

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        self._take("a", a, least=1)
        self._take("b", b, least=1)

    def log_density(self, values: Array) -> Array:
        a, b = self.over(values.shape)
        return _weighted_logs(a - 1, values) + _weighted_logs(b - 1, 1 - values)

    def slopes(self, values: Array) -> Array:
        a, b = self.over(values.shape)
        return row_slopes(a - 1, values) - row_slopes(b - 1, 1 - values)


class Gamma(Prior):
    """For a rate. It adds `shape - 1` events in `rate` units of exposure."""

    def __init__(self, shape: ArrayLike, rate: ArrayLike) -> None:
        self._take("shape", shape, least=1)
        self._take("rate", rate, above=0)

    def log_density(self, values: Array) -> Array:
        shape, rate = self.over(values.shape)
        return _weighted_logs(shape - 1, values) - rate * values

    def slopes(self, values: Array) -> Array:
        shape, rate = self.over(values.shape)
        return row_slopes(shape - 1, values) - rate


class Normal(Prior):
    """For means, each on its own."""

    def __init__(self, mean: ArrayLike, variance: ArrayLike) -> None:
        self._take("mean", mean)
        self._take("variance", variance, above=0)

    def log_density(self, values: Array) -> Array:
        mean, variance = self.over(values.shape)
        return -0.5 * (values - mean) ** 2 / variance

    def slopes(self, values: Array) -> Array:
        mean, variance = self.over(values.shape)
        return (mean - values) / variance


class InverseGamma(Prior):
    """For variances. Its mode is `scale / (shape + 1)`, and it weighs as much as `2 * (shape + 1)` rows."""

    def __init__(self, shape: ArrayLike, scale: ArrayLike) -> None:
        self._take("shape", shape, above=0)
        self._take("scale", scale, above=0)

    def log_density(self, values: Array) -> Array:
        shape, scale = self.over(values.shape)
        return -(shape + 1) * np.log(values) - scale / values

    def slopes(self, values: Array) -> Array:
        shape, scale = self.over(values.shape)
        return (scale / values - shape - 1) / values


class InverseWishart(Prior):
    """For covariances of D columns. Its mode is the matrix `scale / (dof + D + 1)`."""

    def __init__(self, dof: ArrayLike, scale: ArrayLike) -> None:
        self._take("dof", dof, above=0)
        self._take("scale", scale)
        scale = self._numbers["scale"]
        square = scale.ndim >= 2 and scale.shape[-1] == scale.shape[-2]
        if not (square and np.allclose(scale, scale.mT, atol=0) and (np.linalg.eigvalsh(scale) > 0).all()):
            raise ModelError("the scale of an InverseWishart prior must be a positive definite matrix")

    def over(self, shape: tuple[int, ...]) -> list[Array]:
        dof, scale = self._numbers.values()
        if scale.shape[-1] != shape[-1]:
            raise ModelError(f"the scale of an InverseWishart prior must be {shape[-1]} x {shape[-1]}")
        return [
            broadcast("the dof of an InverseWishart prior", dof, shape[:-2]),
            broadcast("the scale of an InverseWishart prior", scale, shape),
        ]

    def log_density(self, values: Array) -> Array:
        dof, scale = self.over(values.shape)
        traces = np.trace(np.linalg.solve(values, scale), axis1=-2, axis2=-1)
        return -0.5 * ((dof + values.shape[-1] + 1) * np.linalg.slogdet(values)[1] + traces)

    def slopes(self, values: Array) -> Array:
        (dof, scale), precisions = self.over(values.shape), np.linalg.inv(values)
        return 0.5 * (
            precisions @ scale @ precisions - (dof[..., None, None] + values.shape[-1] + 1) * precisions
        )


class Parameter(NamedTuple):
    """An array that fitting estimates. "simplex" is about the last axis, and "covariance" the last two."""

    values: Array
    domain: Domain
    shared: tuple[int, ...] = ()  # axes along which the values are constrained to be equal
    prior: type[Prior] | None = None  # the kind that its M-step takes
    highest: float = math.inf  # beyond which a fit does not raise it
    # A sparse table lists its entries along one axis: each one's states, and its distribution's number.
    places: NDArray[np.int64] | None = None
    rows: NDArray[np.int64] | None = None
    state_axes: int | None = None  # how many leading axes run over the states, where that is not one
    fixed: Mask | None = None  # entries that only serve to identify the rest
    labels: tuple[Sequence[str], ...] | None = None  # for each axis after the first

    @property
    def copies(self) -> int:
        """How many entries hold each distinct value."""
        return math.prod(self.values.shape[axis] for axis in self.shared)

    def held(self, frozen: Mask | None = None) -> Mask:
        """Entries that a fit cannot move: those frozen, their equals, and zeros, which stay zeros."""
        held = np.zeros(self.values.shape, bool) if frozen is None else frozen
        if self.fixed is not None:
            held = held | self.fixed
        if self.domain in ("positive", "unit", "simplex"):
            held = held | (self.values == 0) | ((self.values == 1) & (self.domain == "unit"))
        if self.domain == "covariance":
            held = held | held.mT
        return np.broadcast_to(held.any(axis=self.shared, keepdims=True), held.shape)

    def count(self, frozen: Mask | None = None) -> int:
        """The number of free parameters."""
        free = ~self.held(frozen)
        if self.domain == "simplex":
            sizes = free.sum(axis=-1) if self.rows is None else np.bincount(self.rows, free)
            return int(np.maximum(sizes - 1, 0).sum()) // self.copies
        return int((np.tril(free) if self.domain == "covariance" else free).sum()) // self.copies


def log_prior(parameters: Mapping[str, Parameter], priors: Mapping[str, Prior]) -> float:
    """The priors' log-density, less a constant. This is also where a prior that does not fit is refused."""
    total = 0.0
    for name, prior in priors.items():
        if name not in parameters:
            raise ModelError(f"priors has {name!r}, but the parameters are {', '.join(parameters) or 'none'}")
        parameter = parameters[name]
        _require_kind(name, prior, parameter.prior)
        total += float(prior.log_density(parameter.values).sum()) / parameter.copies
    return total


def smoothing_priors(smoothing: float, parameters: Mapping[str, Parameter]) -> dict[str, Prior]:
    """For each parameter that holds probabilities, the prior that adds `smoothing` to each count."""
    if not (isinstance(smoothing, Real) and 0 <= smoothing < math.inf):
        raise ModelError(f"smoothing must be 0 or more, not {smoothing!r}")
    flat: dict[Any, Prior] = {Dirichlet: Dirichlet(1 + smoothing), Beta: Beta(1 + smoothing, 1 + smoothing)}
    return {name: flat[p.prior] for name, p in parameters.items() if smoothing and p.prior in flat}


def _require_kind(name: str, prior: object, kind: type[Prior] | None) -> None:
    if kind is None:
        raise ModelError(f"{name} has no conjugate prior; it can be frozen instead")
    if not isinstance(prior, kind):
        raise ModelError(f"the prior for {name} must be a mk.priors.{kind.__name__}, not {prior!r:.60}")
    if isinstance(prior, Sticky) and name != "transitions":
        raise ModelError(f"a Sticky prior is for transitions, not {name}")


Kind = TypeVar("Kind", bound=Prior)


class Rules(NamedTuple):
    """What an M-step must respect. Masks have their parameter's shape."""

    floors: Any = None
    frozen: Mapping[str, Mask] = MappingProxyType({})
    priors: Mapping[str, Prior] = MappingProxyType({})

    def prior(self, name: str, kind: type[Kind]) -> Kind | None:
        prior: Any = self.priors.get(name)
        if prior is not None:
            _require_kind(name, prior, kind)
        return prior

    def keep(self, name: str, current: Array, proposed: Array) -> Array:
        """The proposed values, except where they are frozen."""
        return np.where(self.frozen[name], current, proposed) if name in self.frozen else proposed

    def best_rows(self, name: str, parameter: Parameter, counts: Array) -> Array:
        """The M-step for a parameter whose rows are distributions."""
        current, prior = parameter.values, self.prior(name, Dirichlet)
        return best_rows(counts.reshape(current.shape), current, self.frozen.get(name), prior, parameter.rows)

    def within(self, prefix: str, floors: Any) -> "Rules":
        """The rules for a part, whose parameters' names begin with `prefix`."""
        return Rules(floors, under(prefix, self.frozen), under(prefix, self.priors))


def under(prefix: str, named: Mapping[str, Any]) -> dict[str, Any]:
    return {name[len(prefix) :]: value for name, value in named.items() if name.startswith(prefix)}


def best_rows(
    counts: Array,
    current: Array,
    frozen: Mask | None = None,
    prior: Dirichlet | None = None,
    rows: NDArray[np.int64] | None = None,
) -> Array:
    """The most probable distributions along the last axis, or within each of a sparse table's `rows`.

    Zeros stay, as does a row without counts. Entries that are not frozen share what the frozen ones leave.
    """
    if prior is not None:
        counts = counts + prior.pseudo_counts(counts.shape) * (current > 0)
    if frozen is None and rows is None:
        return normalised(counts, current)

    def totals(values: Array) -> Array:
        return values.sum(axis=-1, keepdims=True) if rows is None else sums(rows, values)[rows]

    if frozen is None:
        return np.divide(counts, total := totals(counts), out=current.copy(), where=total > 0)
    counts, room = np.where(frozen, 0.0, counts), totals(np.where(frozen, 0.0, current))
    shares = np.divide(counts, total := totals(counts), out=np.zeros(counts.shape), where=total > 0)
    return np.where(frozen | (total <= 0), current, room * shares)


def row_slopes(counts: Array, current: Array) -> Array:
    """The gradient of `sum(counts * log(current))`, and 0 at zeros."""
    return np.divide(counts, current, out=np.zeros(current.shape), where=current > 0)
