"""`markovia genes`: finding genes in DNA, and scoring what was found."""

import os
from typing import TYPE_CHECKING

import click

from markovia.cli.genes_islands import islands
from markovia.cli.genes_train import train
from markovia.cli.options import MODEL_FILE, OUTPUT_FILE, json_option

if TYPE_CHECKING:
    from markovia.apps.genes import Gene, Record

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)

_OTHER_FORMATS = ".gtf", ".gb", ".gbk", ".gbff", ".fa", ".faa", ".fna", ".fasta", ".csv", ".json"
_ENOUGH_TO_TRAIN = 20_000  # bases
_USUAL_CODING = 0.6
_LEVELS = {
    "nucleotides": "nucleotides",
    "exons": "exons",
    "genes": "genes, exactly",
    "stops": "genes, by stop",
    "starts": "starts",
}


@click.command(short_help="Find the protein-coding genes in DNA.")
@click.argument("dna_path", metavar="DNA", type=INPUT_FILE)
@click.option(
    "-o",
    "--output",
    type=OUTPUT_FILE,
    default="-",
    help="Write the genes here and not to standard output: GFF3, or BED if the name ends in .bed.",
)
@click.option("--model", "model_path", type=MODEL_FILE, help="A trained gene model, which a eukaryote needs.")
@click.option(
    "--table",
    type=click.Choice([11, 4, 25]),
    help="The translation table of a prokaryote.  [default: 11 or 4, whichever fits]",
)
@click.option("--proteins", type=OUTPUT_FILE, help="Also write the translations, as FASTA.")
@click.option("--nucleotides", type=OUTPUT_FILE, help="Also write the coding sequences, as FASTA.")
@click.option("--save-model", type=click.Path(dir_okay=False), help="Also keep the model that was trained.")
@json_option
def find(
    dna_path: str,
    output: str,
    model_path: str | None,
    table: int | None,
    proteins: str | None,
    nucleotides: str | None,
    save_model: str | None,
    as_json: bool,
) -> None:
    """Find the genes in DNA: FASTA or GenBank, perhaps compressed, or - for standard input.

    Without --model, DNA is one bacterium, archaeon or phage, in any number of contigs, and the finder trains
    itself on it.
    """
    if model_path and (table or save_model):
        raise click.UsageError("--table and --save-model are for training, so they cannot go with --model")
    paths = [path for path in (output, proteins, nucleotides, save_model) if path]
    if len({os.path.realpath(path) for path in paths}) < len(paths) or (as_json and "-" in paths):
        raise click.UsageError("two outputs would go to the same place; give each a file of its own")

    import markovia as mk
    from markovia.apps import genes as library
    from markovia.cli.outputs import check_output
    from markovia.data.files import FileError, format_suffix

    for path in paths:
        check_output(path, dna_path, model_path)
    if (suffix := format_suffix(output)) in _OTHER_FORMATS:
        raise FileError(
            f"the genes are written as GFF3 or BED, not {suffix}; for FASTA, see --proteins", output
        )
    model = mk.load(model_path) if model_path else None
    if model_path and not isinstance(model, library.GeneFinder):
        raise FileError("this is not a gene model; `markovia genes train` makes one", model_path)
    records = library.read_records(dna_path)
    model = model or library.ProkaryoteModel.train(records, table=table)
    found = model.find(records)

    (library.write_bed if suffix == ".bed" else library.write_gff)(output, found, records)
    for target, write in ((proteins, library.write_proteins), (nucleotides, library.write_nucleotides)):
        if target:
            write(target, found, records)
    if save_model:
        model.save(save_model)
    _report(found, records, None if model_path else model.table, paths, as_json)


def _report(
    found: "list[Gene]", records: "list[Record]", trained_table: int | None, paths: list[str], as_json: bool
) -> None:
    from markovia.cli.terminal import counted, note, print_json, say

    bases = sum(len(record) - record.bases.count(b"N") for record in records)
    coding = sum(stop - start for gene in found for start, stop in gene.exons) / max(bases, 1)
    partial = sum(not (gene.has_start and gene.has_stop) for gene in found)
    if trained_table and bases < _ENOUGH_TO_TRAIN:
        note("This is little DNA to train on. A --model saved from a relative's genome would do better.")
    elif trained_table and coding < _USUAL_CODING:
        note(f"Only {coding:.0%} of the DNA codes, which is low for a prokaryote. A eukaryote needs --model.")
    if as_json:
        sizes = {"n_records": len(records), "n_genes": len(found), "n_partial": partial}
        print_json({**sizes, "coding_share": coding, "table": trained_table, "outputs": paths})
        return
    code = f", with translation table {trained_table}" if trained_table else ""
    counts = f"{counted(len(found), 'gene')} ({partial:,} partial) in {counted(len(records), 'record')}"
    summary = f"Found {counts}{code}."
    if "-" in paths:
        note(summary)
    else:
        say(summary, f"Wrote {', '.join(paths)}.")


@click.command(short_help="Score predicted genes against a reference.")
@click.argument("predicted", type=INPUT_FILE)
@click.argument("reference", type=INPUT_FILE)
@json_option
def evaluate(predicted: str, reference: str, as_json: bool) -> None:
    """Compare the CDS of PREDICTED with those of REFERENCE. Each is GFF3, GTF or GenBank.

    Exons and genes must match exactly. A prokaryote's gene counts as found if its stop codon matches. A start
    is right if its gene's stop is too.
    """
    from markovia.apps import genes as library
    from markovia.cli.terminal import print_json, print_table

    levels = library.evaluate(predicted, reference)._asdict()
    figures = {
        level: {"sensitivity": found.sensitivity, "precision": found.precision, **found._asdict()}
        for level, found in levels.items()
    }
    if as_json:
        print_json(figures)
        return
    rows = [
        [
            _LEVELS[level],
            *(f"{rate:.2f}" if rate == rate else "-" for rate in (found.sensitivity, found.precision)),
            *(f"{count:,}" for count in found),
        ]
        for level, found in levels.items()
    ]
    print_table("Accuracy, in per cent", ["", *figures["genes"]], rows)


@click.group(commands=[find, train, islands, evaluate], short_help="Find genes in DNA.")
def genes() -> None:
    """Find genes in DNA, and score predictions."""
