"""One script on hmmlearn and on `markovia.estimators`: `python -m benchmarks.estimators`.

Times are against the faster of hmmlearn's two implementations, and differences are from its default one.
"""

import copy
import logging
import time

import numpy as np
from hmmlearn import hmm as theirs

from markovia import estimators

STEPS = 5
CASES = {  # the class, its settings, columns, and the lengths of the sequences
    "Gaussian, 3 states, 200 rows": ("GaussianHMM", {"n_components": 3}, 1, [200]),
    "Gaussian, 3 states, 200,000 rows": ("GaussianHMM", {"n_components": 3}, 1, [200_000]),
    "Gaussian, 16 states, 13 columns, 500 x 100 rows": ("GaussianHMM", {"n_components": 16}, 13, [100] * 500),
    "Gaussian, full, 4 states, 5 columns, 50,000 rows": (
        "GaussianHMM",
        {"n_components": 4, "covariance_type": "full"},
        5,
        [50_000],
    ),
    "Mixture, 4 states of 3, 5 columns, 200 x 100 rows": (
        "GMMHMM",
        {"n_components": 4, "n_mix": 3},
        5,
        [100] * 200,
    ),
    "Categorical, 8 states, 200,000 rows": ("CategoricalHMM", {"n_components": 8}, 1, [200_000]),
    "Multinomial, 4 states, 6 columns, 50,000 rows": (
        "MultinomialHMM",
        {"n_components": 4, "n_trials": 20},
        6,
        [50_000],
    ),
    "Poisson, 3 states, 200,000 rows": ("PoissonHMM", {"n_components": 3}, 1, [200_000]),
}


def rows_for(name, n_states, width, n_rows):
    rng = np.random.default_rng(0)
    states = np.repeat(rng.integers(n_states, size=n_rows // 20), 20)
    if name == "CategoricalHMM":
        return (2 * states + rng.integers(5, size=n_rows))[:, None]
    if name == "MultinomialHMM":
        return rng.multinomial(20, rng.dirichlet([3] * width, n_states)[states])
    levels = rng.uniform(1, 9, (n_states, width))[states]
    return rng.poisson(levels) if name == "PoissonHMM" else rng.normal(levels)


def best_time(call, enough=0.05):
    """The least of the runs that fit into about `enough` seconds."""
    times = []
    while sum(times) < enough:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def times_of(model, x, lengths):
    calls = [model.score, model.predict, model.predict_proba, lambda *data: copy.deepcopy(model).fit(*data)]
    return np.array([best_time(lambda call=call: call(x, lengths)) for call in calls])


def main():
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    print("| Model and data | `score` | `predict` | `predict_proba` | `fit` | Overhead | Difference |")
    for title, (name, settings, width, lengths) in CASES.items():
        x = rows_for(name, settings["n_components"], width, sum(lengths))
        peer = getattr(theirs, name)(
            **settings, random_state=0, n_iter=STEPS, tol=-np.inf, transmat_prior=2.0
        )
        peer.fit(x[:2000]).set_params(init_params="")
        peer.startprob_ = np.full(peer.n_components, 1 / peer.n_components)
        ours = estimators.from_hmmlearn(peer)
        fitted = [copy.deepcopy(model).fit(x, lengths) for model in (ours, peer)]
        difference = np.abs(fitted[0].transmat_ - fitted[1].transmat_).max()
        times_of(ours, x, lengths)  # compiled code loads on first use
        slow = np.minimum(
            *(times_of(peer.set_params(implementation=way), x, lengths) for way in ("log", "scaling"))
        )
        fast, hmm = times_of(ours, x, lengths), ours.to_hmm()
        overhead = fast[0] - best_time(
            lambda hmm=hmm, x=x, lengths=lengths: hmm.log_likelihood(x, lengths=lengths)
        )
        ratios = " | ".join(f"{ratio:.1f}x" for ratio in slow / fast)
        print(f"| {title} | {ratios} | {1e3 * overhead:.2f} ms | {difference:.0e} |", flush=True)


if __name__ == "__main__":
    main()
