"""`markovia show`."""

import click

from markovia.cli.options import json_option, model_argument


@click.command(short_help="Print the parameters of MODEL as tables.")
@model_argument
@json_option
def show(model_path: str, as_json: bool) -> None:
    """Print a model's parameters, stationary distribution and dwell times."""
    import markovia as mk
    from markovia.cli.summaries import model_summary, print_model
    from markovia.cli.terminal import counted, print_json, say
    from markovia.data.tables import listing

    model = mk.load(model_path)
    if as_json:
        print_json(model_summary(model))
        return
    states = counted(model.n_states, "state")
    if isinstance(model, mk.HMM):
        columns = f" for {listing(model.columns)}" if model.columns else ""
        say(f"A hidden Markov model with {states} and {model.emissions.kind} emissions{columns}.")
    else:
        say(f"A Markov chain with {states}.")
    print_model(model)
