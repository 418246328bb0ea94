"""Scoring predicted genes against a reference."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from markovia.apps.genes.annotation import Annotation, read_genes, renamed, some_names
from markovia.apps.genes.gene import Gene, Span
from markovia.errors import DataError


class Accuracy(NamedTuple):
    """How many things agree, and how many each side has. Rates are percentages, and NaN of nothing."""

    correct: int
    reference: int
    predicted: int

    @property
    def sensitivity(self) -> float:
        return 100 * self.correct / self.reference if self.reference else math.nan

    @property
    def precision(self) -> float:
        return 100 * self.correct / self.predicted if self.predicted else math.nan


class Evaluation(NamedTuple):
    """Everything must agree in record and strand. What several isoforms share counts once."""

    nucleotides: Accuracy  # coding bases
    exons: Accuracy  # both ends
    genes: Accuracy  # every exon
    stops: Accuracy  # the 3' end, by which a prokaryote's gene counts as found
    starts: Accuracy  # both the 5' and the 3' end, so that a missed gene is a wrong start


def evaluate(predicted: Annotation, reference: Annotation) -> Evaluation:
    """Compare two annotations, each a GFF3, GTF or GenBank file or a list of genes."""
    found, truth = read_genes(predicted), read_genes(reference)
    if not truth:
        raise DataError("the reference has no CDS rows")
    names = {gene.record for gene in found}
    truth = renamed(truth, names)
    if found and not any(gene.record in names for gene in truth):
        ours, theirs = (some_names(gene.record for gene in genes) for genes in (found, truth))
        raise DataError(f"no record name is shared: the prediction has {ours}, and the reference {theirs}")

    def accuracy(parts: Callable[[Gene], Iterable[Hashable]]) -> Accuracy:
        ours, theirs = (
            {(gene.record, gene.strand, part) for gene in genes for part in parts(gene)}
            for genes in (found, truth)
        )
        return Accuracy(len(ours & theirs), len(theirs), len(ours))

    ours_covered, theirs_covered = _covered(found), _covered(truth)
    return Evaluation(
        Accuracy(ours_covered + theirs_covered - _covered([*found, *truth]), theirs_covered, ours_covered),
        accuracy(lambda gene: gene.exons),
        accuracy(lambda gene: [gene.exons]),
        accuracy(lambda gene: [gene.three_prime]),
        accuracy(lambda gene: [(gene.five_prime, gene.three_prime)]),
    )


def _covered(genes: Sequence[Gene]) -> int:
    """The bases in any exon, with each strand apart."""
    strands: dict[tuple[str, str], list[Span]] = defaultdict(list)
    total = 0
    for gene in genes:
        strands[gene.record, gene.strand] += gene.exons
    for exons in strands.values():
        reached = 0
        for start, stop in sorted(exons):
            total += max(stop - max(start, reached), 0)
            reached = max(reached, stop)
    return total
