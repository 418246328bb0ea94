"""Learning a model from loci: first each kind of evidence by itself, and then how much each counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from markovia.apps.genes.eukaryotes import content, lengths, signals, weighing
from markovia.apps.genes.eukaryotes import grammar as g
from markovia.apps.genes.eukaryotes.folds import Fold
from markovia.apps.genes.eukaryotes.loci import Locus
from markovia.apps.genes.eukaryotes.sites import Parameters, lattice_of
from markovia.apps.genes.eukaryotes.weighing import Evidence
from markovia.data.parameters import Array

N_FOLDS = 5
_PLAINLY_CODING = 5.0  # log-odds
_DECOYS = 8000  # for each signal's regression
_MISSED = 0.002  # the share of true signals that a threshold is expected to lose


class Learned(NamedTuple):
    whole: Evidence
    held_out: list[Evidence]  # by fold, from all the others
    prior: Array


def train(loci: Sequence[Locus], random: np.random.Generator) -> Parameters:
    folds = [Fold(loci[k::N_FOLDS], random) for k in range(N_FOLDS)]
    learned = learn_evidence(folds, random)
    folds = [
        without_strangers(fold, evidence.weighted(learned.prior))
        for fold, evidence in zip(folds, learned.held_out, strict=True)
    ]
    return learned.whole.weighted(weighing.weigh(folds, learned.held_out, learned.prior, random))


def without_strangers(fold: Fold, model: Parameters) -> Fold:
    """Hide what plainly codes and is not annotated, which would teach that coding DNA proves little.

    Flanks and introns often hold other genes, and annotations with one isoform leave exons out.
    """
    route = lattice_of(fold.strands[0], model).best()
    size, annotated = len(fold.strands[0]), g.KIND_OF[fold.tracks[0]] < g.INTRON
    hidden = np.zeros(size, bool)
    for side, strand in enumerate(fold.strands):
        own = np.flatnonzero((g.KIND_OF[route.opens] < g.INTRON) & ((route.opens > g.PER_STRAND) == side))
        tracks, spans = route.opens[own].astype(int), np.stack([route.stop[own], route.start[own + 1]])
        ends = size - spans[::-1] if side else spans
        sums = content.site_scores(model.content_table, strand.words, ends, tracks, np.array(g.INTERGENIC))
        for start, stop in spans.T[sums[1] - sums[0] > _PLAINLY_CODING]:
            hidden[start + 3 : stop - 3] = not annotated[max(start - 3, 0) : stop + 3].any()
    return fold.without(hidden)


def learn_evidence(folds: Sequence[Fold], random: np.random.Generator) -> Learned:
    counts = np.array(
        [sum(content.count(fold.strands[side].words, fold.tracks[side]) for side in (0, 1)) for fold in folds]
    )
    measures = [content.measures(counts.sum(axis=0) - own) for own in (*counts, 0)]
    tables, thresholds, offsets = zip(
        *(_learn_signal(folds, signal, random) for signal in range(len(g.SIGNALS))), strict=True
    )
    seen = _lengths([locus for fold in folds for locus in fold.loci])
    log_lengths, decays = zip(*(lengths.smoothed(kind, own) for kind, own in enumerate(seen)), strict=True)
    *held_out, whole = (
        Evidence(
            own_tables, np.array(thresholds), own_measures, np.concatenate(log_lengths), np.array(decays)
        )
        for own_tables, own_measures in zip(zip(*tables, strict=True), measures, strict=True)
    )
    return Learned(whole, held_out, weighing.first_weights(np.array(offsets)))


def _lengths(loci: Sequence[Locus]) -> list[g.Indices]:
    seen: list[list[int]] = [[] for _ in g.KINDS]
    for locus in loci:
        sizes = np.diff(locus.exons.ravel()).tolist()
        seen[g.INTRON] += sizes[1::2]
        for rank, size in enumerate(sizes[::2]):
            seen[(rank > 0) + 2 * (rank + 1 < len(locus.exons))].append(size)
    return [np.array(own, np.int64) for own in seen]


def _learn_signal(
    folds: Sequence[Fold], signal: int, random: np.random.Generator
) -> tuple[list[Array], float, float]:
    """A table without each fold and one with all, the threshold, and the offset for `first_weights`."""
    regression = signals.Regression(signal)
    sides = [(fold.strands[side], fold.boundaries(side)) for fold in folds for side in (0, 1)]
    anchors = [strand.anchors[signal] for strand, _ in sides]
    is_signal = np.concatenate([marks[at] == signal for (_, marks), at in zip(sides, anchors, strict=True)])
    ends = np.cumsum([len(at) for at in anchors])

    def sample(appeal: Array) -> tuple[g.Indices, Array, Array, g.Indices]:
        """All signals, and decoys drawn by their appeal and weighted to stand for all. Last, their folds."""
        chances = np.where(is_signal, 1.0, np.minimum(appeal * _DECOYS / max(appeal @ ~is_signal, 1e-9), 1.0))
        drawn = random.random(len(chances)) < chances
        rows = [
            signals.surroundings(strand.words, at[own], regression.window)
            for (strand, _), at, own in zip(sides, anchors, np.split(drawn, ends), strict=False)
        ]
        fold_of = np.searchsorted(ends, np.flatnonzero(drawn), side="right") // 2
        return np.concatenate(rows), is_signal[drawn].astype(float), 1 / chances[drawn], fold_of

    def scores(tables: Sequence[Array]) -> Array:
        parts = [
            signals.part_scores(strand.words, at, regression.window, tables[k // 2])
            for k, ((strand, _), at) in enumerate(zip(sides, anchors, strict=True))
        ]
        return np.concatenate(parts).sum(axis=1)

    # A rough fit shows which decoys are hard, and so worth drawing.
    rows, labels, _, _ = sample(np.ones(len(is_signal)))
    rough, intercept = regression.fit(rows, labels, np.ones(len(rows)))
    rows, labels, weights, fold_of = sample(expit(scores([rough] * len(folds)) + intercept) + 0.002)
    fits = [
        regression.fit(rows[fold_of != k], labels[fold_of != k], weights[fold_of != k])
        for k in range(len(folds) + 1)
    ]
    tables, intercept = [table for table, _ in fits], fits[-1][1]

    # Decoys' odds add up to the signals expected among them, which needs no example of a rare, weak signal.
    ranked = np.sort(scores(tables))
    lost = np.cumsum(expit(ranked + intercept))
    threshold = ranked[np.searchsorted(lost, _MISSED * lost[-1])] if is_signal.any() else 1e6
    rarity = np.log(sum(len(strand) for strand, _ in sides) / max(is_signal.sum(), 1))
    return tables, float(threshold), intercept + (0.0 if signal == g.START else rarity)
