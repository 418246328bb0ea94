"""What fitting returns."""

import math
from dataclasses import dataclass, field

from markovia.data.parameters import Array
from markovia.models.hmm import HMM


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model, and how the fit went."""

    model: HMM = field(repr=False)
    log_likelihood: float  # of `model`
    history: Array = field(repr=False)  # the winning run's log-likelihood at its start and after each step
    converged: bool  # true only if the tolerance was met
    n_parameters: int  # zeros that the fit began with do not count; zeros that it found do
    n_observations: int  # rows with at least one value
    unused_states: tuple[int, ...]  # those that explain almost no row
    collapsed_states: tuple[int, ...]  # those on the variance floor

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(self.n_observations) - 2 * self.log_likelihood

    @property
    def notes(self) -> tuple[str, ...]:
        """Reasons to distrust the fit, as sentences."""
        names = self.model.state_names
        unused = "State {} is unused: it explains no observation. Fewer states may do."
        collapsed = (
            "State {} has collapsed onto the variance floor: its values do not vary in some direction, so "
            "the likelihood cannot be compared with other fits."
        )
        return (
            *(unused.format(names[state]) for state in self.unused_states),
            *(collapsed.format(names[state]) for state in self.collapsed_states),
        )
