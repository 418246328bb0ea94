"""CpG islands: `python -m benchmarks.genes_islands simulated | human`.

`simulated` chooses the model's switching costs, against the published definition applied to simulated DNA.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

from markovia.apps import genes
from markovia.apps.genes import islands


def simulated_genome(rng, size):
    """Isochores of 36% to 56% GC that are short of CpG, with young repeats, and islands that have shores.

    Also returns where the repeats are. UCSC masks them first, and a user's DNA need not have them marked.
    """
    parts, repeats = [], []

    def composed(length, gc):
        return rng.choice(4, int(length) + 2, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).astype(np.uint8)

    def add(bases, kept, repeat=False):
        cpgs = np.flatnonzero((bases[:-1] == 1) & (bases[1:] == 2))
        decayed = cpgs[rng.random(len(cpgs)) > kept]
        sides = rng.integers(2, size=len(decayed))
        bases[decayed + sides] = 3 - 3 * sides  # methylated CpG turns into TpG or CpA
        parts.append(bases if rng.integers(2) else 3 - bases[::-1])
        repeats.append(np.full(len(bases), repeat))

    def stretch(length, gc, kept):
        add(composed(length, gc), kept)

    transposon = composed(280, 0.62)
    while sum(map(len, parts)) < size:
        gc = rng.uniform(0.36, 0.56)
        for _ in range(10):
            stretch(rng.exponential(2000), gc + rng.normal(0, 0.03), rng.uniform(0.15, 0.35))
            age = rng.uniform(0.02, 0.12)
            add(np.where(rng.random(282) < age, composed(280, gc), transposon), 1 - 7 * age, repeat=True)
        stretch(rng.exponential(400), 0.58, rng.uniform(0.3, 0.55))
        for _ in range(rng.geometric(0.3)):
            stretch(rng.gamma(3, 80), rng.uniform(0.56, 0.78), rng.uniform(0.5, 1.0))
        stretch(rng.exponential(400), 0.58, rng.uniform(0.3, 0.55))
    return np.frombuffer(b"ACGT", "S1")[np.concatenate(parts)], np.concatenate(repeats)


def maximal_segments(bases):
    """The definition's stretches, each from a CpG to the peak that its score reaches before falling to 0."""
    cpgs = np.flatnonzero(np.frombuffer(bases.replace(b"CG", b"xG"), "S1") == b"x").tolist()
    first = 0
    while first < len(cpgs):
        peak, best = first, islands.CPG_SCORE
        for k in range(first + 1, len(cpgs)):
            before = (islands.CPG_SCORE + 1) * (k - first) - (cpgs[k] - cpgs[first])
            if before <= 0:
                break
            if before + islands.CPG_SCORE > best:
                peak, best = k, before + islands.CPG_SCORE
        yield cpgs[first], cpgs[peak] + 2
        first = peak + 1


def meets_limits(island):
    return island.stop - island.start > 200 and island.gc_share >= 0.5 and island.ratio >= 0.6


def within_limits(record, spans):
    found = (islands.measured(record.name, record.bases, *span) for span in spans)
    return [(island.start, island.stop) for island in found if meets_limits(island)]


def by_base(found, truth, size):
    """Sensitivity, precision and F1, in per cent."""
    ours, theirs = np.zeros((2, size), bool)
    for marks, spans in ((ours, found), (theirs, truth)):
        for start, stop in spans:
            marks[start:stop] = True
    shared = 100 * np.count_nonzero(ours & theirs)
    return shared / theirs.sum(), shared / ours.sum(), 2 * shared / (ours.sum() + theirs.sum())


def share_met(truth, found):
    """The percentage of true islands that some call overlaps."""
    starts, stops = np.array(found).T
    return 100 * np.mean([((starts < stop) & (stops > start)).any() for start, stop in truth])


def simulated():
    letters, repeats = simulated_genome(np.random.default_rng(0), 8_000_000)
    record = genes.Record("simulated", letters.tobytes())
    truth = within_limits(record, maximal_segments(np.where(repeats, b"N", letters).tobytes()))
    codes = islands.masked(record.codes)
    for costs in ([80], [100], [120], [120, 80], [120, 60], [120, 45], [160, 80], [160, 60], [160, 80, 50]):
        found = [island[1:3] for island in islands.islands_in(record, codes, meets_limits, costs)]
        f1, met = by_base(found, truth, len(record))[2], share_met(truth, found)
        print(f"switching costs {costs}: F1 by base {f1:.1f}, and {met:.1f}% of the islands are met")


def human():
    stem = Path(os.environ["MARKOVIA_DATA"], "cpg", "human_chr17_1_600000")
    (record,) = genes.read_records(f"{stem}.fa.gz")
    truth = np.loadtxt(f"{stem}.cpg_islands.bed", int, usecols=(1, 2))
    found = [(island.start, island.stop) for island in genes.find_islands(record)]
    began = time.perf_counter()
    genes.find_islands(record)
    print(f"{len(found)} islands, against {len(truth)}, in {time.perf_counter() - began:.3f} s")
    print(f"{share_met(truth, found):.1f}% of the islands are met")
    print("sensitivity {:.1f}, precision {:.1f}, F1 {:.1f}".format(*by_base(found, truth, len(record))))


if __name__ == "__main__":
    {"simulated": simulated, "human": human}[sys.argv[1]]()
