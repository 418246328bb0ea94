"""Taking over a model that hmmlearn has fitted. hmmlearn itself is not imported."""

import copy
from typing import Any

from markovia.errors import ModelError
from markovia.estimators.base import Estimator
from markovia.estimators.discrete import CategoricalHMM, MultinomialHMM, PoissonHMM
from markovia.estimators.gaussian import GaussianHMM
from markovia.estimators.mixture import GMMHMM

_OURS = {kind.__name__: kind for kind in (GaussianHMM, GMMHMM, CategoricalHMM, MultinomialHMM, PoissonHMM)}


def from_hmmlearn(model: Any) -> Estimator:
    """An estimator with a copy of the model's settings and parameters. `to_hmm()` goes on to an `HMM`."""
    kind = _OURS.get(type(model).__name__)
    if kind is None:
        raise ModelError(f"a {type(model).__name__} cannot be converted; these can: {', '.join(_OURS)}")
    model = copy.deepcopy(model)
    ours: Estimator = kind(**model.get_params())
    for name in kind._LETTERS.values():
        if hasattr(model, name):
            setattr(ours, name, getattr(model, name))
    ours.to_hmm()  # refuses an unfitted model, and the NaN that a failed fit leaves
    ours.monitor_.history.extend(model.monitor_.history)
    ours.monitor_.iter = model.monitor_.iter
    return ours
