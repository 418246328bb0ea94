"""`markovia decode`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import click

from markovia.cli.options import (
    data_argument,
    data_options,
    json_option,
    model_argument,
    table_output_option,
    verbatim_option,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from markovia.cli.inputs import Source
    from markovia.data.selection import Selection

_RUNS_SHOWN = 20


@click.command(short_help="Add the hidden states to the rows of DATA.")
@model_argument
@data_argument
@table_output_option
@click.option(
    "--method",
    type=click.Choice(["viterbi", "posterior"]),
    default="viterbi",
    show_default=True,
    help="The likeliest whole path, or the likeliest state of each row by itself.",
)
@click.option(
    "--probabilities",
    type=click.Choice(["smoothed", "filtered", "none"]),
    default="smoothed",
    show_default=True,
    help="Given the whole sequence, or given only the rows up to this one.",
)
@click.option("--prefix", default="", metavar="TEXT", help="Put this before the names of the new columns.")
@verbatim_option
@json_option
@data_options
def decode(
    model_path: str,
    source: Source,
    output: str,
    method: str,
    probabilities: str,
    prefix: str,
    verbatim: bool,
    as_json: bool,
) -> None:
    """Add the hidden state and each state's probability to the rows of DATA.

    The new columns are state, and p_NAME for each state. DATA is CSV, TSV or plain text, perhaps compressed,
    or - for standard input.
    """
    import numpy as np

    from markovia.cli.inputs import load_hmm
    from markovia.cli.outputs import check_output, write_rows
    from markovia.cli.summaries import data_summary, print_data
    from markovia.cli.terminal import note, print_json, say

    check_output(output, model_path, source.path)
    model = load_hmm(model_path)
    observed = source.read_for(model)
    table = observed.table
    writes_rows = output != "-" or not as_json
    added = [f"{prefix}state"] + [
        f"{prefix}p_{name}" for name in model.state_names if probabilities != "none"
    ]
    if writes_rows and (taken := [column for name in added for column in table.matches(name)]):
        raise table.error(
            "decode adds a column of this name; keep both with, say, --prefix hmm_", column=taken[0]
        )

    x, lengths = observed.data(model.columns), observed.lengths
    with observed.locating_errors(model.columns):
        path = (model.viterbi if method == "viterbi" else model.posterior_decode)(x, lengths=lengths)
        infer = {"smoothed": model.smooth, "filtered": model.filter}.get(probabilities)
        state_probs = infer and observed.in_file_order(infer(x, lengths=lengths))
    if path.log_prob == -math.inf:
        note("Each state is the likeliest for its row, but the path as a whole is impossible.")
    labels = np.array([str(name) for name in model.state_names], dtype=object)[np.asarray(path.states)]

    result = {"log_prob": path.log_prob, "possible": path.possible, "state_names": model.state_names}
    if not writes_rows:
        rows = {"state": observed.in_file_order(labels), "state_probs": state_probs}
        print_json({**result, **data_summary(observed), **rows})
        return
    new = [observed.in_file_order(labels), *(() if state_probs is None else state_probs.T)]
    write_rows(output, [*table.names, *added], [*table.columns, *new], verbatim)
    if as_json:
        print_json({**result, **data_summary(observed), "output": output})
    elif output != "-":
        print_data(observed)
        _print_runs(observed, labels)
        say("", f"Wrote the rows with their states to {output}.")


def _print_runs(observed: Selection, labels: NDArray[Any]) -> None:
    """Show the path as stretches of one state, dated if the file has dates."""
    import numpy as np

    from markovia.cli.terminal import counted, print_table, say

    table, sequence_ends = observed.table, np.cumsum(observed.lengths)
    ends = np.union1d(np.flatnonzero(labels[1:] != labels[:-1]) + 1, sequence_ends)
    if observed.time is not None:
        unit, marks = table.name(observed.time), table.columns[observed.time]
    else:
        unit, marks = ("position", table.columns[-2]) if table.is_plain else ("line", table.lines)

    several = len(sequence_ends) > 1
    rows = []
    for start, end in zip([0, *ends[:_RUNS_SHOWN]], ends[:_RUNS_SHOWN], strict=False):
        sequence = observed.sequence_names[np.searchsorted(sequence_ends, end)]
        first, last = marks[observed.rows[[start, end - 1]]]
        rows.append([labels[start], *[sequence] * several, str(first), str(last), f"{end - start:,}"])
    print_table(
        "Hidden states", ["state", *["sequence"] * several, f"from {unit}", f"to {unit}", "steps"], rows
    )
    if len(ends) > _RUNS_SHOWN:
        say(f"... and {counted(len(ends) - _RUNS_SHOWN, 'more run')}.")
