"""hmmlearn with either implementation, and with its priors off, so that EM is plain maximum likelihood."""

import logging
from functools import partial

from hmmlearn import hmm

from benchmarks.adapters import Call
from benchmarks.workloads import Parameters, Workload

logging.getLogger("hmmlearn").setLevel(logging.ERROR)

ATTRIBUTES = {
    "start": "startprob_",
    "transitions": "transmat_",
    "probs": "emissionprob_",
    "rates": "lambdas_",
    "weights": "weights_",
    "means": "means_",
    "variances": "covars_",
    "covariances": "covars_",
}


def prepare(work: Workload, setting: str) -> Call:
    family, x, lengths = work.cell.family, work.x.reshape(len(work.x), -1), work.lengths
    given = {"start": work.start, "transitions": work.transitions, **work.emissions}
    model = {
        "categorical": hmm.CategoricalHMM,
        "diagonal": partial(hmm.GaussianHMM, covariance_type="diag", covars_prior=0),
        "full": partial(hmm.GaussianHMM, covariance_type="full", covars_prior=0),
        "mixture": partial(hmm.GMMHMM, covariance_type="diag"),
        "poisson": hmm.PoissonHMM,
    }[family](n_components=work.cell.states, implementation=setting, n_iter=1, init_params="")
    if family == "mixture":
        model.n_mix = given["weights"].shape[1]
        # GMMHMM.fit runs k-means even when every parameter is given. That is no part of an EM step.
        model._init = lambda *_: None

    def reset() -> None:
        for name, value in given.items():
            setattr(model, ATTRIBUTES[name], value.copy())

    def parameters(_: object) -> Parameters:
        updated = {name: getattr(model, ATTRIBUTES[name]) for name in given}
        if family == "diagonal":  # reads back as full matrices
            updated["variances"] = updated["variances"].diagonal(axis1=1, axis2=2)
        if family == "mixture":  # GMMHMM takes its variances about the old means
            updated["variances"] = updated["variances"] - (updated["means"] - given["means"]) ** 2
        return updated

    call = partial(Call, reset=reset, interruptible=True)
    return {
        "likelihood": call(lambda: model.score(x, lengths)),
        "viterbi": call(lambda: model.predict(x, lengths)),
        "smooth": call(lambda: model.predict_proba(x, lengths)),
        "em": call(lambda: model.fit(x, lengths), parameters),
    }[work.cell.operation]
