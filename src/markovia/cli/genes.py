"""`markovia genes`: finding genes in DNA, and scoring what was found."""

import click

from markovia.cli.options import MODEL_FILE, OUTPUT_FILE, json_option

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)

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
@click.option("--model", "model_path", type=MODEL_FILE, required=True, help="A trained gene model.")
@click.option("--proteins", type=OUTPUT_FILE, help="Also write the translations, as FASTA.")
@click.option("--nucleotides", type=OUTPUT_FILE, help="Also write the coding sequences, as FASTA.")
def find(dna_path: str, output: str, model_path: str, proteins: str | None, nucleotides: str | None) -> None:
    """Find the genes in DNA: FASTA or GenBank, perhaps compressed, or - for standard input."""
    import markovia as mk
    from markovia.apps import genes as library
    from markovia.cli.outputs import check_output
    from markovia.cli.terminal import counted, note, say
    from markovia.data.files import FileError, format_suffix

    write = library.write_bed if format_suffix(output) == ".bed" else library.write_gff
    outputs = [(output, write), (proteins, library.write_proteins), (nucleotides, library.write_nucleotides)]
    paths = [path for path, _ in outputs if path]
    for path in paths:
        check_output(path, dna_path, model_path)
    model = mk.load(model_path)
    if not isinstance(model, library.GeneFinder):
        raise FileError(f"this holds a {model.kind}, and not a gene model", model_path)
    records = library.read_records(dna_path)
    found = model.find(records)
    for target, writer in outputs:
        if target:
            writer(target, found, records)
    bases = counted(sum(map(len, records)), "base")
    (note if "-" in paths else say)(f"Found {counted(len(found), 'gene')} in {bases}.")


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


@click.group(commands=[find, evaluate], short_help="Find genes in DNA.")
def genes() -> None:
    """Find genes in DNA, and score predictions."""
