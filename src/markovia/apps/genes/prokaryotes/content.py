"""What genes are made of, against what lies between them.

A codon depends on the one before it, which makes a three-periodic Markov model of order up to 5. Genes come
in classes, which begin as tilts of the typical one towards more or less GC, so that acquired genes have a
model too. The rival of a gene is noncoding sequence, in several tilts likewise.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from markovia.apps.genes.dna import genetic_code
from markovia.apps.genes.prokaryotes.frames import HALF, N_CODONS, START_CODONS, Candidates, Indices, Strands
from markovia.data.parameters import Array

BASES_OF = np.array(np.unravel_index(np.arange(64), (4, 4, 4))).T  # by codon

_GC = np.isin(BASES_OF, (1, 2)).sum(axis=1)
_CODING_TILTS = np.array([0, -0.6, -0.3, 0.3])  # in log-odds for each G or C
_NONCODING_TILTS = np.array([0, -0.5, -0.25, 0.25])

# Codons in a gene are far from independent given the one before, so their evidence counts by half. The
# absence of stops, which chance explains exactly as the model says, counts in full.
_TRUST = 0.5

# Rough percentages in proteins at large. With the genome's GC content, they make the first model.
_AMINO_ACIDS = dict(
    zip(
        b"ARNDCQEGHILKMFPSTWYV",
        (8.3, 5.5, 4.1, 5.5, 1.4, 3.9, 6.7, 7.1, 2.3, 5.9, 9.7, 5.8, 2.4, 3.9, 4.7, 6.6, 5.4, 1.1, 2.9, 6.9),
        strict=True,
    )
)
_USUAL_STARTS = np.array([0.75, 0.17, 0.08])


class Content(NamedTuple):
    codon_probs: Array  # [class, codon before, codon]
    class_probs: Array
    noncoding: Array  # the share of each triplet
    start_probs: Array  # of START_CODONS
    stop_probs: Array  # by codon

    def score(self, strands: Strands, found: Candidates) -> tuple[Array, Array]:
        """Each candidate's log-odds against noncoding sequence, and (candidates, class) probabilities."""
        sense, table = self.stop_probs == 0, np.zeros((N_CODONS, N_CODONS, 2 * HALF))
        rivals = _tilted(self.noncoding_pairs(), _NONCODING_TILTS)
        models = np.concatenate([self.codon_probs, rivals])[:, :, sense]
        going = models.sum(axis=2, keepdims=True)
        table[:64, :64][:, sense] = (_TRUST * np.log(models / going) + np.log(going)).transpose(1, 2, 0)
        odds, classes = strands.odds(found, table, np.log(np.append(self.class_probs, [1 / HALF] * HALF)))

        starts, stops = np.zeros((2, N_CODONS))
        starts[START_CODONS] = np.log(self.start_probs / self.noncoding[START_CODONS])
        stops[:64][~sense] = np.log(self.stop_probs[~sense] / self.noncoding[~sense])
        odds += found.has_start * starts[strands.codons[found.starts]]
        return odds + found.has_stop * stops[strands.codons[found.stops - 3]], classes

    def noncoding_pairs(self) -> Array:
        """[triplet before, triplet], from the second-order chain that `noncoding` implies."""
        step = shares(self.noncoding.reshape(4, 4, 4))
        return np.tile(np.einsum("abc,bcd,cde->abcde", step, step, step).reshape(16, 64), (4, 1))

    def codon_usage(self) -> Array:
        return self.class_probs @ self.codon_probs.mean(axis=1)


def shares(counts: Array) -> Array:
    return counts / counts.sum(axis=-1, keepdims=True)


def _tilted(probs: Array, tilts: Array) -> Array:
    return shares(np.array([probs * np.exp(tilt * _GC) for tilt in tilts]))


@functools.lru_cache(maxsize=8)
def _usual_codons(gc: float, table: int) -> Array:
    """Usual proteins, spelled to have this GC content. The pressure moves synonyms more than amino acids."""
    meanings = genetic_code(table).amino_acids[:64]
    synonyms = meanings[:, None] == meanings
    weights = np.array([_AMINO_ACIDS.get(meaning, 0) for meaning in meanings.tolist()])

    def under(pressure: float) -> Array:
        pull = np.exp(pressure * _GC)
        average = synonyms @ pull / synonyms.sum(axis=1)
        return shares(weights / synonyms.sum(axis=1) * pull / average**0.7)

    return under(brentq(lambda pressure: under(pressure) @ _GC / 3 - np.clip(gc, 0.22, 0.75), -8, 8))


def first_content(strands: Strands, table: int) -> Content:
    """A model that knows only the GC content."""
    noncoding, stops = (
        strands.triplets(strands.piece_starts, strands.piece_stops),
        genetic_code(table).stops[:64],
    )
    noncoding = _smoothed_triplets(noncoding)
    usual = _tilted(_usual_codons(noncoding @ _GC / 3, table), _CODING_TILTS)
    pairs = np.repeat(usual[:, None], 64, axis=1)
    return Content(
        pairs, shares(np.array([8.0, 1, 1, 1])), noncoding, _USUAL_STARTS, shares(stops * noncoding)
    )


def _smoothed_triplets(counts: Array, prior: Array | None = None) -> Array:
    """Both strands count, and a small sample leans on the prior, or else on its own GC content."""
    counts = counts + counts.reshape(4, 4, 4).T.ravel()[::-1]
    gc = (counts @ _GC / 3 + 50) / (counts.sum() + 100)
    return shares(counts + 2000 * (shares(gc**_GC * (1 - gc) ** (3 - _GC)) if prior is None else prior))


def learn_content(
    first: Content, strands: Strands, genes: Candidates, weights: Array, between: tuple[Indices, Indices]
) -> Content:
    """From candidates' (candidates, class) weights, and the stretches between genes.

    Each estimate leans on a coarser one, by so many pseudo-counts, down to the first model. So a phage gets
    little more than its own codon usage, and a chromosome gets its own pairs in each class.
    """
    own, sense = strands.counts(genes, weights), first.stop_probs == 0
    own[:, :, ~sense] = 0
    pooled = own.sum(axis=0)
    usage = shares(pooled.sum(axis=0) + 1000 * first.codon_probs[0, 0])
    affinity = shares(pooled + 200 * usage) / np.where(sense, usage, 1)
    by_class = shares(own.sum(axis=1) + 3000 * _tilted(usage, _CODING_TILTS))
    probs = weights.sum(axis=1)
    starts = np.bincount(strands.codons[genes.starts], probs * genes.has_start, N_CODONS)
    stops = np.bincount(strands.codons[genes.stops - 3], probs * genes.has_stop, N_CODONS)
    return Content(
        shares(own + 2000 * shares(affinity * by_class[:, None])),
        shares(weights.sum(axis=0) + 20 * first.class_probs),
        _smoothed_triplets(strands.triplets(*between), first.noncoding),
        shares(starts[START_CODONS] + 20 * _USUAL_STARTS),
        shares(stops[:64] + 20 * first.stop_probs),
    )
