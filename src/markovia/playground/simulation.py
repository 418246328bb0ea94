"""Drawing steps, and what the simulator shows beside them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import markovia as mk
from markovia.playground.scenes import Look, Message, Reply, Seed, State, Step, Tables

BLOCK = 1000  # steps drawn at once; the page reveals them, so a run does not depend on its speed
_CURVE_POINTS = 61  # for each state
_BINS = 8


class Draw(Message):
    model: Tables
    seed: Seed
    origin: Step  # the steps already taken
    after: State | None  # the state at the last of them


def sample(draw: Draw) -> Reply:
    """The next block of steps."""
    hmm, symbols = draw.model.build(), draw.model.symbols
    if draw.after is not None:
        hmm = hmm.replace(start=hmm.transitions[hmm.chain.index(draw.after)])
    drawn = hmm.sample(BLOCK, seed=np.random.default_rng([draw.seed, draw.origin]))
    if symbols:
        return {"states": drawn.states, "observations": [symbols.index(s) for s in drawn.observations]}
    # Rounded to about a hundredth of the least deviation, so that what the page shows is what it scores.
    digits = 2 - math.floor(math.log10(min(draw.model.variances or [])) / 2)
    return {"states": drawn.states, "observations": [round(v, digits) for v in drawn.observations.tolist()]}


def overview(look: Look) -> Reply:
    """The belief at the cursor, and how often things occurred beside how often they do in the long run."""
    hmm, truth = look.hmm, look.true_states
    stationary = long_run(hmm)
    try:
        belief = hmm.filter(look.x[: look.cursor + 1])[-1]
    except mk.ImpossibleSequenceError:
        belief = None
    seen = look.values[~np.isnan(look.values)]
    if look.model.symbols:
        probs = np.array(look.model.probs)
        emitted: Reply = {"symbolCounts": np.bincount(seen.astype(int), minlength=probs.shape[1])}
    else:
        probs, emitted = _gaussian_figures(look, seen)
    return emitted | {
        "belief": belief,
        "logEmissions": look.log_emissions(look.cursor),
        "stationary": stationary,
        "stateCounts": None if truth is None else np.bincount(truth, minlength=hmm.n_states),
        "symbolShares": None if stationary is None else stationary @ probs,
    }


def long_run(hmm: mk.HMM) -> NDArray[np.float64] | None:
    """The stationary distribution, if there is just one."""
    rows = mk.MarkovChain(hmm.transitions).stationary_distributions()
    return rows[0] if len(rows) == 1 else None


def _gaussian_figures(look: Look, seen: NDArray[np.float64]) -> tuple[NDArray[Any], Reply]:
    """Each state's chance of each of some ranges, which stand in for symbols; and its density curve."""
    emissions = look.hmm.emissions
    means, deviations = np.array(look.model.means), np.sqrt(np.array(look.model.variances))
    grid = np.unique(means + deviations * np.linspace(-3.5, 3.5, _CURVE_POINTS)[:, None])
    cuts = np.linspace((means - 1.5 * deviations).min(), (means + 1.5 * deviations).max(), _BINS - 1)
    below = emissions.cdf(cuts[:, None])[1].reshape(len(cuts), -1)
    return np.diff(below, axis=0, prepend=0, append=1).T, {
        "cuts": cuts,
        "symbolCounts": np.bincount(np.searchsorted(cuts, seen), minlength=_BINS),
        "grid": grid,
        "densities": np.exp(emissions.log_scores(grid[:, None])).T,
    }
