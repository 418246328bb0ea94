"""A model, and the data that was read for one, as JSON values and as text."""

from typing import Any

import markovia as mk
from markovia.cli.terminal import counted, number, print_table, probability, say
from markovia.data.selection import Selection
from markovia.data.tables import listing

_MOST_SYMBOLS = 40  # in a table of all of them
_TOP_SYMBOLS = 8


def data_summary(observed: Selection) -> dict[str, Any]:
    """What was read."""
    return {
        "columns": observed.names,
        "n_rows": len(observed.rows),
        "n_sequences": len(observed.lengths),
        "n_missing": observed.n_missing,
    }


def print_data(observed: Selection) -> None:
    """Say what was read."""
    size = len(observed.rows)
    if observed.names is None:
        what = counted(size, "character" if observed.table.options.format == "characters" else "value")
    else:
        what = f"{counted(size, 'row')} of {listing(observed.names)}"
    missing = f", with {counted(observed.n_missing, 'missing value')}" if observed.n_missing else ""
    say(f"Read {what} in {counted(len(observed.lengths), 'sequence')}{missing}.")


def model_summary(model: mk.HMM | mk.MarkovChain) -> dict[str, Any]:
    """A model's parameters and what follows from them. Arrays have the state as their first axis."""
    chain = model.chain if isinstance(model, mk.HMM) else model
    summary: dict[str, Any] = {
        "n_states": model.n_states,
        "state_names": model.state_names,
        "start": model.start,
        "transitions": model.transitions,
        "end": model.end,
        "stationary_distributions": chain.stationary_distributions(),
        "period": chain.period,
        "dwell_times": chain.dwell_times(),
    }
    if isinstance(model, mk.HMM):
        tables = model.emissions.tables(model.columns)
        summary["columns"] = model.columns
        summary["emissions"] = model.emissions.kind
        summary["emission_tables"] = [
            {"title": t.title, "headers": t.headers, "values": t.values} for t in tables
        ]
    return summary


def print_model(model: mk.HMM | mk.MarkovChain) -> None:
    """Print `model_summary` as tables."""
    summary = model_summary(model)
    names, stationary = summary["state_names"], summary["stationary_distributions"]

    def by_state(title: str, headers: list[str], rows: Any) -> None:
        print_table(
            title, ["state", *headers], ([str(name), *row] for name, row in zip(names, rows, strict=True))
        )

    of_symbols = summary.get("emissions") == "categorical"
    for table in summary.get("emission_tables", ()):
        title, headers, values = table["title"], table["headers"], table["values"]
        if of_symbols and len(headers) > _MOST_SYMBOLS:
            ranks = range(1, _TOP_SYMBOLS + 1)
            tops = (
                [f"{headers[k]} {probability(row[k])}" for k in (-row).argsort(kind="stable")[:_TOP_SYMBOLS]]
                for row in values
            )
            by_state(
                f"The likeliest of {len(headers):,} symbols (--json has them all)",
                list(map(str, ranks)),
                tops,
            )
        else:
            by_state(title, headers, (map(probability if of_symbols else number, row) for row in values))

    moves = {f"to {name}": column for name, column in zip(names, model.transitions.T, strict=True)}
    if model.end is not None:
        moves["end"] = model.end
    by_state("Transitions", list(moves), (map(probability, row) for row in zip(*moves.values(), strict=True)))

    shares = (
        ["stationary"] if len(stationary) == 1 else [f"stationary {k + 1}" for k in range(len(stationary))]
    )
    rows = (
        [*map(probability, (start, *long_run)), "forever" if dwell == float("inf") else number(dwell)]
        for start, long_run, dwell in zip(model.start, stationary.T, summary["dwell_times"], strict=True)
    )
    by_state("States", ["start", *shares, "mean dwell (steps)"], rows)
    if not len(stationary):
        say("", "Every path ends, so there is no stationary distribution.")
    elif len(stationary) > 1:
        say(
            "",
            f"The chain can be trapped in {len(stationary)} sets of states; each has its own distribution.",
        )
    if len(stationary) and summary["period"] > 1:
        say("", f"The chain cycles with period {summary['period']}: 'stationary' is its share of time.")
