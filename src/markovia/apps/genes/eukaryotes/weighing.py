"""How much each kind of evidence counts: the weights that make the annotated paths likeliest given the DNA.

This is a semi-Markov conditional random field with about 80 weights. A path's score is linear in them, so the
slope is what the true paths count less what the lattice expects.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from markovia.apps.genes.eukaryotes import content, lengths
from markovia.apps.genes.eukaryotes import grammar as g
from markovia.apps.genes.eukaryotes.folds import Fold
from markovia.apps.genes.eukaryotes.signals import N_PARTS
from markovia.apps.genes.eukaryotes.sites import Candidates, Layout, Parameters
from markovia.data.parameters import Array
from markovia.models.segmental.lattice import Lattice

_N_PARTS = len(g.SIGNALS) * N_PARTS
_ENDS = np.cumsum([_N_PARTS, g.N_MOVES, len(content.FIRST_WEIGHTS)])  # the lengths' corrections follow
_SPREADS = 0.3, 2.0, 0.3, 1.0  # of each group's prior
_NEGLIGIBLE = 1e-5  # the posterior below which a site is left out
_SOFTENING = 0.7  # of the scores when sites are chosen, since the weights are about to change
_STEPS = 20


class Evidence(NamedTuple):
    """What is learned before the weights are."""

    signal_tables: Sequence[Array]
    thresholds: Array
    measures: Array
    log_lengths: Array  # end to end
    decays: Array

    def weighted(self, weights: Array) -> Parameters:
        parts, moves, mixture, corrections = np.split(weights, _ENDS)
        tables = np.split(
            self.log_lengths + lengths.corrections() @ corrections, np.cumsum(lengths.SIZES)[:-1]
        )
        table = np.tensordot(mixture, self.measures, 1)
        parts = parts.reshape(-1, N_PARTS)
        return Parameters(self.signal_tables, self.thresholds, parts, moves, table, tables, self.decays)


def first_weights(signal_offsets: Array) -> Array:
    """The offsets turn each signal's score into a likelihood ratio, or for a start into its probability."""
    moves = np.full(g.N_MOVES, -2.0)
    moves[: g.ENTER_EXON] = signal_offsets[[g.START, *[g.DONOR] * 3, g.ACCEPTOR, g.STOP]]
    moves[g.DONOR_MOVE : g.ACCEPTOR_MOVE] -= np.log(3)
    moves[g.BETWEEN_GENES], moves[g.LATER_START_MOVE :] = 0.0, moves[g.START_MOVE]
    return np.r_[np.ones(_N_PARTS), moves, content.FIRST_WEIGHTS, np.zeros(lengths.corrections().shape[1])]


class _Examples(NamedTuple):
    layout: Layout
    features: Array  # by site
    is_true: NDArray[np.bool_]


def weigh(
    folds: Sequence[Fold], held_out: Sequence[Evidence], prior: Array, random: np.random.Generator
) -> Array:
    """Each fold is judged by evidence that was learned without it, as new DNA will be."""
    parts, n_pieces = [], 0
    for fold, evidence in zip(folds, held_out, strict=True):
        part = _plausible_sites(fold, evidence, prior)
        parts.append(part._replace(layout=part.layout._replace(piece=part.layout.piece + n_pieces)))
        n_pieces += len(fold.strands[0].starts)
    layouts, features, is_true = zip(*parts, strict=True)
    examples = _Examples(Layout.joined(layouts), np.concatenate(features), np.concatenate(is_true))
    return _Field(examples, held_out[0]).maximised(prior, random)


