"""`select`: fitting several numbers of states, and choosing among them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

from markovia.chains.base import Chain
from markovia.data.parameters import Seed, whole_number
from markovia.data.sequences import Data
from markovia.errors import MarkoviaError, ModelError
from markovia.learn.candidates import Search, candidates, compare, is_listed
from markovia.learn.fitting import solve
from markovia.learn.held_out import cross_validate, require_possible
from markovia.learn.options import ChainChoice, Options, Task, TooManyStatesError
from markovia.learn.progress import progress_bar
from markovia.learn.results import Fit

if TYPE_CHECKING:
    import pandas as pd

Criterion = Literal["bic", "aic", "icl", "cv"]


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """Fits by their number of states, and the best of them."""

    table: pd.DataFrame  # a row for each number of states
    best: Fit
    fits: Mapping[int, Fit]
    criterion: Criterion
    notes: tuple[str, ...]  # reasons to distrust the choice

    @property
    def _remarks(self) -> list[str]:
        best = self.table["rank"].idxmin()  # with several chains, not the number of joint states
        size = f"{best} state(s)" if best == self.best.model.n_states else f"n_states={best}"
        return [f"Best by {self.criterion.upper()}: {size}.", *self.notes]

    def __repr__(self) -> str:
        return "\n".join([self.table.to_string(float_format="{:.3f}".format), *self._remarks])

    def _repr_html_(self) -> str:
        from markovia.models.display import notes_html

        return self.table.to_html(float_format="{:.3f}".format) + notes_html(self._remarks)


def select(
    x: Data,
    *,
    n_states: Iterable[int] = range(1, 7),
    criterion: Criterion = "bic",
    folds: int = 5,
    chain: ChainChoice | Sequence[ChainChoice] | Mapping[Any, ChainChoice] = None,
    restarts: int | None = None,
    race: bool = True,
    seed: Seed = None,
    progress: bool | None = None,
    **options: Any,
) -> Selection:
    """Fit each of `n_states`, and rank the fits by `criterion`. Those with a collapsed state rank last.

    "cv" is the log-likelihood of held-out data: whole sequences in `folds` groups or, for one sequence, its
    second half in `folds` blocks, each predicted from all that precedes it. `chain` is a kind of chain, as
    for `fit`, or makes one from a number, as `MarkovChain.left_to_right` does. The
    other options are those of `fit`.

    A list or a dict for `chain`, `emissions` or `init` gives a `Comparison` of those, on the same values.
    """
    if criterion not in get_args(Criterion):
        raise ModelError(f"criterion is {criterion!r}, but must be one of {', '.join(get_args(Criterion))}")
    folds = whole_number("folds", folds, 2)
    for name in ("tie", "forbid"):  # every size reads these, which would use up an iterator
        if isinstance(options.get(name), Iterator):
            options[name] = list(options[name])
    if any(map(is_listed, (chain, options.get("emissions"), options.get("init")))):
        choices = candidates(options | {"chain": chain}, _candidates(n_states))
        with progress_bar(progress) as on_step:
            search = Search(restarts, race, seed, on_step)
            return compare(x, choices, criterion, folds, search)  # type: ignore[return-value]
    if "init" in options or isinstance(chain, Chain):
        raise ModelError(
            "a model or a chain has one number of states; select takes chain= as a function of that number, "
            "such as mk.MarkovChain.left_to_right, or as a .family(...)"
        )
    fits, held_out, notes = {}, {}, []
    refusals: list[MarkoviaError] = []
    with progress_bar(progress) as on_step:

        def fitted(task: Task) -> Fit:
            return solve(task, restarts, race, seed, on_step)

        for n in _candidates(n_states):
            try:
                task = Options(n_states=n, chain=cast(ChainChoice, chain), **options).task(x)
                if criterion == "cv":
                    held_out[n] = cross_validate(task, folds, fitted)
                fits[n] = fitted(task)
            except TooManyStatesError as error:
                if not fits:
                    raise
                notes.append(f"No more than {max(fits)} states were tried: {error}.")
                break
            except MarkoviaError as error:  # such as fewer states than labels
                refusals.append(error)
                notes.append(f"{n} state(s) could not be fitted: {error}.")
    if not fits:
        raise refusals[-1]
    return _ranked(fits, held_out, criterion, notes)


def _candidates(n_states: Any) -> list[int]:
    if isinstance(n_states, str) or not isinstance(n_states, Iterable):
        raise ModelError(f"n_states lists the numbers to try, such as range(1, 7), but is {n_states!r}")
    candidates = sorted({whole_number("each of n_states", n, 1) for n in n_states})
    if not candidates:
        raise ModelError("n_states is empty")
    return candidates


def _ranked(
    fits: dict[int, Fit], held_out: dict[int, float], criterion: Criterion, notes: list[str]
) -> Selection:
    import pandas as pd

    rows = {
        n: {
            **{name: getattr(fit, name) for name in ("log_likelihood", "n_parameters", "aic", "bic", "icl")},
            **({"cv": held_out[n]} if held_out else {}),
            "converged": fit.converged,
            "collapsed": bool(fit.collapsed_states),
            "at_best": fit.restarts.at_best,
        }
        for n, fit in fits.items()
    }
    if held_out:
        require_possible(held_out.values())
    sign = -1 if criterion == "cv" else 1
    costs = {n: sign * row[criterion] for n, row in rows.items()}
    order = sorted(fits, key=lambda n: (costs[n] == math.inf, rows[n]["collapsed"], costs[n]))
    for rank, n in enumerate(order, 1):
        rows[n]["rank"] = rank
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("n_states")
    best = order[0]
    if passed_over := [str(n) for n in fits if costs[n] < costs[best]]:
        notes.append(
            f"The fits with {', '.join(passed_over)} states scored better by collapsing a state onto the "
            "variance floor, and were passed over."
        )
    if best == max(fits) > min(fits) and not notes:
        notes.append(f"The best is the largest number of states tried, {best}; more may be better.")
    return Selection(table, fits[best], fits, criterion, tuple(notes))
