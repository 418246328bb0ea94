"""`markovia sample`."""

import click

from markovia.cli.options import (
    json_option,
    model_argument,
    seed_option,
    table_output_option,
    verbatim_option,
)

_COUNT = click.IntRange(min=1)


@click.command()
@model_argument
@click.option(
    "-n",
    "--steps",
    type=_COUNT,
    metavar="N",
    help="Steps in each sequence. Optional for a model that ends by itself.",
)
@click.option(
    "--sequences", type=_COUNT, default=1, show_default=True, metavar="N", help="How many sequences."
)
@seed_option
@table_output_option
@verbatim_option
@json_option
def sample(
    model_path: str, steps: int | None, sequences: int, seed: int, output: str, verbatim: bool, as_json: bool
) -> None:
    """Draw observations and their hidden states from MODEL.

    The rows have the model's columns and true_state, so that fit, score and decode can read them back.
    """
    import numpy as np

    import markovia as mk
    from markovia.cli.outputs import check_output, write_rows
    from markovia.cli.terminal import counted, print_json, say

    check_output(output, model_path)
    model = mk.load(model_path)
    if steps is None and len(
        (model.chain if isinstance(model, mk.HMM) else model).stationary_distributions()
    ):
        raise click.UsageError("This model can run for ever; give a length with --steps.")
    drawn = model.sample(steps, n_sequences=sequences, seed=seed)
    size = len(drawn.states)

    values = {}
    if isinstance(model, mk.HMM):
        observations = list(np.asarray(drawn.observations).reshape(size, -1).T)
        supports = model.emissions.supports()
        for d, alphabet in enumerate(model.emissions.alphabets()):
            if alphabet is None:
                observations[d] = observations[d].astype(np.int64 if supports[d].whole else np.float64)
        unnamed = ["value"] if len(observations) == 1 else [f"value{k + 1}" for k in range(len(observations))]
        values = dict(zip(map(str, model.columns or unnamed), observations, strict=True))

    names = np.array([str(name) for name in model.state_names], dtype=object)

    def unused(name: str) -> str:
        return unused(f"{name}_") if name in values else name

    table = (
        {unused("sequence"): np.repeat(np.arange(1, sequences + 1), drawn.lengths)} if sequences > 1 else {}
    )
    table |= values | {unused("true_state"): names[drawn.states]}

    summary = {"n_rows": size, "n_sequences": sequences, "lengths": drawn.lengths}
    if as_json and output == "-":
        print_json({**summary, "data": table})
        return
    write_rows(output, list(table), list(table.values()), verbatim)
    if as_json:
        print_json({**summary, "output": output})
    elif output != "-":
        say(f"Wrote {counted(size, 'row')} in {counted(sequences, 'sequence')} to {output}.")
