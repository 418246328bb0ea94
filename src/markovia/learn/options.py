"""From the arguments of `fit` to data, a blank or given model, and a recipe."""

import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np

from markovia.chains.markov import MarkovChain
from markovia.data.parameters import whole_number
from markovia.data.sequences import Columns, Data, Observations
from markovia.emissions.base import Emissions, Family, as_family, default_family
from markovia.engine.pieces import NONE_KNOWN
from markovia.errors import DataError, ModelError
from markovia.learn import knowledge, labels
from markovia.learn.em import Method, Recipe
from markovia.learn.starts import uniform_chain
from markovia.models.dataset import Dataset, match_score_columns
from markovia.models.hmm import HMM
from markovia.priors import Prior, Rules


class TooManyStatesError(DataError):
    """There are more states than observations."""


def require_rows(n_rows: int, n_states: int) -> None:
    if n_states > n_rows:
        raise TooManyStatesError(f"{n_rows} observations cannot support {n_states} states")


class Task(NamedTuple):
    """A fit, ready to run."""

    data: Dataset
    chain: MarkovChain
    emissions: Emissions  # those of `init`, or the family's blank
    recipe: Recipe
    columns: Columns
    chain_given: bool = True
    emissions_given: bool = True
    interchangeable: bool = False  # nothing that the user said tells the states apart


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `fit` that describe the model and its data."""

    n_states: int | None = None
    emissions: str | Family | None = None
    init: HMM | None = None
    chain: MarkovChain | None = None
    stationary: bool = False
    known_states: Any = None
    weights: Any = None
    smoothing: float = 0.0
    priors: Mapping[str, Prior] | None = None
    frozen: knowledge.Frozen = None
    tie: Iterable[Sequence[Hashable]] | None = None
    forbid: Iterable[tuple[Hashable, Hashable]] | None = None
    method: Method = "baum-welch"
    max_iter: int = 1000
    tol: float | None = 1e-9
    lengths: Any = None
    by: Any = None

    def task(self, x: Data) -> Task:
        self._check()
        init = self.init
        columns = None if init is None else init.columns
        observations, named, weights = labels.read(
            x, self.lengths, self.by, columns, self.known_states, self.weights
        )
        chain = self._chain(named, len(observations.values))
        first = self._blank(observations, chain) if init is None else init.emissions
        match_score_columns(observations, chain, first)
        known = NONE_KNOWN
        if named is not None:
            known = chain.known_in(named)
            labels.refuse_contradictions(chain, known, named, observations.sequence_lengths())
        data = Dataset(observations, first, known, weights)
        if init is None:
            data.check()
        if weights is not None and not weights.all():  # a model need not explain what has no weight
            data = data.sequences(weights > 0)
        if np.isnan(data.batch.values[0]).all() and not data.present().any():
            raise DataError("every value is missing")
        if init is None and (empty := np.isnan(data.batch.values).all(axis=0)).any():
            column = int(empty.argmax())
            raise DataError(
                "every value is missing", column=(observations.columns or range(len(empty)))[column]
            )
        given = not (init is None and self.chain is None and self.forbid is None)
        alike = not given and named is None and self.tie is None
        recipe = self._recipe(data, chain, first)
        return Task(
            data, chain, first, recipe, columns or observations.columns, given, init is not None, alike
        )

    def _check(self) -> None:
        whole_number("max_iter", self.max_iter, 0)
        if self.tol is not None and not (isinstance(self.tol, numbers.Real) and 0 <= self.tol < math.inf):
            raise ModelError(f"tol must be 0 or more, or None, not {self.tol!r}")
        if self.method not in get_args(Method):
            raise ModelError(f"method is {self.method!r}, but must be 'baum-welch' or 'viterbi'")
        if self.n_states is not None:
            whole_number("n_states", self.n_states, 1)
        if self.init is None:
            return
        if not isinstance(self.init, HMM):
            raise ModelError(f"init must be an HMM, not {type(self.init).__name__}")
        if self.chain is not None or self.emissions not in (None, self.init.emissions.kind):
            raise ModelError("init= sets the chain and the emissions, so leave out chain= and emissions=")
        if self.tie is not None:
            raise ModelError("init= sets the emissions, so leave out tie= and give it mk.Tied emissions")

    def _chain(self, named: Observations | None, n_rows: int) -> MarkovChain:
        chain, n_states = self.chain if self.init is None else self.init.chain, self.n_states
        if chain is None:
            require_rows(n_rows, n_states or 0)  # before a matrix of that size is made
            if named is not None:
                names = labels.state_names(named, n_states)
                chain = uniform_chain(len(names)).replace(state_names=names)
            elif n_states is not None:
                chain = uniform_chain(int(n_states))
            else:
                raise ModelError("give n_states=, labels as known_states=, or a model to start from as init=")
        elif not isinstance(chain, MarkovChain):
            raise ModelError(f"chain must be a MarkovChain, not {type(chain).__name__}")
        elif n_states not in (None, chain.n_states):
            raise ModelError(f"n_states is {n_states}, but the chain to start from has {chain.n_states}")
        if self.forbid is not None:
            chain = chain.forbid(self.forbid)
        return chain.replace(start="stationary") if self.stationary else chain

    def _blank(self, observations: Observations, chain: MarkovChain) -> Emissions:
        family = (
            default_family(observations) if self.emissions is None else as_family("emissions", self.emissions)
        )
        if self.tie is not None:
            from markovia.emissions.tied import Tied

            family = Tied.family(family, groups=knowledge.tied_groups(self.tie, chain))
        return family.blank(observations, chain.n_states)

    def _recipe(self, data: Dataset, chain: MarkovChain, emissions: Emissions) -> Recipe:
        with np.errstate(invalid="ignore", over="ignore"):  # the engine refuses values outside the support
            floors = emissions.floors(data.batch.values)
        of_chain, of_emissions = Rules(None, {}, {}), Rules(floors, {}, {})
        if self.frozen is not None or self.priors is not None or self.smoothing != 0:
            ours, theirs = chain.parameters(), emissions.parameters()
            frozen = knowledge.frozen_masks(self.frozen, ours | theirs, chain)
            priors = knowledge.all_priors(self.priors, self.smoothing, ours | theirs)
            for name in frozen:
                if self.init is None and (name in theirs or self.chain is None):
                    source = "init=" if name in theirs else "init= or chain="
                    raise ModelError(f"frozen has {name!r}, so give its values in {source}")
            of_chain = Rules(None, _among(frozen, ours), _among(priors, ours))
            of_emissions = Rules(floors, _among(frozen, theirs), _among(priors, theirs))
        return Recipe(of_chain, of_emissions, self.method, int(self.max_iter), self.tol)


def _among(named: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: named[name] for name in names if name in named}
