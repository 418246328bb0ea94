"""`markovia fit`."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from markovia.cli.fit_options import POSITIVE, ModelOptions, model_options, state_counts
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
    from markovia.data.selection import Selection

_FIGURES = ("log_likelihood", "aic", "bic", "converged", "n_iter", "n_parameters", "n_observations", "notes")


@click.command()
@data_argument
@click.option(
    "-s",
    "--states",
    callback=state_counts,
    metavar="N",
    help="The number of hidden states, or several to choose among: 1-6 or 2,4,8.",
)
@click.option("-o", "--output", type=OUTPUT_FILE, help="Save the model here, as JSON.")
@click.option(
    "--criterion",
    type=click.Choice(["bic", "aic", "icl", "cv"], case_sensitive=False),
    help="How to choose among several --states; cv is the held-out likelihood.  [default: bic]",
)
@click.option("--folds", type=click.IntRange(min=2), metavar="N", help="For --criterion cv.  [default: 5]")
@click.option("--labels", metavar="NAME", help="The column of known states; empty where one is not known.")
@click.option("--weights", metavar="NAME", help="The column with each sequence's weight.")
@click.option(
    "--smoothing", type=click.FloatRange(min=0), default=0, metavar="X", help="Add X to every count."
)
@model_options
@click.option("--stationary", is_flag=True, help="Start the chain in its stationary distribution.")
@click.option("--init", type=MODEL_FILE, metavar="MODEL", help="Start from this model, keeping its zeros.")
@click.option(
    "--method",
    type=click.Choice(["baum-welch", "viterbi"]),
    default="baum-welch",
    show_default=True,
    help="Learn from all paths, or from the best one.",
)
@click.option("--restarts", type=POSITIVE, metavar="N", help="Starting points to try.  [default: automatic]")
@click.option("--race/--no-race", default=True, help="Whether to drop starting points that fall behind.")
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
@click.option("--summary", is_flag=True, help="Also print standard errors and 95% intervals.")
@seed_option
@json_option
@data_options
def fit(
    source: Source,
    model: ModelOptions,
    states: list[int] | None,
    output: str | None,
    criterion: Any,
    folds: int | None,
    labels: str | None,
    weights: str | None,
    init: str | None,
    tol: float,
    summary: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a hidden Markov model to DATA.

    DATA is CSV, TSV, Excel, Parquet or plain text, or - for standard input. Without --column, the model
    takes every numeric column but dates, ids and row numbers, or else the one column of text.
    """
    import markovia as mk
    from markovia.cli.inputs import load_hmm
    from markovia.cli.outputs import check_output
    from markovia.cli.summary import doubts, print_doubts
    from markovia.cli.terminal import note, say

    choosing = bool(criterion) or len(states or ()) > 1
    for wrong, message in (
        (
            not (states or init or labels),
            "Give the number of hidden states with --states, or --labels or --init.",
        ),
        (
            init and (model.families or model.shape or model.tie),
            "The model of --init sets the family and the chain; leave out --emissions, --form, --components, "
            "--trials, --unknown, --chain and --tie.",
        ),
        (
            init and options["restarts"],
            "The model of --init is the one starting point; leave out --restarts.",
        ),
        (
            choosing and (init or not states),
            "To choose the number of states, give --states 1-6 and no --init.",
        ),
        (folds and criterion != "cv", "--folds is for --criterion cv."),
        (model.freeze and not init, "--freeze keeps values of the model of --init; give one."),
        (
            model.shape and (labels or not states),
            "--chain needs --states and no --labels; use --forbid with those.",
        ),
        (
            model.unknown and not (options["smoothing"] or model.prior),
            "--unknown needs --smoothing to give unseen symbols a chance.",
        ),
        (
            summary and options["method"] == "viterbi",
            "Viterbi training has no standard errors for --summary.",
        ),
        (output == "-", "A model is saved to a file; --json prints its parameters."),
        (not math.isfinite(tol), "--tol must be a finite number."),
    ):
        if wrong:
            raise click.UsageError(message)
    family = model.family()
    if output is not None:
        check_output(output, source.path, init)
    start = load_hmm(init) if init else None
    if start is not None and states not in (None, [start.n_states]):
        raise click.UsageError(f"--states is not {start.n_states}, as it is in the model of --init.")

    asides = {key: name for key, name in (("known_states", labels), ("weights", weights)) if name is not None}
    source = replace(source, reserved=tuple(asides.values()))
    observed = source.read(numeric=model.numeric()) if start is None else source.read_for(start)
    if start is None and family is None:
        family = "gaussian" if observed.is_numeric else "categorical"
    names: Any = (start and start.columns) or observed.names
    places = {key: observed.table.find(name) for key, name in asides.items()}
    options |= _per_row(observed, places, start)
    options |= model.knowledge(start.state_names if start else set(options.get("known_states", ())))
    options |= {"lengths": observed.lengths, "emissions": family, "tol": tol or None}
    shape = getattr(mk.MarkovChain, model.shape.replace("-", "_")) if model.shape else None
    choice = None
    with observed.locating_errors(names, places):
        x = observed.data(names)
        if choosing and states:
            options |= {"criterion": criterion or "bic", "folds": folds or 5}
            choice = mk.select(x, n_states=states, chain=shape, **options)
            fitted = choice.best
        else:
            n = states[0] if states else None
            fitted = mk.fit(x, n_states=n, init=start, chain=shape(n) if shape else None, **options)
    if output is not None:
        fitted.model.save(output)

    note(*(choice.notes if choice else ()), *fitted.notes)
    if tol and not fitted.converged:
        note("The fit stopped before it converged; raise --max-iter.")
    if as_json:
        _print_json(
            observed, fitted, choice, {"output": output} | ({"summary": doubts(fitted)} if summary else {})
        )
    else:
        _print_text(observed, fitted, choice, output, chosen=not (model.families or init))
        if summary:
            say("")
            print_doubts(fitted)


