"""Going further than an EM step went, in its direction, without leaving the parameters' domains."""

import numpy as np

from markovia.chains.markov import MarkovChain
from markovia.data.parameters import Array
from markovia.emissions.base import Emissions
from markovia.engine.launch import NO_FLOATS, Statistics
from markovia.priors import Parameter, Rules, best_rows

Model = tuple[MarkovChain, Emissions]

_MOST_LOG_RATIO = 2.0  # EM is slow to revive a probability that a leap has all but killed


def leap(old: Model, new: Model, length: float, chain_rules: Rules, rules: Rules) -> Model:
    """The model `length` steps from `old`, where `new` is one step from it. Frozen values stay exact."""
    chain, emissions = new
    start, moves = (_scaled(getattr(old[0], n), getattr(chain, n), length) for n in ("start", "transitions"))
    ends = NO_FLOATS if chain.end is None or old[0].end is None else _scaled(old[0].end, chain.end, length)
    # Taken as counts, these are normalised around whatever is frozen.
    counts = Statistics(start * (not chain.stationary_start), moves, ends, NO_FLOATS)
    before, values = old[1].parameters(), {}
    for name, parameter in emissions.parameters().items():
        values[name] = _further(before[name].values, parameter, length)
        if parameter.domain == "simplex":
            values[name] = best_rows(values[name], parameter.values, rules.frozen.get(name))
    return chain.maximise(counts, Rules(frozen=chain_rules.frozen)), emissions.with_parameters(values)


def _scaled(old: Array, new: Array, length: float) -> Array:
    both = (old > 0) & (new > 0)
    logs = np.log(np.where(both, new, 1.0)) - np.log(np.where(both, old, 1.0))
    return new * np.exp(np.clip(logs * (length - 1), -_MOST_LOG_RATIO, _MOST_LOG_RATIO))


def _further(old: Array, parameter: Parameter, length: float) -> Array:
    new = parameter.values
    if parameter.domain in ("positive", "simplex"):
        return np.minimum(_scaled(old, new, length), np.maximum(parameter.highest, new))
    if parameter.domain == "unit":
        successes, failures = _scaled(old, new, length), _scaled(1 - old, 1 - new, length)
        return np.where(new == old, new, successes / (successes + failures))
    if parameter.domain == "angle":
        far = new + (length - 1) * np.angle(np.exp(1j * (new - old)))
        return np.where(new == old, new, np.angle(np.exp(1j * far)))
    return new + (length - 1) * (new - old)
