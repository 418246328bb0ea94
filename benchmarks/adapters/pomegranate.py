"""pomegranate in float64 without input checks, on one tensor per sequence length, as its `fit` batches them.

SparseHMM keeps its forward and backward tables in float32 whatever it is given.
"""

from functools import partial

import numpy as np
import torch
from pomegranate.distributions import Categorical, Normal, Poisson
from pomegranate.distributions._distribution import Distribution
from pomegranate.gmm import GeneralMixtureModel
from pomegranate.hmm import DenseHMM, SparseHMM

from benchmarks.adapters import Call
from benchmarks.workloads import Parameters, Workload

torch.set_default_dtype(torch.float64)
torch.set_grad_enabled(False)


def prepare(work: Workload, setting: str) -> Call:
    x = work.x.reshape(len(work.x), -1).astype(int if work.cell.family == "categorical" else float)
    rows = [work.offsets[work.lengths == n, None] + np.arange(n) for n in np.unique(work.lengths)]
    batches = [torch.from_numpy(x[index]) for index in rows]
    model = _model(work, setting)

    def reset() -> None:
        nonlocal model
        model = _model(work, setting)

    def smooth(batch: torch.Tensor) -> torch.Tensor:
        # predict_proba gives the same, but also builds a (T, N, N) table that it does not need.
        scores = model._emission_matrix(batch)
        return torch.softmax(model.forward(emissions=scores) + model.backward(emissions=scores), dim=2)

    def em_step() -> None:
        for batch in batches:
            model.summarize(batch)
        model.from_summaries()

    def in_input_order(results: list[torch.Tensor]) -> np.ndarray:
        joined = torch.cat([result.flatten(0, 1) for result in results]).numpy()
        return joined[np.argsort(np.concatenate(rows, axis=None))]

    call = partial(Call, interruptible=True)
    return {
        "likelihood": call(lambda: sum(model.log_probability(batch).sum().item() for batch in batches)),
        "viterbi": call(lambda: [model.viterbi(batch) for batch in batches], in_input_order),
        "smooth": call(lambda: [smooth(batch) for batch in batches], in_input_order),
        "em": call(em_step, lambda _: _parameters(work, model), reset),
    }[work.cell.operation]


def _model(work: Workload, setting: str) -> DenseHMM | SparseHMM:
    states = [
        _distribution(work.cell.family, {name: torch.tensor(v[i]) for name, v in work.emissions.items()})
        for i in range(work.cell.states)
    ]
    # End weights of one leave the likelihood as it is without an end state.
    options = {"starts": torch.tensor(work.start), "ends": torch.ones(len(states)), "check_data": False}
    if setting == "dense":
        return DenseHMM(states, edges=torch.tensor(work.transitions), **options)
    edges = [(states[i], states[j], float(work.transitions[i, j])) for i, j in np.argwhere(work.transitions)]
    return SparseHMM(states, edges=edges, **options)


def _distribution(family: str, p: dict[str, torch.Tensor]) -> Distribution:
    diagonal = partial(Normal, covariance_type="diag", check_data=False)
    match family:
        case "categorical":
            return Categorical(p["probs"][None], check_data=False)
        case "poisson":
            return Poisson(p["rates"], check_data=False)
        case "full":
            return Normal(p["means"], p["covariances"], check_data=False)
        case "diagonal":
            return diagonal(p["means"], p["variances"])
    components = list(map(diagonal, p["means"], p["variances"]))
    return GeneralMixtureModel(components, priors=p["weights"], check_data=False)


def _parameters(work: Workload, model: DenseHMM | SparseHMM) -> Parameters:
    def read(owner: Distribution, name: str) -> np.ndarray:
        if isinstance(owner, GeneralMixtureModel) and name != "weights":
            return np.array([read(component, name) for component in owner.distributions])
        renamed = {"rates": "lambdas", "weights": "priors", "variances": "covs", "covariances": "covs"}
        return getattr(owner, renamed.get(name, name)).numpy()

    moves = np.zeros_like(work.transitions)
    edges = work.transitions > 0 if isinstance(model, SparseHMM) else ...
    moves[edges] = model.edges.exp().numpy()
    return {
        "start": model.starts.exp().numpy(),
        "transitions": moves / moves.sum(axis=1, keepdims=True),  # it always fits end probabilities too
        **{name: np.array([read(state, name) for state in model.distributions]) for name in work.emissions},
    }
