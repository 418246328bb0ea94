"""`fit`: from data and options to a fitted model."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.chains.markov import MarkovChain
from markovia.data.encoding import is_missing
from markovia.data.parameters import Seed, generator, whole_number
from markovia.data.sequences import Data, Observations, observe
from markovia.emissions.base import Emissions, Family
from markovia.emissions.registry import FAMILIES
from markovia.errors import DataError, ModelError
from markovia.learn.em import Climb
from markovia.learn.progress import progress_bar
from markovia.learn.restarts import race
from markovia.learn.results import Fit
from markovia.learn.starts import Starts
from markovia.models.dataset import Dataset
from markovia.models.hmm import HMM

DEFAULT_RESTARTS = 12
_UNUSED = 0.01  # expected rows


def fit(
    x: Data,
    *,
    n_states: int | None = None,
    emissions: str | Family | None = None,
    init: HMM | None = None,
    chain: MarkovChain | None = None,
    stationary: bool = False,
    restarts: int | None = None,
    max_iter: int = 1000,
    tol: float | None = 1e-9,
    seed: Seed = None,
    lengths: Any = None,
    by: Any = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a hidden Markov model by Baum-Welch.

    With `n_states`, several starting points race and the best is kept; the states come back sorted by their
    mean. With `chain`, every run begins from that chain. With `init`, there is one run from that model. In
    both cases zeros stay zeros, and the states keep their order and names.

    `emissions` is a family's name or, with options, such as `Gaussian.family(form="full")`. By default
    numbers are Gaussian and text is categorical. `stationary` ties the start to the stationary distribution.
    A run stops when a step gains less than `tol` in log-likelihood per observation, or at `max_iter` steps.
    """
    max_iter = whole_number("max_iter", max_iter, 0)
    if tol is not None and not (isinstance(tol, numbers.Real) and 0 <= tol < math.inf):
        raise ModelError(f"tol must be 0 or more, or None, not {tol!r}")
    if init is not None:
        _check_init(init, emissions, chain, restarts)
        chain = init.chain
    n_states = _count_states(n_states, chain)
    if chain is not None and stationary:
        chain = chain.replace(start="stationary")

    observations = observe(x, lengths, by, None if init is None else init.columns)
    first = _family(emissions, observations).blank(observations, n_states) if init is None else init.emissions
    data = Dataset(observations, first)
    n_observations = _count_observations(data.batch.values)
    with np.errstate(invalid="ignore", over="ignore"):  # values outside the support are refused below
        floors = first.floors(data.batch.values)
    starts: Iterable[tuple[MarkovChain, Emissions]]
    if init is not None and chain is not None:
        starts = [(chain, first)]
    else:
        data.check()
        if n_states > n_observations:
            raise DataError(f"{n_observations} observations cannot support {n_states} states")
        count = whole_number("restarts", DEFAULT_RESTARTS if restarts is None else restarts, 1)
        starts = Starts(data.batch, first, floors, chain, stationary).draw(count, generator(seed))

    with progress_bar(progress) as on_step:
        least_gain = None if tol is None else tol * n_observations
        climbs = [Climb(data, *start, floors, max_iter, least_gain) for start in starts]
        n_parameters = climbs[0].chain.n_parameters + first.n_parameters
        best = race(climbs, on_step)

    fitted_chain, fitted = best.chain, best.emissions
    visits = best.statistics.starts + best.statistics.moves.sum(axis=0)
    if chain is None:
        order = np.lexsort(fitted.locations().T[::-1])
        fitted_chain, fitted, visits = fitted_chain.reordered(order), fitted.reordered(order), visits[order]
    return Fit(
        HMM(chain=fitted_chain, emissions=fitted, columns=(init and init.columns) or observations.columns),
        best.history[-1],
        np.array(best.history),
        best.converged,
        n_parameters,
        n_observations,
        unused_states=tuple(np.flatnonzero(visits < _UNUSED).tolist()),
        collapsed_states=tuple(np.flatnonzero(fitted.collapsed(floors)).tolist()),
    )


def _check_init(init: object, emissions: object, chain: object, restarts: int | None) -> None:
    if not isinstance(init, HMM):
        raise ModelError(f"init must be an HMM, not {type(init).__name__}")
    if chain is not None or emissions not in (None, init.emissions.kind):
        raise ModelError("init= sets the chain and the emissions, so leave out chain= and emissions=")
    if restarts not in (None, 1):
        raise ModelError("init= is the one starting point, so leave out restarts=")


def _count_states(n_states: int | None, chain: MarkovChain | None) -> int:
    if chain is None:
        if n_states is None:
            raise ModelError("give n_states=, or a model to start from as init=")
        return whole_number("n_states", n_states, 1)
    if not isinstance(chain, MarkovChain):
        raise ModelError(f"chain must be a MarkovChain, not {type(chain).__name__}")
    if n_states not in (None, chain.n_states):
        raise ModelError(f"n_states is {n_states}, but the chain to start from has {chain.n_states}")
    return chain.n_states


def _family(emissions: str | Family | None, observations: Observations) -> Family:
    if isinstance(emissions, Family):
        return emissions
    if emissions is None:
        # One number among text is more likely a column of numbers with a mistake in it, which Gaussian names.
        values = observations.values
        numeric = values.dtype.kind in "iufcmM" or (
            values.dtype == object and any(map(_is_number, values.flat))
        )
        emissions = "gaussian" if numeric else "categorical"
    if not isinstance(emissions, str) or emissions not in FAMILIES:
        given = repr(emissions) if isinstance(emissions, str) else f"a {type(emissions).__name__}"
        raise ModelError(f"emissions is {given}, but must be one of {', '.join(FAMILIES)}, or a .family(...)")
    return FAMILIES[emissions].family()


def _is_number(value: object) -> bool:
    return not isinstance(value, str | bool) and isinstance(value, numbers.Number) and not is_missing(value)


def _count_observations(values: NDArray[Any]) -> int:
    count = len(values)
    if values.dtype.kind == "f":
        count -= int(np.isnan(values[np.isnan(values[:, 0])]).all(axis=1).sum())
    if not count:
        raise DataError("every value is missing")
    return count
