"""Hidden Markov models: exact, fast, and easy to use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from markovia.errors import DataError, ImpossibleSequenceError, MarkoviaError, ModelError

if TYPE_CHECKING:
    from markovia.chains.markov import MarkovChain as MarkovChain
    from markovia.data.sequences import Sequences as Sequences
    from markovia.emissions.categorical import Categorical as Categorical
    from markovia.emissions.gaussian import Gaussian as Gaussian
    from markovia.emissions.gaussian_mixture import GaussianMixture as GaussianMixture
    from markovia.emissions.poisson import Poisson as Poisson
    from markovia.learn.fitting import fit as fit
    from markovia.learn.results import Fit as Fit
    from markovia.models.files import load as load
    from markovia.models.hmm import HMM as HMM
    from markovia.models.results import Path as Path
    from markovia.models.results import Sample as Sample

# Imported on first use, so that `markovia --help` does not wait for NumPy and numba.
_HOMES = {
    "Categorical": "emissions.categorical",
    "Fit": "learn.results",
    "Gaussian": "emissions.gaussian",
    "GaussianMixture": "emissions.gaussian_mixture",
    "HMM": "models.hmm",
    "MarkovChain": "chains.markov",
    "Path": "models.results",
    "Poisson": "emissions.poisson",
    "Sample": "models.results",
    "Sequences": "data.sequences",
    "fit": "learn.fitting",
    "load": "models.files",
}

__all__ = ["DataError", "ImpossibleSequenceError", "MarkoviaError", "ModelError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("markovia")
    if name not in _HOMES:
        raise AttributeError(f"module 'markovia' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"markovia.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
