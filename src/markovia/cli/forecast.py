"""`markovia forecast` and `markovia impute`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from markovia.cli.options import (
    data_argument,
    data_options,
    json_option,
    model_argument,
    seed_option,
    table_output_option,
    verbatim_option,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    import markovia as mk
    from markovia.cli.inputs import Source
    from markovia.data.selection import Selection
    from markovia.models.forecast import Forecast

    Columns = list[tuple[str, NDArray[Any]]]

_POSITIVE = click.IntRange(min=1)


@click.command(short_help="Predict the states and values that follow DATA.")
@model_argument
@data_argument
@click.option(
    "-n", "--steps", type=_POSITIVE, default=10, show_default=True, metavar="N", help="Steps ahead."
)
@click.option(
    "-q",
    "--quantile",
    "levels",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    multiple=True,
    metavar="P",
    help="A quantile to give; repeatable.  [default: 0.05, 0.5, 0.95]",
)
@click.option("--samples", type=_POSITIVE, metavar="N", help="Write N simulated futures instead.")
@seed_option
@table_output_option
@verbatim_option
@json_option
@data_options
def forecast(
    model_path: str,
    source: Source,
    steps: int,
    levels: tuple[float, ...],
    samples: int | None,
    seed: int,
    output: str,
    verbatim: bool,
    as_json: bool,
) -> None:
    """Predict what follows each sequence in DATA.

    Each row is a step ahead, with p_NAME for each state. A column of numbers gets its mean and quantiles, and
    a column of symbols gets the likeliest one and each one's probability.
    """
    import numpy as np

    from markovia.cli.inputs import load_hmm
    from markovia.cli.outputs import check_output, write_rows
    from markovia.cli.summaries import data_summary, print_data
    from markovia.cli.terminal import counted, print_json, say

    if samples and levels:
        raise click.UsageError("--samples writes futures and no quantiles; leave out --quantile.")
    check_output(output, model_path, source.path)
    model = load_hmm(model_path)
    observed = source.read_for(model)
    with observed.locating_errors(None):
        ahead = model.forecast(observed.data(None), steps, lengths=observed.lengths)
    names, n_sequences = observed.names or ["value"], len(observed.lengths)

    columns = (
        _futures(model, ahead, names, samples, seed) if samples else _outlook(model, ahead, names, levels)
    )
    sample, sequence, step = np.indices((samples or 1, n_sequences, steps)).reshape(3, -1)
    keys: Columns = [("sample", sample + 1)] if samples else []
    if n_sequences > 1 or source.by is not None:
        keys.append(("sequence", np.array(observed.sequence_names, object)[sequence]))
    table: dict[str, NDArray[Any]] = {}
    for name, column in [*keys, ("step", step + 1), *columns]:
        while name in table:
            name += "_"
        table[name] = column

    result = {"steps": steps, "state_names": model.state_names, **data_summary(observed)}
    if as_json and output == "-":
        print_json({**result, "data": table})
        return
    write_rows(output, list(table), list(table.values()), verbatim)
    if as_json:
        print_json({**result, "output": output})
    elif output != "-":
        print_data(observed)
        what = counted(samples, "future") if samples else "a forecast"
        say(f"Wrote {what} of {counted(steps, 'step')} to {output}.")


def _outlook(model: mk.HMM, ahead: Forecast, names: list[str], levels: tuple[float, ...]) -> Columns:
    import numpy as np

    levels, alphabets = tuple(dict.fromkeys(levels)) or (0.05, 0.5, 0.95), model.emissions.alphabets()
    state_probs = ahead.state_probs.reshape(-1, model.n_states)
    columns = [(f"p_{name}", column) for name, column in zip(model.state_names, state_probs.T, strict=True)]
    if model.end is not None:
        columns.append(("survival", ahead.survival.ravel()))
    means = ahead.mean.reshape(-1, len(names))
    quantiles = np.zeros(0) if all(alphabets) else ahead.quantiles(levels).reshape(*means.shape, -1)
    for d, (name, symbols) in enumerate(zip(names, alphabets, strict=True)):
        if symbols:
            probs = ahead.symbol_probs(d).reshape(len(means), -1)
            columns.append((f"{name}_likeliest", means[:, d].astype(object)))
            columns += [
                (f"{name}_p_{symbol}", column) for symbol, column in zip(symbols, probs.T, strict=True)
            ]
        else:
            columns.append((f"{name}_mean", means[:, d].astype(float)))
            columns += [(f"{name}_q{q}", quantiles[:, d, k].astype(float)) for k, q in enumerate(levels)]
    return columns


def _futures(model: mk.HMM, ahead: Forecast, names: list[str], n: int, seed: int) -> Columns:
    import numpy as np

    states, values = ahead.sample(n, seed=seed)
    labels = np.array([*map(str, model.state_names), None], object)[states.ravel()]
    return [*zip(names, values.reshape(-1, len(names)).T, strict=True), ("state", labels)]


@click.command(short_help="Fill in the missing values of DATA.")
@model_argument
@data_argument
@table_output_option
@verbatim_option
@json_option
@data_options
def impute(model_path: str, source: Source, output: str, verbatim: bool, as_json: bool) -> None:
    """Write the rows of DATA with the gaps in the model's columns filled in.

    A number becomes its mean given the whole sequence, and a symbol the likeliest. The rest is kept.
    """
    from markovia.cli.inputs import load_hmm
    from markovia.cli.outputs import check_output, write_rows
    from markovia.cli.summaries import data_summary, print_data
    from markovia.cli.terminal import counted, print_json, say

    check_output(output, model_path, source.path)
    model = load_hmm(model_path)
    observed = source.read_for(model)
    with observed.locating_errors(None):
        filled = observed.in_file_order(model.impute(observed.data(None), lengths=observed.lengths))
    filled = filled.reshape(len(filled), -1)
    if as_json and output == "-":
        print_json(
            {**data_summary(observed), "data": dict(zip(observed.names or ["value"], filled.T, strict=True))}
        )
        return
    write_rows(output, observed.table.names, _with_gaps_filled(output, observed, filled), verbatim)
    if as_json:
        print_json({**data_summary(observed), "output": output})
    elif output != "-":
        print_data(observed)
        say(f"Filled in {counted(observed.n_missing, 'value')}, and wrote the rows to {output}.")


def _with_gaps_filled(output: str, observed: Selection, filled: NDArray[Any]) -> list[Any]:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    from markovia.cli.outputs import own_columns
    from markovia.data.cells import as_array, as_text

    columns = own_columns(output, observed)
    for column, values, guesses in zip(observed.columns, observed.values, filled.T, strict=True):
        gaps, cells = observed.in_file_order(pd.isna(values)), columns[column]
        if values.dtype == object or pa.types.is_string(cells.type):
            new = as_text(as_array(guesses[gaps].astype(values.dtype)))
            columns[column] = pc.replace_with_mask(as_text(cells), gaps, new)
        else:
            columns[column] = guesses.astype(float)
    return columns
