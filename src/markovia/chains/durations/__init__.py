"""How long a semi-Markov chain stays in each state: `mk.durations.Poisson(means)`, and so on."""

from markovia.chains.durations.base import Durations
from markovia.chains.durations.free import Free
from markovia.chains.durations.parametric import Geometric, NegativeBinomial, Poisson

KINDS: dict[str, type[Durations]] = {cls.kind: cls for cls in (Poisson, NegativeBinomial, Geometric, Free)}

__all__ = ["KINDS", "Durations", "Free", "Geometric", "NegativeBinomial", "Poisson"]
