"""The eukaryote gene finder: `python -m benchmarks.genes_eukaryotes accuracy | speed | scale [MODEL]`.

Without a model's file, one is first trained on the Drosophila training loci.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import markovia as mk
from benchmarks.genes import check, data
from markovia.apps import genes

TEST_DNA, TEST_GENES = "dmelanogaster_test.fa.gz", "dmelanogaster_test.gff3.gz"


def trained():
    began = time.perf_counter()
    training = genes.train(data("dmelanogaster_train.fa.gz"), data("dmelanogaster_train.gff3.gz"))
    print(f"trained on {training.n_genes} genes in {time.perf_counter() - began:.1f} s")
    return training.model


def show(name, found, truth):
    levels = genes.evaluate(found, truth)._asdict()
    rates = (f"{key} {levels[key].sensitivity:.1f}, {levels[key].precision:.1f}" for key in list(levels)[:3])
    print(f"{name}: sensitivity and precision of {'; '.join(rates)}")


def accuracy(model, _folder):
    records, truth = genes.read_records(data(TEST_DNA)), genes.read_genes(data(TEST_GENES))
    found = model.find(records)
    show("test loci", found, truth)
    print(check(found, records))

    right = {(gene.record, gene.strand, exon) for gene in truth for exon in gene.exons}
    exons = [
        (probability, (gene.record, gene.strand, exon) in right)
        for gene in found
        for exon, probability in zip(gene.exons, gene.exon_probs, strict=True)
    ]
    for low, high in ((0, 0.5), (0.5, 0.9), (0.9, 1)):
        hits = [hit for probability, hit in exons if low < probability <= high]
        print(f"exons of probability {low} to {high}: {len(hits)}, of which {np.mean(hits):.0%} are right")

    # End to end, nothing shows where one gene's locus stops and the next begins.
    origins = dict(zip((r.name for r in records), np.cumsum([0, *map(len, records)]).tolist(), strict=False))
    moved = [
        genes.Gene("all", g.strand, tuple((a + origins[g.record], b + origins[g.record]) for a, b in g.exons))
        for g in truth
    ]
    show("joined into one record", model.find({"all": b"".join(record.bases for record in records)}), moved)


def markovia_command(model, folder, dna):
    model.save(folder / "model.json")
    return [sys.executable, "-m", "markovia", "genes", "find", dna, "--model", "model.json", "-o", "out.gff3"]


def timed(command, folder):
    """Seconds, the resources used, and what the command printed."""
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as child:
        said, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage, said


def speed(model, folder):
    """The test loci, from a FASTA file to a GFF3 file. AUGUSTUS uses the fly model that it comes with."""
    records = genes.read_records(data(TEST_DNA))
    (folder / "test.fa").write_bytes(b"".join(b">%s\n%s\n" % (r.name.encode(), r.bases) for r in records))
    warm = np.inf
    for _ in range(3):
        began, records = time.perf_counter(), genes.read_records(folder / "test.fa")
        genes.write_gff(folder / "out.gff3", model.find(records), records)
        warm = min(warm, time.perf_counter() - began)
    whole = min(timed(markovia_command(model, folder, "test.fa"), folder)[0] for _ in range(2))
    theirs, _, said = timed(["augustus", "--species=fly", "--UTR=off", "--softmasking=0", "test.fa"], folder)
    print(f"AUGUSTUS {theirs:.1f} s; warm {warm:.2f} s, {theirs / warm:.0f}x")
    print(f"as a command, with Python's start and the model's loading {whole:.2f} s, {theirs / whole:.0f}x")
    (folder / "augustus.gtf").write_text(said)
    show("AUGUSTUS", folder / "augustus.gtf", data(TEST_GENES))


def scale(model, folder):
    """The whole command on one record of the training loci over and over, with 1% of its bases changed."""
    loci = b"".join(record.bases for record in genes.read_records(data("dmelanogaster_train.fa.gz")))
    rng = np.random.default_rng(0)
    for size in (10_000_000, 100_000_000):
        bases = np.resize(np.frombuffer(loci, "S1"), size)
        bases[rng.integers(size, size=size // 75)] = rng.choice(np.array(list("ACGT"), "S1"), size // 75)
        lines = np.column_stack([bases.reshape(-1, 80), np.full(size // 80, b"\n")])
        (folder / "big.fa").write_bytes(b">big\n" + lines.tobytes())
        del bases, lines
        _, usage, said = timed(markovia_command(model, folder, "big.fa"), folder)
        seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
        print(f"{size:,} bases: {seconds:.1f} s of CPU, {peak:.2f} GB. {said.splitlines()[0]}", flush=True)


if __name__ == "__main__":
    run = {"accuracy": accuracy, "speed": speed, "scale": scale}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        run(mk.load(sys.argv[2]) if sys.argv[2:] else trained(), Path(scratch))
