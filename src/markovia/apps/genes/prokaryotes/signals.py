"""What surrounds a start codon.

Each position has its own preference among the bases. Upstream there may also be one of several motifs, at a
learned distance: three begin as parts of the ribosome binding site that pairs with 16S rRNA's tail, and one
as the AT-rich box of a promoter, which lies near the start of a leaderless gene. A start just after another
gene on its strand, as in an operon, has a second such model.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.apps.genes.dna import encode
from markovia.apps.genes.prokaryotes import signal_kernels as kernels
from markovia.apps.genes.prokaryotes.content import BASES_OF, Content, shares
from markovia.apps.genes.prokaryotes.frames import Candidates, Strands
from markovia.apps.genes.prokaryotes.signal_kernels import N_PLACES, UPSTREAM, WIDTH, WINDOW
from markovia.data.parameters import Array
from markovia.engine.lanes import LANES

_BINDING_SITES = b"AAGGAG", b"AGGAGG", b"GGAGGT"
_PROMOTER_BOX = b"TTTATA"
_TRUST = 0.75  # the places of a window are less independent than the model has them
_PRIOR_GENES = 20
N_MOTIFS = len(_BINDING_SITES) + 1


class Signals(NamedTuple):
    """The first axis is 0 for a start by itself, and 1 for one that follows a gene."""

    motif_probs: Array  # [., motif, place, base before, base]; the first place ignores the base before
    place_probs: Array  # [., motif, where in the window it begins]; what is left of 1 is for no motif
    preferences: Array  # [., place in the window, base]: ratios to the usual frequencies

    def score(
        self, strands: Strands, found: Candidates, follows: NDArray[np.bool_], content: Content
    ) -> Array:
        """Each candidate's log-odds against plain sequence. A start too near a gap to judge gets 0."""
        scores = np.zeros(len(follows))
        for context in range(2):
            own = np.flatnonzero(found.has_start & (follows == context))
            odds = np.empty(len(own))
            kernels.score()(self.tables(context, content), strands.codons, found.starts[own], odds)
            scores[own] = _TRUST * np.log(odds)
        return scores

    def tables(self, context: int, content: Content) -> kernels.Tables:
        words, places = np.zeros((4**WIDTH, LANES)), np.zeros((N_PLACES, LANES))
        usual = (content.noncoding[:, None] * content.noncoding_pairs()).ravel()
        words[:, :N_MOTIFS] = (_word_probs(self.motif_probs[context]) / usual).T
        places[:, :N_MOTIFS], preferences = self.place_probs[context].T, self.preferences[context]
        triplets = np.prod([preferences[k : WINDOW - 2 + k, BASES_OF[:, k]] for k in range(3)], axis=0)
        return kernels.Tables(
            words.ravel(), places.ravel(), preferences[0], 1 / triplets.ravel(), 1 - places.sum()
        )


def _word_probs(motifs: Array) -> Array:
    """(motif, word), with words numbered as codons are."""
    probs = motifs[:, 0, 0]
    for place in range(1, WIDTH):
        probs = (probs.reshape(len(motifs), -1, 4, 1) * motifs[:, None, place]).reshape(len(motifs), -1)
    return probs


def _usual_bases(content: Content) -> Array:
    """(window, base) frequencies away from any start: noncoding before it, and by codon position after."""
    usage, coding = content.codon_usage(), WINDOW - UPSTREAM
    in_frame = [np.bincount(BASES_OF[:, place], usage) for place in range(3)]
    return np.array([np.bincount(BASES_OF[:, 0], content.noncoding)] * UPSTREAM + in_frame * (coding // 3))


def first_signals(content: Content) -> Signals:
    seeds = np.array([encode(seed) for seed in (*_BINDING_SITES, _PROMOTER_BOX)])
    motifs = np.repeat((0.55 * np.eye(4)[seeds] + 0.45 * _usual_bases(content)[0])[:, :, None], 4, axis=2)
    spacers = np.arange(N_PLACES)[::-1]
    binding = 0.22 * shares(np.exp(-0.5 * ((spacers - 7) / 3) ** 2) + 1e-3)
    places = np.array([binding] * len(_BINDING_SITES) + [np.full(N_PLACES, 0.05 / N_PLACES)])
    return Signals(np.array([motifs] * 2), np.array([places] * 2), np.ones((2, WINDOW, 4)))


def learn_signals(
    current: Signals,
    strands: Strands,
    genes: Candidates,
    follows: NDArray[np.bool_],
    probs: Array,
    content: Content,
) -> Signals:
    """One EM step. Each context leans on the other, and both on the first guess."""
    words, places = np.zeros((2, 4**WIDTH, LANES)), np.zeros((2, N_PLACES, LANES))
    bases, totals = np.zeros((2, WINDOW, 4)), np.zeros(2)
    for context in range(2):
        own = np.flatnonzero(genes.has_start & (follows == context))
        triplets = np.zeros((WINDOW - 2, 64))
        sums = kernels.Sums(
            words[context].ravel(), places[context].ravel(), bases[context, 0], triplets.ravel()
        )
        tables = current.tables(context, content)
        totals[context] = kernels.collect()(tables, strands.codons, genes.starts[own], probs[own], sums)
        for k in range(3):
            bases[context, k : WINDOW - 2 + k] += triplets @ np.eye(4)[BASES_OF[:, k]]
    by_word = words[:, :, :N_MOTIFS].mT
    pairs = [by_word.reshape(2, N_MOTIFS, 4**place, 4, 4, -1).sum(axis=(2, 5)) for place in range(WIDTH - 1)]
    opening = np.repeat(pairs[0].sum(axis=3)[:, :, None], 4, axis=2)
    first, usual = first_signals(content), _usual_bases(content)

    def leaning(counts: Array, sizes: Array, prior: Array, weight: float) -> Array:
        pooled = (counts.sum(axis=0) + weight * prior) / (sizes.sum(axis=0) + weight)
        return (counts + weight * pooled) / (sizes + weight)

    motifs = np.stack([opening, *pairs], axis=2)
    preferences = leaning(bases, bases.sum(axis=2, keepdims=True), usual, 5 * _PRIOR_GENES) / usual
    preferences[:, UPSTREAM : UPSTREAM + 3] = 1  # the start codon is the content's affair
    return Signals(
        leaning(motifs, motifs.sum(axis=4, keepdims=True), first.motif_probs[0], _PRIOR_GENES / 2),
        leaning(places[:, :, :N_MOTIFS].mT, totals[:, None, None], first.place_probs[0], _PRIOR_GENES),
        preferences,
    )
