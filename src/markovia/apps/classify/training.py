"""Choosing designs by cross-validation, and fitting the classifier."""

import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from markovia.apps.classify.calibration import calibrate, log_probabilities, margin
from markovia.apps.classify.cases import Cases, Indices, read_cases
from markovia.apps.classify.designs import Design, fit_classes
from markovia.apps.classify.model import Classifier, leads, row_scores
from markovia.data.parameters import Array, Seed, generator, whole_number
from markovia.data.sequences import Data, Observations
from markovia.errors import DataError
from markovia.progress import counter

_SIZES = {"left-to-right": (2, 4, 8, 16, 32), "ergodic": (1, 2, 4, 8)}
_SHRINKAGES = (0.02, 0.1, 0.5)
_REFINED = 3  # designs whose covariances are varied
_MEMBERS = 5  # designs whose scores are averaged: on few examples the best by cross-validation is partly luck
_SEARCH_VALUES = 1_000_000  # the search takes a sample of larger data
_MOST_FULL_WIDTH = 64


class _Trial(NamedTuple):
    loss: float
    design: Design
    scores: Array  # of each held-out sequence under each class, by row


def train(
    x: Data,
    labels: Any,
    *,
    lengths: Any = None,
    by: Any = None,
    folds: int = 5,
    seed: Seed = 0,
    progress: bool | None = None,
) -> Classifier:
    """Fit models to each class, with their topology, states, deltas and covariances chosen on held-out folds.

    `labels` has a class for each sequence, or names a column of `x` that is constant within each.
    """
    folds, rng = whole_number("folds", folds, 2), generator(seed)
    if isinstance(labels, str) and labels in getattr(x, "columns", ()):
        x, labels = x.drop(columns=labels), _ByRow(x[labels])
    cases, observations = read_cases(x, lengths, by, None)
    names, classes = _classes(labels, observations)
    if (empty := cases.present() == 0).any():
        raise observations.error("every value of this sequence is missing", cases.firsts[empty.argmax()])
    counts, start = np.bincount(classes).astype(np.float64), int(rng.integers(2**31))

    # Each class's sequences are dealt round the folds, so every fold leaves it some to learn from.
    order = np.lexsort((rng.random(len(classes)), classes))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    within = ranks - (np.cumsum(counts) - counts)[classes]
    searched = within < np.maximum(counts * _SEARCH_VALUES / cases.values.size, 2 * folds)[classes]
    sample, truth, fold_of = cases.only(searched), classes[searched], ranks[searched] % folds

    def trial(design: Design) -> _Trial:
        scores = _held_out_scores(design, sample, truth, fold_of, start)
        return _Trial(calibrate(scores[:, :-1] / margin(scores[:, :-1]), truth, counts)[1], design, scores)

    best = _search(trial, sample, progress)[:_MEMBERS]
    weights = np.array([1 / (len(best) * margin(member.scores[:, :-1])) for member in best])
    held_out = np.tensordot(weights, np.array([member.scores for member in best]), 1)
    curve = calibrate(held_out[:, :-1], truth, counts)[0]
    guesses = log_probabilities(held_out[:, :-1], curve, counts).argmax(axis=1)
    models = [
        fit_classes(member.design, cases.with_deltas(member.design.deltas), classes, len(names), start)
        for member in best
    ]
    return Classifier(
        classes=names,
        counts=counts,
        mean_lengths=np.bincount(classes, cases.lengths) / counts,
        deltas=[member.design.deltas for member in best],
        weights=weights,
        curve=curve,
        leads=np.sort(leads(held_out)),
        models=list(itertools.chain(*models)),
        columns=observations.columns,
        designs=[str(member.design) for member in best],
        held_out_accuracy=float(np.mean(guesses == truth)),
    )


class _ByRow(NamedTuple):
    labels: "pd.Series[Any]"


def _classes(labels: Any, observations: Observations) -> tuple[list[Hashable], Indices]:
    """The classes, sorted, and each sequence's place among them."""
    lengths = observations.sequence_lengths()
    firsts = np.cumsum(lengths) - lengths
    if isinstance(labels, _ByRow):
        rows = labels.labels.to_numpy(object)[
            slice(None) if observations.order is None else observations.order
        ]
        codes = pd.factorize(rows)[0]
        if (differs := codes != np.repeat(codes[firsts], lengths)).any():
            raise observations.error("the label changes within a sequence", int(differs.argmax()))
        labels = rows[firsts]
    elif isinstance(labels, pd.Series) and observations.ids is not None:
        labels = labels.reindex(observations.ids) if labels.index.is_unique else labels
    given = np.asarray(labels, object)
    if given.shape != lengths.shape:
        raise DataError(f"there are {len(lengths)} sequence(s), but the labels have the shape {given.shape}")
    classes, names = pd.factorize(given, sort=True)
    if classes.min() < 0:
        raise observations.error("this sequence has no label", firsts[classes.argmin()])
    if len(names) < 2:
        raise DataError(f"every sequence has the label {names[0]!r}, and there must be two classes or more")
    if (counts := np.bincount(classes)).min() < 2:
        cause = f"the class {names[counts.argmin()]!r} has one example, and each needs two or more"
        raise observations.error(cause, firsts[(classes == counts.argmin()).argmax()])
    return [name.item() if isinstance(name, np.generic) else name for name in names], classes


def _held_out_scores(design: Design, cases: Cases, classes: Indices, folds: Indices, seed: int) -> Array:
    features, n_classes = cases.with_deltas(design.deltas), int(classes.max()) + 1
    scores = np.empty((len(classes), n_classes + 1))
    for fold in np.unique(folds):
        out = folds == fold
        models = fit_classes(design, features.only(~out), classes[~out], n_classes, seed)
        scores[out] = row_scores(models, features.only(out))
    return scores


def _search(trial: Callable[[Design], _Trial], cases: Cases, progress: bool | None) -> list[_Trial]:
    """Best first. Every shape is tried with one kind of covariance, and the best shapes with the others."""
    shapes = list(_shapes(float(np.median(cases.lengths))))
    forms = ["diagonal", *["full"] * (1 < 2 * cases.values.shape[1] <= _MOST_FULL_WIDTH)]
    spreads = list(itertools.product(forms, _SHRINKAGES))
    trials: dict[Design, _Trial] = {}
    with counter("Cross-validating", len(shapes) + _REFINED * len(spreads), progress) as advance:
        for design in shapes:
            trials[design] = trial(design)
            advance()
        for shape in sorted(trials.values(), key=lambda done: done.loss)[:_REFINED]:
            for form, shrinkage in spreads:
                design = shape.design._replace(covariance=form, shrinkage=shrinkage)  # type: ignore[arg-type]
                trials[design] = trials.get(design) or trial(design)
                advance()
    return sorted(trials.values(), key=lambda done: done.loss)


def _shapes(length: float) -> Iterator[Design]:
    """A state needs about two rows of a usual sequence, and a slope spans about a tenth of one."""
    for topology, sizes in _SIZES.items():
        for n_states, deltas in itertools.product(sizes, (0, max(1, round(length / 20)))):
            if n_states <= max(length / 2, 1):
                yield Design(topology, n_states, deltas)  # type: ignore[arg-type]
