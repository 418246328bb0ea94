"""Which annotated genes can be learned from, each cut out with its flanks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.apps.genes import dna
from markovia.apps.genes.dna import Codes, Record
from markovia.apps.genes.eukaryotes import grammar as g
from markovia.apps.genes.eukaryotes.lengths import SHORTEST
from markovia.apps.genes.gene import Gene

FLANK = 5000  # at most; it ends halfway to the next annotated gene
_PADDING = int(SHORTEST[g.SPACER]) // 2


class Locus(NamedTuple):
    """A gene's own strand around it. The exons are from 5' to 3', and leave out the stop codon."""

    codes: Codes
    exons: NDArray[np.int64]

    def tracks(self, origin: int) -> NDArray[np.int8]:
        """Each base's track, when the first base has the position `origin`."""
        tracks, coded = np.full(len(self.codes), g.INTERGENIC, np.int8), 0
        for rank, (start, stop) in enumerate(self.exons.tolist()):
            more = rank + 1 < len(self.exons)
            tracks[start:stop] = g.exon_track((rank > 0) + 2 * more, origin + start - coded)
            coded += stop - start
            if more:
                tracks[stop : self.exons[rank + 1, 0]] = g.intron_after(self.codes, stop, coded % 3)
        return tracks


def usable_loci(records: Sequence[Record], genes: Sequence[Gene]) -> tuple[list[Locus], Counter[str]]:
    """The loci, and how many genes were left out for each reason."""
    by_record, loci, reasons = defaultdict(list), [], Counter[str]()
    for gene in genes:
        by_record[gene.record].append(gene)
    for record in records:
        clusters = list(_clusters(by_record[record.name]))
        middles = [
            (max(gene.stop for gene in left) + right[0].start) // 2 for left, right in pairwise(clusters)
        ]
        for cluster, (low, high) in zip(clusters, pairwise([0, *middles, len(record)]), strict=False):
            chosen: Gene | None = None
            for gene in sorted(cluster, key=lambda gene: sum(start - stop for start, stop in gene.exons)):
                gene_with_stop = _with_stop_codon(gene, record)
                if fault := _fault(gene_with_stop, record):
                    reasons[fault] += 1
                elif chosen is None:
                    chosen = gene_with_stop
                else:
                    same = gene.locus and gene.locus == chosen.locus
                    reasons["another isoform was used" if same else "it overlaps or touches other genes"] += 1
            if chosen:
                loci.append(_cut_out(record, chosen, cluster, low, high))
    return loci, reasons


def _clusters(genes: list[Gene]) -> Iterator[list[Gene]]:
    """Genes that overlap, or nearly do."""
    cluster: list[Gene] = []
    reached = 0
    for gene in sorted(genes, key=lambda gene: gene.start):
        if cluster and gene.start >= reached + 2 * _PADDING:
            yield cluster
            cluster = []
        cluster.append(gene)
        reached = max(reached, gene.stop)
    if cluster:
        yield cluster


def _with_stop_codon(gene: Gene, record: Record) -> Gene:
    """Many annotations end the coding sequence just before its stop codon."""
    if not gene.has_stop or _is_stop(gene.nucleotides(record)[-3:]):
        return gene
    exons = list(gene.exons)
    if gene.strand == "+":
        exons[-1] = exons[-1][0], min(gene.stop + 3, len(record))
    else:
        exons[0] = max(gene.start - 3, 0), exons[0][1]
    longer = Gene(gene.record, gene.strand, tuple(exons), gene.name, gene.has_start, locus=gene.locus)
    return longer if _is_stop(longer.nucleotides(record)[-3:]) else gene


def _is_stop(codon: str) -> bool:
    return len(codon) == 3 and dna.codon_number(codon) in g.STOP_CODONS


def _fault(gene: Gene, record: Record) -> str:
    coding, step = gene.nucleotides(record), 1 if gene.strand == "+" else -1
    sizes = [stop - start for start, stop in gene.exons[::step]]
    introns = [record.bases[left[1] : right[0]] for left, right in pairwise(gene.exons)]
    introns = introns if step == 1 else [dna.reverse_complement(intron) for intron in introns]
    is_stop = np.isin(dna.codons(dna.encode(coding.encode()))[::3], g.STOP_CODONS)
    faults = {
        "it is partial": not (gene.has_start and gene.has_stop),
        "it does not begin with ATG": not coding.startswith("ATG"),
        "its length is no multiple of 3": len(coding) % 3,
        "it does not end in a stop codon": not is_stop[-1:].any(),
        "it has a stop codon inside": is_stop[:-1].any(),
        "an exon or an intron is too short": min(*sizes, sizes[-1] - 3) < SHORTEST[g.INTERNAL]
        or any(len(intron) < SHORTEST[g.INTRON] for intron in introns),
        "an intron is not GT-AG or GC-AG": any(
            intron[:2] not in (b"GT", b"GC") or intron[-2:] != b"AG" for intron in introns
        ),
        "it spans a run of N": len(dna.gaps(record.codes[gene.start : gene.stop])[0]),
    }
    return next((reason for reason, holds in faults.items() if holds), "")


def _cut_out(record: Record, gene: Gene, cluster: list[Gene], low: int, high: int) -> Locus:
    low, high = max(low, gene.start - FLANK), min(high, gene.stop + FLANK)
    low, high = min(low, gene.start), max(high, gene.stop)
    codes, exons = record.codes[low:high].copy(), np.array(gene.exons) - low
    # Other transcripts' exons are no example of DNA that does not code, so they are hidden.
    hidden = np.zeros(len(codes), bool)
    for start, stop in (exon for other in cluster for exon in other.exons):
        hidden[max(start - low, 0) : max(stop - low, 0)] = True
    for start, stop in exons:
        hidden[max(start - 20, 0) : stop + 20] = False
    codes[hidden] = dna.UNKNOWN
    if gene.strand == "-":
        codes, exons = dna.other_strand(codes), len(codes) - exons[::-1, ::-1]
    exons[-1, 1] -= 3
    # Loci are laid end to end, and even those without flanks need room between their genes.
    return Locus(np.pad(codes, _PADDING, constant_values=dna.UNKNOWN), exons + _PADDING)
