"""Model files, as text that the browser reads and writes."""

import numpy as np

import markovia as mk
from markovia.playground import limits
from markovia.playground.scenes import Message, Reply, Tables, tables_of


class Save(Message):
    model: Tables


def save(request: Save) -> Reply:
    return {"text": request.model.build().dumps()}


def open_model(data: bytes, name: str) -> Reply:
    hmm = mk.loads(data, name)
    try:
        return {"model": editable(hmm), "notes": _left_behind(hmm)}
    except mk.ModelError as error:
        raise mk.ModelError(f"{name}: {error}") from None


def editable(hmm: object) -> Reply:
    """A model's tables, if the page can show them."""
    if not isinstance(hmm, mk.HMM) or type(hmm.chain) is not mk.MarkovChain or hmm.chain.can_end:
        raise mk.ModelError("the playground shows plain hidden Markov models, without end probabilities")
    if type(hmm.emissions) not in (mk.Categorical, mk.Gaussian) or hmm.emissions.n_features != 1:
        raise mk.ModelError("the playground shows categorical emissions, or Gaussian ones of one column")
    if not isinstance(hmm.transitions, np.ndarray):
        raise mk.ModelError("the playground shows dense transitions, and these are sparse")
    tables = tables_of(hmm)
    require_names("states", tables["states"], limits.MIN_STATES, limits.MAX_STATES)
    if tables["symbols"]:
        require_names("symbols", tables["symbols"], limits.MIN_SYMBOLS, limits.MAX_SYMBOLS)
    if max(np.abs([0, *tables.get("means", []), *tables.get("variances", [])])) > limits.LARGEST:
        raise mk.ModelError(f"the playground shows means and variances up to {limits.LARGEST:g}")
    return Tables(**tables).model_dump()


def require_names(what: str, names: list[str], least: int, most: int) -> None:
    if not least <= len(names) <= most:
        raise mk.ModelError(f"the playground shows {least} to {most} {what}, not {len(names):,}")
    if len(set(names)) < len(names) or not all(0 < len(name) <= limits.MAX_NAME for name in names):
        raise mk.ModelError(f"the {what} need distinct names of 1 to {limits.MAX_NAME} characters")


def _left_behind(hmm: mk.HMM) -> list[str]:
    """What the file says that the page's tables, and so a file saved from them, cannot."""
    emissions = hmm.emissions.arguments()
    names = [*hmm.state_names, *emissions.get("symbols", [0] if "probs" in emissions else [])]
    losses = {
        "The start is no longer tied to the stationary distribution.": isinstance(
            hmm.chain.arguments()["start"], str
        ),
        "The variances are no longer tied.": emissions.get("form") == "tied",
        "No symbol stands for unknown ones any more.": "unknown" in emissions,
        "Names that were numbers are now text.": not all(isinstance(name, str) for name in names),
    }
    return [note for note, lost in losses.items() if lost]