def _plausible_sites(fold: Fold, evidence: Evidence, weights: Array) -> _Examples:
    model = evidence.weighted(weights)
    both = [Candidates(fold.strands[side], bool(side), model, fold.boundaries(side) >= 0) for side in (0, 1)]
    layout = Layout.joined([each.layout() for each in both])
    tracks = lengths.tracks([_SOFTENING * table for table in model.log_lengths], model.decays)
    scores = _SOFTENING * np.concatenate([each.scores(model) for each in both])
    is_true, at_end = fold.is_true(layout), (layout.closes == g.EDGE) | (layout.opens == g.EDGE)
    kept = is_true | at_end | (layout.lattice(tracks, scores).site_probs() > _NEGLIGIBLE)
    for each, own in zip(both, np.split(kept, [len(both[0].place)]), strict=True):
        each.keep(np.flatnonzero(own))
    features = np.concatenate([_features(each, evidence.measures) for each in both])
    return _Examples(Layout._make(field[kept] for field in layout), features, is_true[kept])


def _features(sites: Candidates, measures: Array) -> Array:
    parts = np.eye(len(g.SIGNALS))[sites.signals[sites.place], :, None] * sites.parts[sites.place, None]
    contents = map(sites.content_scores, measures)
    return np.column_stack([parts.reshape(-1, _N_PARTS), np.eye(g.N_MOVES)[sites.moves], *contents])


class _Field:
    def __init__(self, examples: _Examples, evidence: Evidence) -> None:
        order = np.lexsort((examples.layout.at, examples.layout.piece))
        self._layout = Layout._make(field[order] for field in examples.layout)
        self._features, self._evidence, self._curves = (
            examples.features[order],
            evidence,
            lengths.corrections(),
        )
        self._truth = self._counts(np.flatnonzero(examples.is_true[order])).sum(axis=0)

    def maximised(self, prior: Array, random: np.random.Generator) -> Array:
        precisions = np.repeat(_SPREADS, np.diff([0, *_ENDS, len(prior)])) ** -2.0
        # The weights differ in scale and overlap in meaning. The curvature, which is the covariance of
        # random paths' counts, gives axes on which a few steps are enough.
        lattice = self._lattice(prior)
        drawn = np.array([self._counts(lattice.sample(seed=random).sites) for _ in range(8)])
        centred = (drawn - drawn.mean(axis=0)).reshape(-1, len(prior))
        factor = np.linalg.cholesky(centred.T @ centred / (len(drawn) - 1) + np.diag(precisions))
        axes = solve_triangular(factor, np.eye(len(prior)), lower=True).T

        def loss(steps: Array) -> tuple[float, Array]:
            tried = prior + axes @ steps
            lattice, pull = self._lattice(tried), precisions * (tried - prior)
            value = lattice.log_totals().sum() - self._truth @ tried + pull @ (tried - prior) / 2
            return value, (self._expected(lattice) - self._truth + pull) @ axes

        options: Any = {"maxiter": _STEPS, "gtol": 0.05, "ftol": 0.0}
        return prior + axes @ minimize(loss, 0 * prior, jac=True, method="L-BFGS-B", options=options).x

    def _lattice(self, weights: Array) -> Lattice:
        model = self._evidence.weighted(weights)
        scores = self._features @ weights[: _ENDS[-1]]
        return self._layout.lattice(lengths.tracks(model.log_lengths, model.decays), scores)

    def _counts(self, path: g.Indices) -> Array:
        """For each piece, what multiplies each weight in the path's score."""
        opens, at = self._layout.opens[path], self._layout.at[path]
        segments = lengths.entries(g.KIND_OF[opens], np.diff(at, append=0).clip(min=0))
        rows = np.hstack([self._features[path], self._curves[segments] * (opens != g.EDGE)[:, None]])
        return np.add.reduceat(rows, np.flatnonzero(self._layout.closes[path] == g.EDGE))

    def _expected(self, lattice: Lattice) -> Array:
        by_kind = [np.zeros(size) for size in lengths.SIZES]
        for track in range(g.N_TRACKS):
            by_kind[g.KIND_OF[track]] += lattice.length_counts(track)[0]
        return np.r_[lattice.site_probs() @ self._features, np.concatenate(by_kind) @ self._curves]
