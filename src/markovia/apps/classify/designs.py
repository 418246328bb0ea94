"""The kinds of model that a class can have, and how each is fitted."""

from typing import Any, Literal, NamedTuple

import numpy as np

import markovia as mk
from markovia.apps.classify.cases import Cases, Indices
from markovia.data.parameters import Array

_STEPS = 6  # of EM; more fit the examples better, and new sequences no better
_SMOOTHING = 0.01  # keeps every length possible
_WIDTHS = (1, 4, 30)  # of the background's states, in standard deviations of all the examples


class Design(NamedTuple):
    """The settings that cross-validation chooses."""

    topology: Literal["left-to-right", "ergodic"]
    n_states: int
    deltas: int  # rows on each side; 0 for none
    covariance: Literal["diagonal", "full"] = "diagonal"
    shrinkage: float = 0.1  # the weight of the data's overall variances, beside 1 for an average state's rows

    def __str__(self) -> str:
        deltas = f"deltas over {self.deltas} row(s)" if self.deltas else "no deltas"
        spread = f"{self.covariance} covariances shrunk by {self.shrinkage:g}"
        return f"{self.n_states} {self.topology} state(s), {deltas}, {spread}"


def fit_classes(design: Design, features: Cases, classes: Indices, n_classes: int, seed: int) -> list[mk.HMM]:
    """A model for each class and a background for them all, from features that have the design's deltas."""
    moments = overall_moments(features)
    models = [fit_class(design, features.only(classes == k), *moments, seed) for k in range(n_classes)]
    pooled = fit_class(design._replace(topology="ergodic", n_states=1), features, *moments, seed)
    return [*models, _with_wide_tails(pooled)]


def _with_wide_tails(pooled: mk.HMM) -> mk.HMM:
    """Far from all the examples, the background must beat every class, and not lose to the widest of them."""
    given, n = pooled.emissions.arguments(), len(_WIDTHS)
    name = "variances" if "variances" in given else "covariances"
    spreads: dict[str, Any] = {name: np.concatenate([given[name] * width**2 for width in _WIDTHS])}
    emissions = mk.Gaussian(given["means"].repeat(n, axis=0), **spreads)
    return mk.HMM(chain=_chain("ergodic", n), emissions=emissions)


def overall_moments(features: Cases) -> tuple[Array, Array]:
    """A channel that never varies tells no classes apart, so any variance does for it."""
    values = np.ma.masked_invalid(features.values)
    variances = values.var(axis=0).filled(0)
    return values.mean(axis=0).filled(0), np.where(np.ptp(values, axis=0).filled(0) > 0, variances, 1.0)


def fit_class(design: Design, own: Cases, centres: Array, variances: Array, seed: int) -> mk.HMM:
    values = np.where(np.isnan(own.values).all(axis=0), centres, own.values)  # a channel that the class lacks
    n, width = int(min(design.n_states, own.present().sum())), values.shape[1]
    rows = design.shrinkage * len(values) / n
    priors: dict[str, mk.priors.Prior]
    # Neither prior can weigh less than a few rows, so on very little data they shrink by less than asked.
    if design.covariance == "full":
        priors = {
            "covariances": mk.priors.InverseWishart(max(rows - width - 1, 1e-3), np.diag(rows * variances))
        }
    else:
        priors = {"variances": mk.priors.InverseGamma(max(rows / 2 - 1, 1e-3), rows * variances / 2)}
    return mk.fit(
        values,
        lengths=own.lengths,
        chain=_chain(design.topology, n),
        emissions=mk.Gaussian.family(form=design.covariance),
        priors=priors,
        smoothing=_SMOOTHING,
        restarts=1,
        max_iter=_STEPS,
        tol=None,
        seed=seed,
        progress=False,
    ).model


def _chain(topology: str, n: int) -> mk.MarkovChain:
    if topology == "ergodic":
        return mk.MarkovChain(np.full((n, n), 0.2 / n) + 0.8 * np.eye(n))
    end = np.where(np.arange(n) == n - 1, 0.2, 1e-6)  # a sequence may be cut short, at a price
    moves = 0.8 * np.eye(n) + np.eye(n, k=1) * (0.2 - end[:, None])
    return mk.MarkovChain(moves, start=np.eye(n)[0], end=end)
