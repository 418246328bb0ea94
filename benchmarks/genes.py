"""The prokaryote gene finder beside pyrodigal: `python -m benchmarks.genes accuracy | speed | scale`.

`accuracy` also takes the paths of GenBank files, each of which is then both the DNA and the reference.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from markovia.apps import genes

GENOMES = "ecoli_k12_mg1655", "halobacterium_salinarum_r1"


def data(name):
    return Path(os.environ["MARKOVIA_DATA"]) / "genes" / name


def prodigal(records):
    import pyrodigal

    finder = pyrodigal.GeneFinder()
    with warnings.catch_warnings(action="ignore"):  # that a phage is little to train on
        finder.train(*(record.bases for record in records))
    return [(record.name, finder.find_genes(record.bases)) for record in records]


def as_genes(found):
    return [
        genes.Gene(name, "+" if gene.strand == 1 else "-", ((gene.begin - 1, gene.end),))
        for name, own in found
        for gene in own
    ]


def check(found, records):
    """The GFF3 is valid, and every whole gene is one open reading frame."""
    from Bio.Seq import Seq

    by_name = {record.name: record for record in records}
    for gene in found:
        if gene.has_start and gene.has_stop:
            Seq(gene.nucleotides(by_name[gene.record])).translate(gene.table, cds=True)
    with tempfile.TemporaryDirectory() as folder:
        genes.write_gff(path := Path(folder, "genes.gff3"), found, records)
        if not shutil.which("gt"):
            return "GenomeTools is not installed, so the GFF3 was not validated"
        command = ["gt", "gff3validator", "-typecheck", "so", path]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def accuracy(*genbank):
    cases = [[data(name + end) for end in (".fna.gz", ".gff.gz", ".verified_starts.gff")] for name in GENOMES]
    for dna, reference, starts in cases + [
        [Path(path)] * 3 for path in (data("phage_lambda.gbk.gz"), *genbank)
    ]:
        records, truth, verified = (
            genes.read_records(dna),
            genes.read_genes(reference),
            genes.read_genes(starts),
        )
        ours = genes.find(records)
        print(f"{dna.name}: {check(ours, records)}")
        for name, found in (("markovia", ours), ("pyrodigal", as_genes(prodigal(records)))):
            levels, right = genes.evaluate(found, truth), genes.evaluate(found, verified).starts
            print(
                f"  {name:9}  {levels.stops.correct} of {levels.stops.reference} genes: sensitivity "
                f"{levels.stops.sensitivity:.2f}, precision {levels.stops.precision:.2f}, starts "
                f"{right.sensitivity:.2f}, all annotated starts {levels.starts.sensitivity:.2f}"
            )


def speed():
    """Training and finding, warm, from bases in memory. Both use one thread."""
    for name in GENOMES:
        records, best = genes.read_records(data(f"{name}.fna.gz")), {}
        for _ in range(3):
            for tool in (genes.find, prodigal):
                fresh, began = (
                    [genes.Record(record.name, record.bases) for record in records],
                    time.perf_counter(),
                )
                tool(fresh)
                best[tool] = min(best.get(tool, np.inf), time.perf_counter() - began)
        ours, theirs = best.values()
        print(f"{name}: {ours:.2f} s against {theirs:.2f} s, {theirs / ours:.1f}x")


def scale():
    """The whole command on one record of E. coli over and over, with 1% of its bases changed."""
    genome, rng = (
        np.frombuffer(genes.read_records(data(f"{GENOMES[0]}.fna.gz"))[0].bases, "S1"),
        np.random.default_rng(0),
    )
    for size in (len(genome) // 80 * 80, 10_000_000, 100_000_000):
        bases = np.resize(genome, size)
        if size > len(genome):
            bases[rng.integers(size, size=size // 75)] = rng.choice(np.array(list("ACGT"), "S1"), size // 75)
        with tempfile.TemporaryDirectory() as folder:
            lines = np.column_stack([bases.reshape(-1, 80), np.full(size // 80, b"\n")])
            Path(folder, "big.fna").write_bytes(b">big\n" + lines.tobytes())
            command = [sys.executable, "-m", "markovia", "genes", "find", "big.fna", "-o", "big.gff3"]
            began = time.perf_counter()
            with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as child:
                said, usage = child.stdout.readline().strip(), os.wait4(child.pid, 0)[2]
            print(
                f"{size:,} bases: {time.perf_counter() - began:.1f} s, "
                f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB. {said}"
            )


if __name__ == "__main__":
    {"accuracy": accuracy, "speed": speed, "scale": scale}[sys.argv[1]](*sys.argv[2:])
