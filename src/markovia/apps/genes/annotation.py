"""Reading genes from GFF3, GTF and GenBank files, and matching them to their sequences."""

import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

from markovia.apps.genes.dna import Record
from markovia.apps.genes.gene import Gene
from markovia.apps.genes.records import first_line, genbank_entries, opened
from markovia.data.files import FileError, source_name
from markovia.errors import DataError

Annotation = str | os.PathLike[str] | Iterable[Gene]

_ATTRIBUTE = re.compile(r'(?:^|;)\s*(\w+)(?:=([^;]*)| "([^"]*)")')  # GFF3's, or GTF's
_ACCESSION = re.compile(r"(?:.*\|)?([^|]+?)(?:\.(\d+))?\|?")


class _Row(NamedTuple):
    start: int
    stop: int
    phase: int
    own_id: str
    open_left: bool
    open_right: bool


def read_genes(source: Annotation) -> list[Gene]:
    """A Gene for each coding transcript of a file. Genes in memory pass through."""
    if not isinstance(source, str | os.PathLike):
        genes = list(source) if isinstance(source, Iterable) else [source]
        if not all(isinstance(gene, Gene) for gene in genes):
            raise DataError("an annotation is a file's path or a list of Gene")
        return genes
    with opened(source) as stream:
        first, lines = first_line(stream)
        if not first:
            raise DataError("the file is empty")
        if first.startswith(">"):
            raise DataError("this is FASTA, but an annotation is needed here: GFF3, GTF or GenBank")
        if first.startswith("LOCUS"):
            return [gene for entry in genbank_entries(lines) for gene in _from_genbank(entry)]
        return list(_from_gff(lines, source_name(os.fspath(source))))


def _from_genbank(entry: Any) -> Iterator[Gene]:
    coding = [feature for feature in entry.features if feature.type == "CDS" and feature.location]
    for rank, feature in enumerate(coding, 1):
        place, notes = feature.location, {key: values[0] for key, values in feature.qualifiers.items()}
        step = -1 if place.strand == -1 else 1
        whole = [not str(place.start).startswith("<"), not str(place.end).startswith(">")][::step]
        locus = notes.get("locus_tag") or notes.get("gene", "")
        yield Gene(
            entry.id,
            "+" if step == 1 else "-",
            tuple(sorted((int(part.start), int(part.end)) for part in place.parts)),
            notes.get("protein_id") or locus or f"{entry.id}_{rank}",
            whole[0],
            whole[1],
            int(notes.get("codon_start", 1)) - 1,
            int(notes.get("transl_table", 1)),
            locus=locus,
        )


def _from_gff(lines: Iterator[str], source: str) -> Iterator[Gene]:
    groups: dict[tuple[str, str, str], list[_Row]] = defaultdict(list)
    stop_codons: dict[tuple[str, str, str], list[_Row]] = defaultdict(list)
    loci: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        if line.startswith(("##FASTA", ">")):
            break
        if line.startswith("#") or not line.strip():
            continue
        cells = [cell.strip() for cell in line.split("\t")]
        if len(cells) < 8:
            raise FileError(
                f"a GFF row has 9 columns with tabs between them, not {len(cells)}", source, number
            )
        if cells[2] not in ("CDS", "stop_codon", "mRNA", "transcript"):
            continue
        notes = {key: plain or quoted for key, plain, quoted in _ATTRIBUTE.findall("".join(cells[8:9]))}
        own_id, parents = unquote(notes.get("ID", "")), notes.get("Parent") or notes.get("transcript_id", "")
        if cells[2] in ("mRNA", "transcript"):
            loci[own_id] = unquote(notes.get("Parent", ""))
            continue
        if not (cells[3].isdecimal() and cells[4].isdecimal() and 1 <= int(cells[3]) <= int(cells[4])):
            cause = f"the start {cells[3]!r} and end {cells[4]!r} must be whole numbers from 1 up, in order"
            raise FileError(cause, source, number)
        if cells[6] not in ("+", "-"):
            raise FileError(f"the strand of a {cells[2]} is + or -, not {cells[6]!r}", source, number)
        phase = int(cells[7]) if cells[7] in ("1", "2") else 0
        row = _Row(
            int(cells[3]) - 1, int(cells[4]), phase, own_id, "start_range" in notes, "end_range" in notes
        )
        for parent in map(unquote, parents.split(",")):
            key = unquote(cells[0]), cells[6], parent or own_id or f"line {number}"
            (groups if cells[2] == "CDS" else stop_codons)[key].append(row)
            if "transcript_id" in notes:
                loci.setdefault(parent, notes.get("gene_id", ""))
    for key, rows in groups.items():
        record, strand, name = key
        for own_id, isoform in _isoforms(sorted(set(rows))).items():
            locus = loci.get(name) or name
            yield _gene(record, strand, own_id or name, locus, isoform, stop_codons.get(key, []))


