"""Finding genes in DNA. See `docs/genes.md`."""

from markovia.apps.genes.annotation import read_genes
from markovia.apps.genes.dna import Record
from markovia.apps.genes.evaluation import Accuracy, Evaluation, evaluate
from markovia.apps.genes.gene import Gene, GeneFinder
from markovia.apps.genes.prokaryotes.model import ProkaryoteModel, find
from markovia.apps.genes.records import read_records
from markovia.apps.genes.writing import write_bed, write_gff, write_nucleotides, write_proteins

__all__ = [
    "Accuracy",
    "Evaluation",
    "Gene",
    "GeneFinder",
    "ProkaryoteModel",
    "Record",
    "evaluate",
    "find",
    "read_genes",
    "read_records",
    "write_bed",
    "write_gff",
    "write_nucleotides",
    "write_proteins",
]
