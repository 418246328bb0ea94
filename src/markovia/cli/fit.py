"""`markovia fit`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import click

from markovia.cli.options import (
    MODEL_FILE,
    OUTPUT_FILE,
    data_argument,
    data_options,
    json_option,
    seed_option,
)

if TYPE_CHECKING:
    import markovia as mk
    from markovia.cli.inputs import Source
    from markovia.emissions.gaussian import Form

_POSITIVE = click.IntRange(min=1)


@click.command()
@data_argument
@click.option("-s", "--states", type=_POSITIVE, metavar="N", help="The number of hidden states.")
@click.option("-o", "--output", type=OUTPUT_FILE, help="Save the model here, as JSON.")
@click.option(
    "--emissions",
    type=click.Choice(["gaussian", "gaussian-mixture", "poisson", "categorical"], case_sensitive=False),
    help="The family.  [default: gaussian for numbers, categorical for text]",
)
@click.option(
    "--form",
    type=click.Choice(["diagonal", "full", "spherical", "tied"]),
    help="The form of Gaussian covariances.  [default: diagonal]",
)
@click.option(
    "--components", type=_POSITIVE, metavar="N", help="Gaussians in each state's mixture.  [default: 2]"
)
@click.option("--stationary", is_flag=True, help="Start the chain in its stationary distribution.")
@click.option("--init", type=MODEL_FILE, metavar="MODEL", help="Start from this model, keeping its zeros.")
@click.option("--restarts", type=_POSITIVE, metavar="N", help="Starting points to try.  [default: automatic]")
@click.option(
    "--max-iter",
    type=click.IntRange(min=0),
    default=1000,
    show_default=True,
    metavar="N",
    help="Most EM steps.",
)
@click.option(
    "--tol",
    type=click.FloatRange(min=0),
    default=1e-9,
    show_default=True,
    metavar="X",
    help="Stop when a step gains less than this for each row; 0 takes every step.",
)
@seed_option
@json_option
@data_options
def fit(
    source: Source,
    states: int | None,
    output: str | None,
    emissions: str | None,
    form: Form | None,
    components: int | None,
    stationary: bool,
    init: str | None,
    restarts: int | None,
    max_iter: int,
    tol: float,
    seed: int,
    as_json: bool,
) -> None:
    """Fit a hidden Markov model to DATA.

    DATA is CSV, TSV or plain text, perhaps compressed, or - for standard input. Without --column, the model
    takes every numeric column but dates, ids and row numbers, or else the one column of text.
    """
    import markovia as mk
    from markovia.cli.inputs import load_hmm
    from markovia.cli.outputs import check_output
    from markovia.cli.summaries import data_summary, model_summary, print_data, print_model
    from markovia.cli.terminal import note, print_json, say

    if states is None and init is None:
        raise click.UsageError("Give the number of hidden states with --states, or a model with --init.")
    if init and (emissions or form or components):
        raise click.UsageError(
            "The model of --init sets the family; leave out --emissions, --form and --components."
        )
    if init and restarts:
        raise click.UsageError("The model of --init is the one starting point; leave out --restarts.")
    if output == "-":
        raise click.UsageError("A model is saved to a file; --json prints its parameters.")
    if not math.isfinite(tol):
        raise click.UsageError("--tol must be a finite number.")
    family = _family(emissions, form, components)
    if output is not None:
        check_output(output, source.path, init)

    start = load_hmm(init) if init else None
    if start is not None and states not in (None, start.n_states):
        raise click.UsageError(f"--states is {states}, but the model of --init has {start.n_states}.")
    if start is None:
        observed = source.read(numeric=None if family is None else family != "categorical")
        names: Any = observed.names
        family = family or ("gaussian" if observed.is_numeric else "categorical")
    else:
        observed = source.read_for(start)
        names = start.columns or observed.names
    with observed.locating_errors(names):
        fitted = mk.fit(
            observed.data(names),
            lengths=observed.lengths,
            n_states=states,
            emissions=family,
            init=start,
            stationary=stationary,
            restarts=restarts,
            max_iter=max_iter,
            tol=tol or None,
            seed=seed,
        )
    if output is not None:
        fitted.model.save(output)

    note(*fitted.notes)
    if tol and not fitted.converged:
        note("The fit stopped before it converged; raise --max-iter.")
    if as_json:
        keys = (
            "log_likelihood",
            "aic",
            "bic",
            "converged",
            "n_iter",
            "n_parameters",
            "n_observations",
            "notes",
        )
        figures = {key: getattr(fitted, key) for key in keys}
        print_json({**figures, **data_summary(observed), **model_summary(fitted.model), "output": output})
        return
    print_data(observed)
    _print_fit(fitted, chosen=not (emissions or form or components or init))
    print_model(fitted.model)
    say("", f"Saved the model to {output}." if output else "The model was not saved; -o model.json saves it.")


def _family(emissions: str | None, form: Form | None, components: int | None) -> Any:
    """What `mk.fit` takes for these options, or None if they leave the family to the data."""
    import markovia as mk

    if components is not None and emissions not in (None, "gaussian", "gaussian-mixture"):
        raise click.UsageError(f"--components is for Gaussian mixtures, not for {emissions} emissions.")
    if components is not None or emissions == "gaussian-mixture":
        return mk.GaussianMixture.family(n_components=components or 2, form=form or "diagonal")
    if form is None:
        return emissions
    if emissions not in (None, "gaussian"):
        raise click.UsageError(f"--form is for Gaussians and their mixtures, not for {emissions} emissions.")
    return mk.Gaussian.family(form=form)


def _print_fit(fitted: mk.Fit, chosen: bool) -> None:
    from markovia.cli.terminal import counted, say

    kind = fitted.model.emissions.kind
    why = f", as the values are {'text' if kind == 'categorical' else 'numbers'} (see --emissions)" * chosen
    parameters = counted(fitted.n_parameters, "free parameter")
    ending = "Converged" if fitted.converged else "Stopped"
    say(
        f"Fitted {counted(fitted.model.n_states, 'state')} with {kind} emissions{why}.",
        f"{ending} after {counted(fitted.n_iter, 'step')}, with {parameters}.",
        f"Log-likelihood {fitted.log_likelihood:.4f}, AIC {fitted.aic:.3f}, BIC {fitted.bic:.3f}.",
    )
