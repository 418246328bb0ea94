"""Every family, by the name that model files and `fit` know it by."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

# The kind "log_normal" is the class LogNormal, in the module log_normal.
_KINDS = (
    "additive",
    "autoregressive",
    "bernoulli",
    "beta",
    "binomial",
    "categorical",
    "exponential",
    "gamma",
    "gaussian",
    "gaussian_mixture",
    "independent",
    "log_normal",
    "log_scores",
    "logistic_regression",
    "markov_symbols",
    "mixture",
    "multinomial",
    "negative_binomial",
    "per_chain",
    "poisson",
    "poisson_regression",
    "regression",
    "student_t",
    "switching_mean",
    "tied",
    "von_mises",
    "zero_inflated",
)


class _Registry(Mapping[str, Any]):
    """Imports a family when it is asked for, since some take SciPy with them."""

    def __getitem__(self, kind: str) -> Any:
        if kind not in _KINDS:
            raise KeyError(kind)
        return getattr(import_module(f"markovia.emissions.{kind}"), kind.title().replace("_", ""))

    def __iter__(self) -> Iterator[str]:
        return iter(_KINDS)

    def __len__(self) -> int:
        return len(_KINDS)


FAMILIES = _Registry()
