"""Count how often 95% intervals cover the truth, and test residuals under the true model for normality."""

import argparse
import sys
import time

import numpy as np
from scipy import stats

import markovia as mk
from benchmarks import report

TARGET = (0.93, 0.97)
TRANSITIONS = [[0.9, 0.1], [0.2, 0.8]]
SEQUENCES, STEPS = 100, 20  # many sequences, so that the start can be estimated too
MISSING = 0.05
MODELS = {
    "gaussian": (mk.Gaussian([0, 3], variances=[1, 2]), 1, 1000),
    "poisson": (mk.Poisson([2, 9]), SEQUENCES, STEPS),
}


def measure(name: str, runs: int, rng: np.random.Generator) -> bool:
    emissions, n_sequences, n_steps = MODELS[name]
    truth = mk.HMM(start=[0.6, 0.4], transitions=TRANSITIONS, emissions=emissions)
    parameters = truth.chain.parameters() | emissions.parameters()
    values = np.concatenate([parameter.values for parameter in parameters.values()], axis=None)
    covered, rejected, began = np.zeros(len(values)), 0, time.process_time()
    for _ in range(runs):
        sample = truth.sample(n_steps, n_sequences=n_sequences, seed=rng)
        x = np.where(rng.random(len(sample.states)) < MISSING, np.nan, sample.observations)
        # The fit is told nothing of the truth. Its states come back sorted by mean, as the truth's are.
        fit = mk.fit(x, lengths=sample.lengths, n_states=2, emissions=name, restarts=1, seed=rng)
        table = fit.confidence_intervals()
        covered += (table["lower"].to_numpy() <= values) & (values <= table["upper"].to_numpy())
        residuals = truth.residuals(x, lengths=sample.lengths, seed=rng)
        rejected += stats.shapiro(residuals[~np.isnan(x)]).pvalue < 0.05

    print(f"\n{name}: {runs} runs of {n_sequences} x {n_steps} steps, {time.process_time() - began:.0f} s")
    met = True
    for (parameter, entry), share in zip(table.index, covered / runs, strict=True):
        if parameter != "start" or n_sequences > 1:  # one sequence has one start, which is on a boundary
            inside = TARGET[0] <= share <= TARGET[1]
            print(f"  {f'{parameter}[{entry}]':<24}{share:>7.1%}  {'ok' if inside else 'MISSED'}")
            met &= inside
    print(f"  Shapiro-Wilk at 5% rejects the residuals in {rejected / runs:.1%} of runs")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(report.environment())
    print(f"The target is {TARGET[0]:.0%} to {TARGET[1]:.0%}; {MISSING:.0%} of the values are missing.")
    rng = np.random.default_rng(args.seed)
    met = [measure(name, args.runs, rng) for name in MODELS]
    if not all(met):
        sys.exit("Some coverage is outside the target.")


if __name__ == "__main__":
    main()