def _isoforms(rows: list[_Row]) -> dict[str, list[_Row]]:
    """Bacterial files have no mRNA rows, so a gene's children that overlap are different proteins."""
    if not any(b.start < a.stop and a.own_id != b.own_id for a, b in pairwise(rows)):
        return {"": rows}
    return {row.own_id: [other for other in rows if other.own_id == row.own_id] for row in rows}


def _gene(record: str, strand: str, name: str, locus: str, rows: list[_Row], stop_codon: list[_Row]) -> Gene:
    exons = [(row.start, row.stop) for row in rows]
    for part in stop_codon:  # GTF leaves it out of the CDS
        touching = [exon for exon in exons if exon[0] <= part.stop and part.start <= exon[1]]
        ends = [part.start, part.stop, *(end for exon in touching for end in exon)]
        exons = sorted({*exons} - {*touching} | {(min(ends), max(ends))})
    step = 1 if strand == "+" else -1
    has_start, has_stop = [not rows[0].open_left, not rows[-1].open_right][::step]
    phase = rows[::step][0].phase
    return Gene(
        record, "+" if step == 1 else "-", tuple(exons), name, has_start, has_stop, phase, locus=locus
    )


def renamed(genes: Sequence[Gene], names: Collection[str]) -> list[Gene]:
    """The genes, with their records spelled as in `names` where that is beyond doubt.

    `NC_000913`, `NC_000913.3` and `ref|NC_000913.3|` are one record, but `NC_000913.2` is another.
    """

    def parts(name: str) -> tuple[str, str | None]:
        found = _ACCESSION.fullmatch(name)
        return (found[1], found[2]) if found else (name, None)

    own = {gene.record for gene in genes}
    spellings, others = {}, defaultdict(list)
    for name in set(names) - own:
        others[parts(name)[0]].append(name)
    for name in own - set(names):
        accession, version = parts(name)
        fitting = [
            other
            for other in others[accession]
            if None in (version, parts(other)[1]) or parts(other)[1] == version
        ]
        if len(fitting) == 1:
            spellings[name] = fitting[0]
    if len(set(spellings.values())) < len(spellings):
        return list(genes)
    return [dataclasses.replace(g, record=spellings[g.record]) if g.record in spellings else g for g in genes]


def some_names(names: Iterable[str]) -> str:
    listed = list(dict.fromkeys(names))
    return ", ".join(map(repr, listed[:3])) + (f" and {len(listed) - 3:,} more" if len(listed) > 3 else "")


def placed_on(records: Sequence[Record], annotation: Annotation) -> list[Gene]:
    """An annotation's genes, checked to lie on these records and named as they are."""
    sizes = {record.name: len(record) for record in records}
    genes = renamed(read_genes(annotation), sizes)
    if not genes:
        raise DataError("the annotation has no CDS rows")
    if strays := [gene.record for gene in genes if gene.record not in sizes]:
        raise DataError(
            f"the annotation has genes on {some_names(strays)}, but the sequences are {some_names(sizes)}"
        )
    for gene in genes:
        if gene.stop > sizes[gene.record]:
            raise DataError(
                f"gene {gene.name!r} ends at {gene.stop:,}, but {gene.record!r} has {sizes[gene.record]:,} "
                "bases; is the annotation for another assembly?"
            )
    return genes
