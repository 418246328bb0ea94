"""Hidden Markov models: exact, fast, and easy to use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from markovia.errors import DataError, ImpossibleSequenceError, MarkoviaError, ModelError

if TYPE_CHECKING:
    from markovia import priors as priors
    from markovia.apps.anomalies import Anomalies as Anomalies
    from markovia.apps.anomalies import AnomalyDetector as AnomalyDetector
    from markovia.apps.anomalies import anomalies as anomalies
    from markovia.apps.regimes import Regimes as Regimes
    from markovia.apps.regimes import regimes as regimes
    from markovia.chains import durations as durations
    from markovia.chains.base import Chain as Chain
    from markovia.chains.conditional import Conditional as Conditional
    from markovia.chains.coupled import CoupledChain as CoupledChain
    from markovia.chains.factorial import FactorialChain as FactorialChain
    from markovia.chains.higher_order import HigherOrder as HigherOrder
    from markovia.chains.logit import LogitChain as LogitChain
    from markovia.chains.markov import MarkovChain as MarkovChain
    from markovia.chains.semi_markov import SemiMarkov as SemiMarkov
    from markovia.chains.time_varying import TimeVaryingChain as TimeVaryingChain
    from markovia.data.sequences import Sequences as Sequences
    from markovia.emissions.additive import Additive as Additive
    from markovia.emissions.autoregressive import Autoregressive as Autoregressive
    from markovia.emissions.bernoulli import Bernoulli as Bernoulli
    from markovia.emissions.beta import Beta as Beta
    from markovia.emissions.binomial import Binomial as Binomial
    from markovia.emissions.categorical import Categorical as Categorical
    from markovia.emissions.custom import Custom as Custom
    from markovia.emissions.exponential import Exponential as Exponential
    from markovia.emissions.gamma import Gamma as Gamma
    from markovia.emissions.gaussian import Gaussian as Gaussian
    from markovia.emissions.gaussian_mixture import GaussianMixture as GaussianMixture
    from markovia.emissions.independent import Independent as Independent
    from markovia.emissions.log_normal import LogNormal as LogNormal
    from markovia.emissions.log_scores import LogScores as LogScores
    from markovia.emissions.logistic_regression import LogisticRegression as LogisticRegression
    from markovia.emissions.markov_symbols import MarkovSymbols as MarkovSymbols
    from markovia.emissions.mixture import Mixture as Mixture
    from markovia.emissions.multinomial import Multinomial as Multinomial
    from markovia.emissions.negative_binomial import NegativeBinomial as NegativeBinomial
    from markovia.emissions.per_chain import PerChain as PerChain
    from markovia.emissions.poisson import Poisson as Poisson
    from markovia.emissions.poisson_regression import PoissonRegression as PoissonRegression
    from markovia.emissions.regression import Regression as Regression
    from markovia.emissions.segments.custom import SegmentScores as SegmentScores
    from markovia.emissions.segments.levels import Levels as Levels
    from markovia.emissions.segments.lexicon import Lexicon as Lexicon
    from markovia.emissions.student_t import StudentT as StudentT
    from markovia.emissions.switching_mean import SwitchingMean as SwitchingMean
    from markovia.emissions.tied import Tied as Tied
    from markovia.emissions.von_mises import VonMises as VonMises
    from markovia.emissions.zero_inflated import ZeroInflated as ZeroInflated
    from markovia.learn.bootstrap import Bootstrap as Bootstrap
    from markovia.learn.candidates import Comparison as Comparison
    from markovia.learn.fitting import fit as fit
    from markovia.learn.online import OnlineEM as OnlineEM
    from markovia.learn.parts import add_models as add_models
    from markovia.learn.parts import fit_parts as fit_parts
    from markovia.learn.results import Fit as Fit
    from markovia.learn.segmental import fit_segmental as fit_segmental
    from markovia.learn.segmental import select_segmental as select_segmental
    from markovia.learn.selection import Selection as Selection
    from markovia.learn.selection import select as select
    from markovia.learn.summary import Summary as Summary
    from markovia.learn.variational import fit_variational as fit_variational
    from markovia.learn.words import fit_words as fit_words
    from markovia.models.checks import DwellCheck as DwellCheck
    from markovia.models.continuous import ContinuousHMM as ContinuousHMM
    from markovia.models.factorial import FactorialHMM as FactorialHMM
    from markovia.models.files import load as load
    from markovia.models.files import loads as loads
    from markovia.models.forecast import Forecast as Forecast
    from markovia.models.hmm import HMM as HMM
    from markovia.models.matching import StateMatch as StateMatch
    from markovia.models.matching import match_states as match_states
    from markovia.models.results import Path as Path
    from markovia.models.results import Paths as Paths
    from markovia.models.results import Sample as Sample
    from markovia.models.segmental.lattice import Lattice as Lattice
    from markovia.models.segmental.model import SegmentalHMM as SegmentalHMM
    from markovia.models.segmental.tracks import Barriers as Barriers
    from markovia.models.segmental.tracks import Sites as Sites
    from markovia.models.segmental.tracks import Track as Track
    from markovia.models.streams.decoding import StreamViterbi as StreamViterbi
    from markovia.models.streams.filtering import StreamFilter as StreamFilter
    from markovia.models.streams.smoothing import StreamSmoother as StreamSmoother
    from markovia.models.volatility import StochasticVolatility as StochasticVolatility
    from markovia.models.volatility import StochasticVolatilityT as StochasticVolatilityT

# Imported on first use, so that `markovia --help` does not wait for NumPy and numba.
_HOMES = {
    "Additive": "emissions.additive",
    "Anomalies": "apps.anomalies",
    "AnomalyDetector": "apps.anomalies",
    "Autoregressive": "emissions.autoregressive",
    "Barriers": "models.segmental.tracks",
    "Bernoulli": "emissions.bernoulli",
    "Beta": "emissions.beta",
    "Binomial": "emissions.binomial",
    "Bootstrap": "learn.bootstrap",
    "Categorical": "emissions.categorical",
    "Chain": "chains.base",
    "Comparison": "learn.candidates",
    "Conditional": "chains.conditional",
    "ContinuousHMM": "models.continuous",
    "CoupledChain": "chains.coupled",
    "Custom": "emissions.custom",
    "DwellCheck": "models.checks",
    "Exponential": "emissions.exponential",
    "FactorialChain": "chains.factorial",
    "FactorialHMM": "models.factorial",
    "Fit": "learn.results",
    "Forecast": "models.forecast",
    "Gamma": "emissions.gamma",
    "Gaussian": "emissions.gaussian",
    "GaussianMixture": "emissions.gaussian_mixture",
    "HMM": "models.hmm",
    "HigherOrder": "chains.higher_order",
    "Independent": "emissions.independent",
    "Lattice": "models.segmental.lattice",
    "Levels": "emissions.segments.levels",
    "Lexicon": "emissions.segments.lexicon",
    "LogNormal": "emissions.log_normal",
    "LogScores": "emissions.log_scores",
    "LogisticRegression": "emissions.logistic_regression",
    "LogitChain": "chains.logit",
    "MarkovChain": "chains.markov",
    "MarkovSymbols": "emissions.markov_symbols",
    "Mixture": "emissions.mixture",
    "Multinomial": "emissions.multinomial",
    "NegativeBinomial": "emissions.negative_binomial",
    "OnlineEM": "learn.online",
    "Path": "models.results",
    "Paths": "models.results",
    "PerChain": "emissions.per_chain",
    "Poisson": "emissions.poisson",
    "PoissonRegression": "emissions.poisson_regression",
    "Regimes": "apps.regimes",
    "Regression": "emissions.regression",
    "Sample": "models.results",
    "SegmentScores": "emissions.segments.custom",
    "SegmentalHMM": "models.segmental.model",
    "Selection": "learn.selection",
    "SemiMarkov": "chains.semi_markov",
    "Sequences": "data.sequences",
    "Sites": "models.segmental.tracks",
    "StateMatch": "models.matching",
    "StochasticVolatility": "models.volatility",
    "StochasticVolatilityT": "models.volatility",
    "StreamFilter": "models.streams.filtering",
    "StreamSmoother": "models.streams.smoothing",
    "StreamViterbi": "models.streams.decoding",
    "StudentT": "emissions.student_t",
    "Summary": "learn.summary",
    "SwitchingMean": "emissions.switching_mean",
    "Tied": "emissions.tied",
    "TimeVaryingChain": "chains.time_varying",
    "Track": "models.segmental.tracks",
    "VonMises": "emissions.von_mises",
    "ZeroInflated": "emissions.zero_inflated",
    "add_models": "learn.parts",
    "anomalies": "apps.anomalies",
    "fit": "learn.fitting",
    "fit_parts": "learn.parts",
    "fit_segmental": "learn.segmental",
    "fit_variational": "learn.variational",
    "fit_words": "learn.words",
    "load": "models.files",
    "loads": "models.files",
    "match_states": "models.matching",
    "regimes": "apps.regimes",
    "select": "learn.selection",
    "select_segmental": "learn.segmental",
}
_MODULES = {
    "classify": "apps.classify",
    "codes": "apps.codes",
    "durations": "chains.durations",
    "genes": "apps.genes",
    "plots": "plots",
    "priors": "priors",
    "speech": "apps.speech",
    "tagging": "apps.tagging",
    "video": "apps.video",
}

__all__ = ["DataError", "ImpossibleSequenceError", "MarkoviaError", "ModelError", "priors"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("markovia")
    if name in _MODULES:
        return import_module(f"markovia.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module 'markovia' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"markovia.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
