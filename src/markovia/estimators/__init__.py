"""scikit-learn estimators with hmmlearn's arguments, methods and attributes. See `docs/from-hmmlearn.md`."""

from markovia.extras import require

require("estimators", "sklearn")

from markovia.estimators.classifier import SequenceClassifier  # noqa: E402
from markovia.estimators.conversion import from_hmmlearn  # noqa: E402
from markovia.estimators.discrete import CategoricalHMM, MultinomialHMM, PoissonHMM  # noqa: E402
from markovia.estimators.gaussian import GaussianHMM  # noqa: E402
from markovia.estimators.mixture import GMMHMM  # noqa: E402
from markovia.estimators.monitor import ConvergenceMonitor  # noqa: E402

__all__ = [
    "GMMHMM",
    "CategoricalHMM",
    "ConvergenceMonitor",
    "GaussianHMM",
    "MultinomialHMM",
    "PoissonHMM",
    "SequenceClassifier",
    "from_hmmlearn",
]