def _per_row(observed: Selection, places: dict[str, int], start: mk.HMM | None) -> dict[str, Any]:
    """The labels and the weights, in the model's order."""
    from markovia.cli.terminal import note
    from markovia.data.selection import doubtful_symbols

    found: dict[str, Any] = {}
    if "known_states" in places:
        labels = observed.table.symbols(places["known_states"], start.state_names if start else None)
        note(*doubtful_symbols(labels))
        found["known_states"] = labels[observed.rows]
    if "weights" in places:
        found["weights"] = observed.table.numbers(places["weights"])[observed.rows]
    return found


def _print_json(
    observed: Selection, fitted: mk.Fit, choice: mk.Selection | None, more: dict[str, Any]
) -> None:
    from markovia.cli.summaries import data_summary, model_summary
    from markovia.cli.terminal import print_json

    figures = {key: getattr(fitted, key) for key in _FIGURES} | {"restarts": fitted.restarts._asdict()}
    if choice is not None:
        figures["notes"] = (*choice.notes, *fitted.notes)
        figures |= {"criterion": choice.criterion, "selection": choice.table.reset_index().to_dict("records")}
    print_json({**figures, **data_summary(observed), **model_summary(fitted.model), **more})


def _print_text(
    observed: Selection, fitted: mk.Fit, choice: mk.Selection | None, output: str | None, chosen: bool
) -> None:
    from markovia.cli.summaries import print_data, print_model
    from markovia.cli.terminal import counted, print_table, say

    print_data(observed)
    if choice is not None:
        scores = [key for key in ("aic", "bic", "icl", "cv") if key in choice.table]
        print_table(
            f"Ranked by {choice.criterion.upper()}",
            ["states", "rank", "parameters", "log-likelihood", *map(str.upper, scores)],
            (
                [f"{n}{' (collapsed)' * row['collapsed']}", str(row["rank"]), str(row["n_parameters"])]
                + [f"{row[key]:.3f}" for key in ("log_likelihood", *scores)]
                for n, row in choice.table.to_dict("index").items()
            ),
        )
        say("")
    kind = fitted.model.emissions.kind
    why = f", as the values are {'text' if kind == 'categorical' else 'numbers'} (see --emissions)" * chosen
    ending = f"{'Converged' if fitted.converged else 'Stopped'} after {counted(fitted.n_iter, 'step')}"
    say(
        f"Fitted {counted(fitted.model.n_states, 'state')} with {kind} emissions{why}.",
        f"{'Counted in one pass' if fitted.converged and not fitted.n_iter else ending}, "
        f"with {counted(fitted.n_parameters, 'free parameter')}.",
    )
    tried, finished, at_best, _ = fitted.restarts
    if tried > 1:
        dropped = f"; {tried - finished} fell behind and were dropped" * (finished < tried)
        say(f"Of {tried} starting points, {at_best} reached this optimum{dropped}.")
    say(f"Log-likelihood {fitted.log_likelihood:.4f}, AIC {fitted.aic:.3f}, BIC {fitted.bic:.3f}.")
    print_model(fitted.model)
    say("", f"Saved the model to {output}." if output else "The model was not saved; -o model.json saves it.")
