"""Count the seeds for which a default fit finds the best known optimum on daily S&P 500 returns."""

import argparse
import logging
import os
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import report

PRICES = Path("finance", "sp500.csv.gz")
BEST_KNOWN = {2: -7131.654, 3: -6900.738}  # log-likelihoods of the percentages, by number of states
UNITS = {"fractions": 1, "percentages": 100}
REQUIRED_SHARE = 0.95  # of Markovia's fits


def fit_markovia(x: np.ndarray, states: int, seed: int) -> float:
    import markovia as mk

    return mk.fit(x, n_states=states, emissions="gaussian", seed=seed).log_likelihood


def fit_hmmlearn(x: np.ndarray, states: int, seed: int, **options: float) -> float:
    from hmmlearn.hmm import GaussianHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    return GaussianHMM(states, random_state=seed, **options).fit(x[:, None]).score(x[:, None])


def fit_hmmlearn_to_convergence(x: np.ndarray, states: int, seed: int) -> float:
    """Its default of ten iterations stops far short of any optimum; this judges its start and priors."""
    return fit_hmmlearn(x, states, seed, n_iter=1000, tol=1e-4, implementation="scaling")


FITTERS = {
    "markovia": fit_markovia,
    "hmmlearn": fit_hmmlearn,
    "hmmlearn-converged": fit_hmmlearn_to_convergence,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.optima", description=__doc__)
    parser.add_argument("--libraries", nargs="+", choices=FITTERS, default=list(FITTERS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--tolerance", type=float, default=0.01, help="in log-likelihood, on either side")
    args = parser.parse_args()
    path = os.environ.get("MARKOVIA_DATA", "") / PRICES
    if not path.is_file():
        sys.exit(f"Set MARKOVIA_DATA to the folder that holds {PRICES}.")
    returns = np.diff(np.log(pd.read_csv(path)["Adj Close"].to_numpy()))

    print(report.environment())
    columns = "{:>6}  {:<11}  {:<18} {:>7} {:>10} {:>10} {:>10}"
    print(columns.format("states", "units", "library", "reached", "median gap", "worst gap", "ms per fit"))
    missed = False
    for (states, best), (units, scale), library in product(BEST_KNOWN.items(), UNITS.items(), args.libraries):
        fit, x = FITTERS[library], returns * scale
        optimum = best + len(x) * np.log(UNITS["percentages"] / scale)
        fit(x, states, 0)  # imports and compilation are not timed
        began = time.perf_counter()
        # A higher likelihood is a miss too: it means a collapsed state.
        gaps = np.abs([fit(x, states, seed) - optimum for seed in range(args.seeds)])
        milliseconds = 1e3 * (time.perf_counter() - began) / args.seeds
        reached = np.sum(gaps <= args.tolerance)
        figures = (
            f"{reached}/{args.seeds}",
            f"{np.median(gaps):.3f}",
            f"{gaps.max():.3f}",
            f"{milliseconds:.0f}",
        )
        print(columns.format(states, units, library, *figures), flush=True)
        missed |= library == "markovia" and reached / args.seeds < REQUIRED_SHARE
    if missed:
        sys.exit(f"Markovia reached the optimum in under {REQUIRED_SHARE:.0%} of its fits.")


if __name__ == "__main__":
    main()
