"""Choosing among models that differ in more than their number of states: in chain, family, order or lags."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from markovia.chains.base import Chain
from markovia.data.inputs import UNREAD
from markovia.data.parameters import Seed
from markovia.data.sequences import Data
from markovia.errors import MarkoviaError, ModelError
from markovia.learn.fitting import fit, fit_from, is_continuous, solve
from markovia.learn.held_out import cross_validate, require_possible
from markovia.learn.options import Options, Task
from markovia.learn.restarts import OnStep
from markovia.learn.results import Fit

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = ("log_likelihood", "n_parameters", "aic", "bic")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Fits by their names, and the best of them. `table` is of the values that all of them score."""

    table: pd.DataFrame  # a row for each candidate
    best: Any
    fits: Mapping[Hashable, Any]
    criterion: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        name = next(name for name, own in self.fits.items() if own is self.best)
        verdict = f"Best by {self.criterion.upper()}: {name}."
        return "\n".join([self.table.to_string(float_format="{:.3f}".format), verdict, *self.notes])


class Candidates(NamedTuple):
    levels: list[str]  # what varies; with several, a name has an entry for each
    options: dict[Hashable, dict[str, Any]]  # of `fit`, by name


class Search(NamedTuple):
    restarts: int | None
    race: bool
    seed: Seed
    on_step: OnStep

    def fitted(self, task: Task) -> Fit:
        return solve(task, *self)


def is_listed(given: object) -> bool:
    return isinstance(given, list | tuple | Mapping)


def candidates(options: Mapping[str, Any], sizes: Sequence[int]) -> Candidates:
    """Every combination of the listed options. A list's entries are named by their text or their position."""
    named: dict[str, Mapping[Any, Any]] = {}
    for option in ("init", "chain", "emissions"):
        given: Any = options.get(option)
        if is_listed(given):
            if not isinstance(given, Mapping):
                given = {own if isinstance(own, str) else k: own for k, own in enumerate(given)}
            if not given:
                raise ModelError(f"{option} lists no {'models' if option == 'init' else 'choices'}")
            named[option] = given
    chains = named["chain"].values() if "chain" in named else [options.get("chain")]
    if options.get("init") is None and not all(isinstance(chain, Chain) for chain in chains):
        named["n_states"] = {n: n for n in sizes}
    found = {}
    for names in itertools.product(*named.values()):
        chosen = {option: named[option][name] for option, name in zip(named, names, strict=True)}
        found[names if len(names) > 1 else names[0]] = {**options, **chosen}
    return Candidates(["model" if option == "init" else option for option in named], found)


def compare(x: Data, choices: Candidates, criterion: str, folds: int, search: Search) -> Comparison:
    """Fit each candidate, and rank them. Fits with a collapsed state rank last."""
    import pandas as pd

    fits, tasks, notes = _fit_each(x, choices, criterion, search)
    shared = _on_shared_values(tasks)
    judged = dict(fits)
    for name, task in tasks.items():
        if shared[name] is not task:
            judged[name] = fit_from(
                fits[name].model, shared[name].data, task.recipe, (task.chain, task.emissions)
            )
    if len({own.n_observations for own in judged.values()}) > 1:
        raise ModelError("the models explain different numbers of rows, so they cannot be compared")
    if any(judged[name] is not fits[name] for name in fits):
        notes.append(
            "The models differ in their lags, so the table is of the values that all of them score. "
            "Each of the fits has its own figures, for all the values that it scores."
        )
    figures = (*_FIGURES, *["icl"] * (len(tasks) == len(fits)), "converged")
    rows = {name: {figure: getattr(own, figure) for figure in figures} for name, own in judged.items()}
    if criterion == "cv":
        for name, task in shared.items():
            rows[name]["cv"] = cross_validate(task, folds, search.fitted)
        require_possible(row["cv"] for row in rows.values())
    costs = {name: -row["cv"] if criterion == "cv" else row[criterion] for name, row in rows.items()}
    for name, row in rows.items():
        row["collapsed"] = any(getattr(own[name], "collapsed_states", ()) for own in (fits, judged))
    order = sorted(fits, key=lambda name: (costs[name] == math.inf, rows[name]["collapsed"], costs[name]))
    for rank, name in enumerate(order, 1):
        rows[name]["rank"] = rank
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows))).rename_axis(choices.levels)
    return Comparison(table, fits[order[0]], fits, criterion, tuple(notes))


def _fit_each(
    x: Data, choices: Candidates, criterion: str, search: Search
) -> tuple[dict[Hashable, Any], dict[Hashable, Task], list[str]]:
    """The fits, the tasks of all but continuous states, and a note for each candidate that was refused."""
    fits: dict[Hashable, Any] = {}
    tasks, refusals = {}, {}
    for name, options in choices.options.items():
        if options.get("init") is not None and search.restarts not in (None, 1):
            raise ModelError("init= has the starting points, so leave out restarts=")
        if is_continuous(options.get("init")):
            if criterion not in ("aic", "bic"):
                raise ModelError(f"continuous states are ranked by 'aic' or 'bic', not {criterion!r}")
            fits[name] = fit(x, **options)
            continue
        try:
            task = Options(**options, spare_inputs=True).task(x)
            fits[name], tasks[name] = search.fitted(task), task
        except MarkoviaError as error:
            if "n_states" not in choices.levels:
                raise
            refusals[name] = error
    # A size may be beyond the data, but a kind of model that fits at no size was asked for wrongly.
    fitted_kinds = {name[:-1] for name in fits if isinstance(name, tuple)}
    for name, refusal in refusals.items():
        if not (isinstance(name, tuple) and name[:-1] in fitted_kinds):
            raise refusal
    has_inputs = any(options.get("inputs") is not None for options in choices.options.values())
    if has_inputs and not any(fits[name].model.reads_inputs for name in tasks):
        raise ModelError(UNREAD)
    return fits, tasks, [f"{name} could not be fitted: {error}." for name, error in refusals.items()]


def _on_shared_values(tasks: Mapping[Hashable, Task]) -> dict[Hashable, Task]:
    """The tasks, less the values that some other one only conditions on. Likelihoods are then of the same."""
    if not tasks:
        return {}
    if len({frozenset(task.data.observations.columns or ()) for task in tasks.values()}) > 1:
        raise ModelError("the models explain different columns, so they cannot be compared")
    first = next(iter(tasks.values())).data.observations.columns
    scored, places = {}, {}
    for name, task in tasks.items():
        own = task.data.observations.columns or range(task.emissions.n_features)
        places[name] = np.array([own.index(column) for column in first or own])  # type: ignore[arg-type]
        scored[name] = task.emissions.scored_values(task.data.emission_rows)[:, places[name]]
    by_all = np.all(list(scored.values()), axis=0)
    return {
        name: task
        if (scored[name] == by_all).all()
        else task._replace(data=task.data.scoring_only(by_all[:, places[name].argsort()]))
        for name, task in tasks.items()
    }
