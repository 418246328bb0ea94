"""How long exons, introns and the gaps between genes are: a table for each kind, and a geometric tail."""

import functools
from collections.abc import Sequence

import numpy as np

from markovia.apps.genes.eukaryotes.grammar import INTRON, KIND_OF, KINDS, N_TRACKS, SPACER, Indices
from markovia.apps.genes.eukaryotes.signals import hats
from markovia.data.parameters import Array
from markovia.models.segmental.tracks import Track

SHORTEST_EXON = 3  # so that no codon spans two introns
SHORTEST = np.array([*[SHORTEST_EXON] * 4, 12, 6])  # by kind; two stop codons fit between genes
LONGEST = np.array([*[2000] * 4, 1500, 400])  # in the tables
SIZES = LONGEST - SHORTEST + 1
_KNOTS = 7
_FLOOR = 0.5  # imagined examples, spread over all lengths


def tracks(log_lengths: Sequence[Array], decays: Array) -> list[Track]:
    by_kind = [Track(*parts) for parts in zip(log_lengths, SHORTEST.tolist(), decays, strict=True)]
    return [by_kind[kind] for kind in KIND_OF[:N_TRACKS]]


def smoothed(kind: int, seen: Indices) -> tuple[Array, float]:
    """The log-probabilities and the tail's decay, by kernels on the log of the length."""
    if kind == SPACER:  # training loci say little about long gaps, so length is no evidence against one
        return np.zeros(SIZES[kind]), 0.0
    lengths, logs = np.arange(SHORTEST[kind], LONGEST[kind] + 1), np.sort(np.log(seen))
    logs = logs[:: len(logs) // 2000 + 1]
    # Each kernel reaches a fixed number of neighbours, so a sharp peak stays sharp and a tail is smooth.
    reach, ranks = int(len(logs) ** 0.6), np.arange(len(logs))
    spans = logs[np.minimum(ranks + reach, len(logs) - 1)] - logs[np.maximum(ranks - reach, 0)]
    widths = np.clip(spans / 2, (0.03 if kind == INTRON else 0.15) + 1 / max(len(logs), 1), None).clip(
        max=0.7
    )
    kernels = np.exp(-0.5 * ((np.log(lengths)[:, None] - logs) / widths) ** 2) / (widths * np.sqrt(2 * np.pi))
    floor = _FLOOR / np.log(LONGEST[kind] / SHORTEST[kind])
    if kind == INTRON and len(seen):  # the spliceosome needs room
        floor = floor * np.minimum(lengths / seen.min(), 1) ** 8
    density = (kernels.sum(axis=1) + floor) / (len(logs) + _FLOOR) / lengths
    beyond = seen[seen > LONGEST[kind]] - LONGEST[kind]
    return np.log(density), -(len(beyond) + 1) / (beyond.sum() + LONGEST[kind] / 2)


@functools.cache
def corrections() -> Array:
    """Smooth curves that training may add to the tables: a row for each of their entries, end to end."""
    curves = np.zeros((SIZES.sum(), len(KINDS) * _KNOTS))
    for kind, rows in enumerate(np.split(curves, np.cumsum(SIZES)[:-1])):
        logs = np.log(np.arange(SHORTEST[kind], LONGEST[kind] + 1))
        rows[:, kind * _KNOTS : (kind + 1) * _KNOTS] = hats(logs, np.linspace(np.log(20), logs[-1], _KNOTS))
    return curves


def entries(kinds: Indices, lengths: Indices) -> Indices:
    """Where segments stand in the tables joined end to end."""
    return (np.cumsum(SIZES) - SIZES - SHORTEST)[kinds] + np.minimum(lengths, LONGEST[kinds])
