"""Finding genes in DNA. See `docs/genes.md`."""

from markovia.apps.genes.annotation import read_genes
from markovia.apps.genes.dna import Record
from markovia.apps.genes.eukaryotes.model import EukaryoteModel, Training, train
from markovia.apps.genes.evaluation import Accuracy, Evaluation, evaluate
from markovia.apps.genes.gene import Gene, GeneFinder
from markovia.apps.genes.islands import Island, find_islands, island_model, write_islands
from markovia.apps.genes.motifs import Motif, learn_motif, upstream
from markovia.apps.genes.prokaryotes.model import ProkaryoteModel, find
from markovia.apps.genes.records import read_records
from markovia.apps.genes.writing import write_bed, write_gff, write_nucleotides, write_proteins

__all__ = [
    "Accuracy",
    "EukaryoteModel",
    "Evaluation",
    "Gene",
    "GeneFinder",
    "Island",
    "Motif",
    "ProkaryoteModel",
    "Record",
    "Training",
    "evaluate",
    "find",
    "find_islands",
    "island_model",
    "learn_motif",
    "read_genes",
    "read_records",
    "train",
    "upstream",
    "write_bed",
    "write_gff",
    "write_islands",
    "write_nucleotides",
    "write_proteins",
]
